//! Runs `verify`, the user's check command, as the user would: in their checkout, outside the
//! sandbox, and with none of Foreman's hooks.
//!
//! This is the one run that touches the checkout. It is made only when `verify` has failed on the
//! base (the code before any work) in Foreman's own copy, to tell whether the base is at fault or
//! Foreman is.

use std::{path::PathBuf, sync::Arc, time::Instant};

use anyhow::Result;
use fs_err as fs;

use super::{set_up, test_run::TestRun};
use crate::{
    clock,
    evidence::{project::Project, runners},
    process::{ExecEnv, reaper},
    temp_dir,
    test_results::TestResults,
    util::blocking,
};

/// Puts the checkout back when it is dropped, so that a cancel does that too.
struct Borrowed(Option<Arc<Project>>);

impl Drop for Borrowed {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.as_deref().map(put_back) {
            tracing::warn!("the checkout may have files that `verify` left: {error:#}");
        }
    }
}

/// Runs `verify` with `exec`, which is the user's account and environment. Returns `None` if it has
/// not ended by `deadline`.
pub(super) async fn run(
    project: &Arc<Project>,
    exec: &ExecEnv,
    deadline: Instant,
) -> Result<Option<TestRun>> {
    let mut borrowed = Borrowed(Some(project.clone()));
    let (shared, user) = (project.clone(), exec.clone());
    blocking(move || hand_over(&shared, &user)).await?;
    let (began, command) = (clock::now(), project.verify_command());
    let root = &project.repo.checkout.root;
    // A pass that is replayed from a cache would put the blame on the room.
    let mut exec = exec.clone();
    runners::turn_off_task_caches(&mut exec);
    let running = set_up::run_script(project, &exec, &command, root, |_| {});
    let result = clock::timeout_at(deadline, running).await;
    let took = clock::since(began);
    // After the deadline, the command's processes are still there.
    reaper::kill_orphans().await;
    if let Some(shared) = borrowed.0.take() {
        blocking(move || put_back(&shared)).await?;
    }
    Ok(result.transpose()?.map(|captured| TestRun {
        exit: captured.exit,
        took,
        output: captured.all.text(),
        output_bytes: captured.all.total(),
        results: TestResults::default(),
        is_flaky: false,
    }))
}

/// Gives the checkout and the agent's home to the account of `exec`. Without a sandbox, there is
/// only one account.
fn hand_over(project: &Project, exec: &ExecEnv) -> Result<()> {
    if project.exec.account.is_none() {
        return Ok(());
    }
    let checkout = &project.repo.checkout;
    let mut dirs = vec![checkout.root.clone(), checkout.common_dir.clone()];
    dirs.extend(project.exec.get("HOME").map(PathBuf::from));
    dirs.iter().try_for_each(|dir| exec.own(dir))
}

/// Undoes what `verify` did to files that git does not ignore, which would pass for the agent's
/// work, and gives the checkout back to the agent.
fn put_back(project: &Project) -> Result<()> {
    hand_over(project, &project.exec)?;
    let repo = &project.repo;
    let (base, now) = (repo.old_tree(), repo.capture()?.tree);
    if now == base {
        return Ok(());
    }
    // On a person's own machine, they may have saved a file meanwhile.
    if project.exec.account.is_none() {
        let dir = repo.checkout.runs_dir().with_file_name("undone");
        let patch = dir.join(format!("{now}.patch"));
        fs::create_dir_all(dir)?;
        repo.store.write_patch(&base, &now, &patch)?;
        tracing::warn!(
            "`verify` ran once in the checkout, and what changed there meanwhile was undone. If \
             any of it was yours: git apply {}",
            shell_words::quote(&patch.to_string_lossy())
        );
    }
    let mut changed = Vec::new();
    for change in repo.objects()?.changes(&base, &now)? {
        if [change.old, change.new]
            .iter()
            .flatten()
            .any(|it| it.is_submodule())
        {
            continue;
        }
        if change.old.is_some() {
            changed.push(change.relative_path().to_owned());
        } else {
            temp_dir::remove(&repo.checkout.root.join(change.relative_path()))?;
        }
    }
    repo.store.check_out(&base, &changed, &repo.checkout.root)?;
    hand_over(project, &project.exec)?;
    repo.capture().map(drop)
}
