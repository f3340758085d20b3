//! Creates a run's files, and tidies them at its end.
//!
//! A [`Session`] is made before anything else of a run happens, and goes through four steps: it is
//! created, prepared for a worker, told to start recording, and closed. A run that fails before it
//! records leaves nothing behind.
//!
//! A *run* is one attempt at a job by the *worker*, a coding agent. Its *timeline* is the file that
//! records its events. It ends in FINISH if the job is done, and otherwise a later run may go on
//! from it. A *local* run is one in the user's own checkout, and not in the GitHub Action.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use super::{
    copies,
    earlier_run::EarlierRun,
    keeper::WorkKeeper,
    local::{EarlierWorkers, LocalRun},
    loss::Loss,
    peoples_commits::PeoplesCommits,
    record::{self, CheckoutLock, RunEntry, Terms},
    user_refs,
    user_work::START_PATCH,
};
use crate::{
    logging,
    model::{Outcome, RunId, TreeState},
    process::ExecEnv,
    repo::{
        Checkout, EnvSecrets, Repo, env_files, git_trace, refs::Refs, secret_scan::SecretScanner,
    },
    secrets::Redactor,
    timeline::{self, Timeline, TimelineWriter},
};

/// One run's place on disk. It has two parts:
///
/// - The run directory holds the timeline, the log, the reports and the patches. It is redacted,
///   because people share it.
/// - The git store, Foreman's own git directory, holds the checkpoints (earlier states of the
///   work), the user's own files and the settings. It is not redacted, so it is kept apart, where
///   only its owner can read it. A run that goes on from another takes over its store.
pub struct Session {
    pub id: RunId,
    /// The run directory.
    pub dir: PathBuf,
    pub repo: Arc<Repo>,
    /// Records the checkout's files as git trees, and keeps the earlier ones.
    pub keeper: WorkKeeper,
    /// What lets a later run go on, and guards the user's own work. It is `None` in the action
    /// and in a check, whose store lasts only as long as the process.
    local: Option<LocalRun>,
    /// In the action, what people have committed to the branch that the run goes on from.
    peoples_commits: PeoplesCommits,
}

impl Session {
    /// Creates a new run in the user's own checkout.
    ///
    /// `lock` keeps other runs out of the checkout. `terms` are the settings, and people's answers
    /// to earlier runs. `out` is the user's choice of run directory, and `reader` runs git on the
    /// working files.
    pub fn create(
        lock: CheckoutLock,
        terms: Terms,
        out: Option<&Path>,
        reader: &ExecEnv,
    ) -> Result<Self> {
        let (id, checkout) = (RunId::generate(), lock.checkout.clone());
        let store_dir = record::stores_dir(&checkout).join(id.as_str());
        let dir = create_run_dir(&checkout, &id, out)?;
        let session = Repo::open_with_kept_store(checkout, reader, &store_dir).and_then(|repo| {
            let local = LocalRun::first(lock, &repo, RunEntry::starting(&id, &dir, &repo), terms)?;
            Self::local(local, repo)
        });
        if session.is_err() {
            // The first error is the one to report, whatever becomes of the tidying.
            fs::remove_dir(&dir).ok();
            fs::remove_dir_all(&store_dir).ok();
        }
        session
    }

    /// Creates a new run that goes on from `earlier`, in its store. Its work is measured from the
    /// same base commit.
    pub fn after(
        lock: CheckoutLock,
        earlier: EarlierRun,
        terms: Terms,
        out: Option<&Path>,
    ) -> Result<Self> {
        let id = RunId::generate();
        let dir = create_run_dir(&lock.checkout, &id, out)?;
        let run = RunEntry::starting(&id, &dir, &earlier.repo);
        LocalRun::after(lock, earlier, run, terms)
            .and_then(|(local, repo)| Self::local(local, repo))
            .inspect_err(|_| _ = fs::remove_dir(&dir))
    }

    fn local(local: LocalRun, repo: Repo) -> Result<Self> {
        let repo = Arc::new(repo);
        Ok(Self {
            id: local.record.latest.id.clone(),
            dir: local.record.latest.dir.clone().into(),
            keeper: WorkKeeper::new(
                &repo,
                local.record.refs.clone(),
                &local.record.trees_of_edits(),
            )?,
            repo,
            local: Some(local),
            peoples_commits: PeoplesCommits::default(),
        })
    }

