//! Keeps a run informed of upstream: the branch that its work is to be merged into.
//!
//! People may push to that branch while the worker (the coding agent) works. So after a turn
//! Foreman fetches it into the store, its own git directory for the run, and looks for conflicts.
//! If there are any, it hands the new commits to the worker, which has no token to fetch them with.

use anyhow::Result;

use super::remote::Remote;
use crate::{
    model::CommitId,
    process::ExecEnv,
    repo::{Git, Repo, merging},
};

/// Returns a git that works on the store, as Foreman's own account and not the worker's.
pub(super) fn git_on_store(repo: &Repo) -> Git {
    // Foreman's environment is passed on, less the variables that could change git's settings.
    let exec = ExecEnv::inheriting(|name| name.starts_with("GIT_CONFIG"));
    repo.store.git_as(&exec)
}

/// Fetches what is new on `branch` into the store, and makes its tip the upstream of `repo`.
///
/// The checkout is the worker's by now, so no git with a token may run there.
pub(super) fn follow(remote: &Remote, repo: &Repo, branch: &str) -> Result<()> {
    let git = git_on_store(repo);
    let Some(tip) = remote.tip_of(&git, branch)? else {
        // The branch has been deleted, so its last known tip stays.
        return Ok(());
    };
    // The store already has the base, the commit that the work began from, and the last tip seen.
    if tip != repo.base && Some(&tip) != repo.upstream.tip().as_ref() {
        fetch(remote, repo, &tip)?;
    }
    repo.upstream.set_tip(tip);
    Ok(())
}

/// Fetches `commit` into the store.
pub(super) fn fetch(remote: &Remote, repo: &Repo, commit: &CommitId) -> Result<()> {
    let fetched = remote.fetch_into_store(&git_on_store(repo), commit);
    // The fetch leaves files of Foreman's account in the store, even if it fails. The *reader*, the
    // account that records the checkout there, must still be able to write.
    repo.store.let_the_reader_write()?;
    fetched
}

/// The files in which `commit` conflicts with upstream, as that was last seen.
pub(super) fn conflicts(repo: &Repo, commit: &CommitId) -> Result<Vec<String>> {
    // A commit that has upstream's tip in its history cannot conflict with it.
    match repo.upstream.tip() {
        Some(tip) if !repo.objects()?.has_in_history(commit, &tip) => {
            merging::conflicts(&repo.store, commit, &tip)
        }
        _ => Ok(Vec::new()),
    }
}

/// Copies upstream's commits into the checkout, and makes `origin/BRANCH` their tip.
///
/// git runs as the `worker` here, because it obeys the checkout's configuration.
pub(super) fn hand_to_worker(repo: &Repo, branch: &str, worker: &ExecEnv) -> Result<()> {
    let Some(tip) = repo.upstream.tip() else {
        return Ok(());
    };
    let git = Git::new(worker, &repo.checkout.root)?;
    let pack = merging::pack(&repo.store, &tip, &repo.base)?;
    git.run_with_stdin(&["index-pack", "--stdin"], &pack)?;
    git.text(&[
        "update-ref",
        &format!("refs/remotes/origin/{branch}"),
        tip.as_str(),
    ])?;
    Ok(())
}
