//! Keeps the worker's work while the run goes on, wherever the worker puts it and whatever it deletes.

use std::sync::{
    Arc, Mutex, MutexGuard, OnceLock, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use anyhow::Result;

use super::{backup::Backup, checkpoints::Checkpoints};
use crate::{
    model::{CommitId, TreeState},
    repo::{
        Capture, Care, Repo,
        elsewhere::{self, WorkElsewhere},
        refs::Refs,
    },
};

/// The checkpoints and the backup of one run.
pub struct WorkKeeper {
    repo: Arc<Repo>,
    /// The refs that are not the worker's.
    pub(super) refs_at_start: Refs,
    checkpoints: Mutex<Checkpoints>,
    backup: OnceLock<Backup>,
    has_lost_history: AtomicBool,
}

impl WorkKeeper {
    pub(super) fn new(repo: &Arc<Repo>, refs_at_start: Refs) -> Result<Self> {
        Ok(Self {
            checkpoints: Mutex::new(Checkpoints::open(repo)?),
            repo: repo.clone(),
            refs_at_start,
            backup: OnceLock::new(),
            has_lost_history: AtomicBool::new(false),
        })
    }

    /// Call it once all is in the store that the run starts with. `commits` are the user's.
    pub(super) fn back_up(&self, commits: &[CommitId]) {
        let repo = &self.repo;
        let commits = [commits, &[repo.base.clone(), repo.opened.head.clone()]].concat();
        match Backup::take(repo, commits) {
            Ok(backup) => _ = self.backup.set(backup),
            // Few workers delete `.git`, so that is no reason to refuse the run.
            Err(error) => tracing::debug!("the start was not backed up: {error:#}"),
        }
    }

    /// Captures the checkout, and keeps that as a checkpoint.
    pub fn capture(&self, care: Care) -> Result<Capture> {
        // Held throughout, so that no file of this capture is dropped with an old checkpoint.
        let mut checkpoints = self.checkpoints();
        if care != Care::Fast {
            self.repair()?;
        }
        let capture = self.repo.capture_with(care)?;
        if care != Care::Fast {
            checkpoints.pin(&capture.work.tree);
        }
        if let Err(error) = checkpoints.record(&self.repo, &capture.work.tree) {
            tracing::debug!("no checkpoint was kept: {error:#}");
        }
        Ok(capture)
    }

    /// Brings back what the worker has deleted of the store. No worker may be running.
    pub fn repair(&self) -> Result<()> {
        if let Some(backup) = self.backup.get()
            && backup.repair(&self.repo)?
            && !self.has_only_pruned()
        {
            self.has_lost_history.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// After an amend, `git gc` may delete the base. The run's lock is then still in `.git`.
    fn has_only_pruned(&self) -> bool {
        let checkout = &self.repo.checkout;
        checkout.lock_file().exists() && checkout.common_dir.join("objects").is_dir()
    }

    /// Whether the worker has deleted the checkout's commits.
    pub fn has_lost_history(&self) -> bool {
        self.has_lost_history.load(Ordering::Relaxed)
    }

    /// The work that is in a stash, a worktree or a commit, and not in `work`.
    pub fn elsewhere(&self, work: &TreeState, care: Care) -> Result<Vec<WorkElsewhere>> {
        elsewhere::find(&self.repo, &self.refs_at_start, work, care)
    }

    /// The checkpoints that the worker has undone, and that `others` do not have.
    pub fn undone(&self, work: &TreeState, others: &[WorkElsewhere]) -> Result<Vec<WorkElsewhere>> {
        self.checkpoints().undone(&self.repo, work, others)
    }

    fn checkpoints(&self) -> MutexGuard<'_, Checkpoints> {
        self.checkpoints
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