    /// Creates a run that only checks what is in the user's checkout. It has a run directory, and no
    /// later run goes on from it.
    pub fn for_a_check(repo: Repo, out: Option<&Path>) -> Result<Self> {
        let id = RunId::generate();
        let dir = create_run_dir(&repo.checkout, &id, out)?;
        Self::temporary(id, &dir, repo, PeoplesCommits::default())
    }

    /// Creates a new run on a machine that is thrown away afterwards. It cannot be opened again.
    pub fn temporary(
        id: RunId,
        dir: &Path,
        repo: Repo,
        peoples_commits: PeoplesCommits,
    ) -> Result<Self> {
        let repo = Arc::new(repo);
        Ok(Self {
            id,
            dir: dir.into(),
            keeper: WorkKeeper::new(&repo, Refs::read(&repo)?, &[])?,
            repo,
            local: None,
            peoples_commits,
        })
    }

    /// `exec` as the agents get it. In a local run their git commands are recorded, to tell what they
    /// do to the branches and the stash from what the user does in another worktree.
    pub fn exec_for_agents(&self, exec: &ExecEnv) -> ExecEnv {
        let mut exec = exec.clone();
        if self.local.is_some() {
            git_trace::follow(&self.repo.store, &mut exec);
        }
        exec
    }

    /// Takes the backup of the run's start, and saves the user's uncommitted changes as a patch.
    /// Call it last before a worker starts.
    ///
    /// The backup lies outside the checkout, in case the worker deletes `.git`.
    pub fn prepare_for_a_worker(&self, redactor: &Redactor) -> Result<()> {
        // A file that another program keeps writing, such as a server's log, must not pass for a
        // sign that the worker is active.
        self.repo.look_for_busy_files()?;
        // What the user had staged is kept as a commit, which the backup must have too.
        let commits = self
            .local
            .as_ref()
            .map(|local| &local.user_work.commits[..]);
        self.keeper.back_up(commits.unwrap_or_default());
        self.fill_run_dir(redactor)
    }

    /// Starts the timeline and the log. Until then, dropping a new session leaves nothing behind.
    pub fn start_recording(&self) -> Result<TimelineWriter> {
        hide_from_git(&self.repo.checkout, &self.dir)?;
        let writer = TimelineWriter::create(&self.dir)?;
        logging::write_to(&self.dir);
        if let Some(local) = &self.local {
            local.record_start(&self.repo)?;
        }
        Ok(writer)
    }

    /// Brings back the store and the run directory, if the worker has deleted them.
    pub fn repair(&self, redactor: &Redactor) -> Result<()> {
        // The run directory is brought back even if the store cannot be, so that there is a report.
        let is_deleted = !self.dir.join(timeline::FILE).exists();
        let repaired = self.keeper.repair();
        if is_deleted {
            self.fill_run_dir(redactor)?;
            logging::write_to(&self.dir);
        }
        repaired
    }

    /// Makes the run directory, and in a local run saves the user's uncommitted changes.
    fn fill_run_dir(&self, redactor: &Redactor) -> Result<()> {
        hide_from_git(&self.repo.checkout, &self.dir)?;
        match self.local {
            Some(_) => write_start_patch(&self.repo, &self.dir, redactor),
            None => Ok(()),
        }
    }

    /// What learns the secrets in the checkout's `.env` files. It reads the store's copies of those
    /// too, since an earlier worker may have deleted the originals.
    pub fn env_secrets(&self) -> Result<EnvSecrets> {
        let mut secrets = EnvSecrets::of_run(&self.repo)?;
        let copies = copies::ignored_dir(&self.repo);
        secrets.include(env_files::below(&copies, EnvSecrets::WHOLE));
        Ok(secrets)
    }

    /// When the runs that this one goes on from had a worker running, if there are any. The times
    /// tell the ignored files that a worker wrote from the user's own.
    pub fn earlier_workers(&self) -> Option<EarlierWorkers> {
        self.local.as_ref()?.earlier_workers(&self.repo)
    }

    /// What the user had at the start, and the checkout with `work` lacks. The losses that a person
    /// must approve before a FINISH come first.
    pub fn losses(&self, work: &TreeState) -> Result<Vec<Loss>> {
        let Some(local) = &self.local else {
            // Only a local run shares its checkout with the user. Any other shares a branch.
            return self.peoples_commits.losses(&self.repo, work);
        };
        // If the worker has deleted the checkout's commits, one loss stands for all the branches
        // and stashes.
        let mut losses = if self.keeper.has_lost_history() {
            vec![user_refs::lost_history(
                &self.repo,
                &self.keeper.refs_at_start,
            )?]
        } else {
            user_refs::losses(&self.repo, &self.keeper.refs_at_start, work)?
        };
        losses.extend(
            local
                .user_work
                .lost_files(&self.repo, &work.tree, &self.dir)?,
        );
        losses.sort_by_key(|loss| !loss.needs_approval);
        Ok(losses)
    }

    /// Reads the run's timeline, as far as it has been written.
    pub fn timeline(&self) -> Result<Timeline> {
        Timeline::open(&self.dir)
    }

    /// Records the end in the store, and frees space.
    ///
    /// After a FINISH there is nothing to go on with, so the store is deleted, unless it has
    /// something that the checkout does not.
    pub fn close(&self, timeline: &Timeline) -> Result<()> {
        let Some(local) = &self.local else {
            return Ok(());
        };
        let has_finished = timeline
            .ending()
            .is_some_and(|it| it.outcome == Outcome::Finish);
        // This is the timeline's record of what was saved at the end, if the run got that far.
        let saved = timeline.saved();
        // `lost` lists what the worker removed or changed of the user's. `elsewhere` lists work
        // that it left in a stash, a worktree or another commit.
        if has_finished && saved.is_some_and(|it| it.lost.is_empty() && it.elsewhere.is_empty()) {
            return Ok(fs::remove_dir_all(self.repo.store.path())?);
        }
        // The work is empty if the checkout could not be read.
        let work = saved
            .map(|it| &it.work)
            .filter(|it| **it != TreeState::default());
        local.record_end(&self.repo, work, has_finished)
    }
}

impl Drop for Session {
    /// Removes the files of a run that never started.
    fn drop(&mut self) {
        // This fails, as it should, if the directory has anything in it.
        fs::remove_dir(&self.dir).ok();
        // A store that was taken over still has an earlier run's work.
        if let Some(local) = &self.local
            && !local.has_started()
            && local.is_first()
        {
            fs::remove_dir_all(self.repo.store.path()).ok();
        }
    }
}

/// Makes the run directory, and returns its full path. `out` is the user's choice of it.
fn create_run_dir(checkout: &Checkout, id: &RunId, out: Option<&Path>) -> Result<PathBuf> {
    let dir = out.map_or_else(|| checkout.runs_dir().join(id.as_str()), PathBuf::from);
    let created = std::fs::create_dir_all(&dir).and_then(|()| dir.canonicalize());
    let dir = created
        .with_context(|| format!("cannot create {}: choose another `--out`", dir.display()))?;
    let name = dir.display();
    ensure!(
        !dir.join(timeline::FILE).exists(),
        "{name} holds an earlier run: give `--out` a new directory"
    );
    if is_in_working_tree(checkout, &dir) {
        // All of it is about to be ignored, which would hide the user's files there.
        let is_empty = fs::read_dir(&dir)?.next().is_none();
        ensure!(
            is_empty,
            "{name} is in the checkout and is not empty: give `--out` a new directory"
        );
    }
    Ok(dir)
}

/// Makes git ignore the run directory, whose files are nobody's work.
///
/// This also makes the directory again if it was deleted.
fn hide_from_git(checkout: &Checkout, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir)?;
    if is_in_working_tree(checkout, dir) {
        fs::write(dir.join(".gitignore"), "*\n")?;
    }
    Ok(())
}

/// Saves what the user has not committed as a patch, if there is anything.
fn write_start_patch(repo: &Repo, dir: &Path, redactor: &Redactor) -> Result<()> {
    let committed = repo.objects()?.tree_of(&repo.base)?;
    let mut path = dir.join(START_PATCH);
    if committed == repo.start_tree {
        return Ok(());
    }
    // The run directory may be shared, and a redacted patch could not bring a secret back. So a
    // patch with a secret goes, whole, to a private file in `.git`. `scrub` masks the secrets in a
    // tree, so it changes only a tree that has one.
    let scanner = SecretScanner::new(repo, redactor)?;
    if scanner.scrub(&committed, &repo.start_tree)? != repo.start_tree {
        let file = tempfile::Builder::new()
            .prefix("foreman-start-")
            .suffix(".patch")
            .tempfile_in(&repo.checkout.git_dir)?;
        path = file.keep()?.1;
    }
    repo.store.write_patch(&committed, &repo.start_tree, &path)
}

pub(super) fn is_in_working_tree(checkout: &Checkout, dir: &Path) -> bool {
    dir.starts_with(&checkout.root) && !dir.starts_with(&checkout.common_dir)
}
