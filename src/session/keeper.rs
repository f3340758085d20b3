//! Keeps the work of the worker (the coding agent) while the run goes on, wherever the worker puts
//! it and whatever it deletes.
//!
//! A run *captures* the checkout, which turns its files into a git tree, through the
//! [`WorkKeeper`]. Each new state is kept as a *checkpoint*, a commit in the *store*, Foreman's own
//! git directory. Locally the store lies inside `.git`, so the keeper also has a backup of the
//! run's start outside the checkout, for when the worker deletes `.git`.
//!
//! The *base* is the commit that the work is measured from. The store *borrows* such objects, by
//! reading them in the checkout's `.git`.

use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::Result;
use fs_err as fs;
use walkdir::WalkDir;

use super::{checkpoints::Checkpoints, copies};
use crate::{
    model::{CommitId, TreeId, TreeState},
    repo::{
        Capture, Care, Repo,
        elsewhere::{self, WorkElsewhere},
        packing,
        refs::Refs,
        without_backup_in,
    },
    temp_dir::TempDir,
};

/// The directory of a backup that has the copy of the store.
const STORE: &str = "store";
/// The file of a backup that has the starting commits.
const PACK: &str = "start.pack";

/// The checkpoints and the backup of one run.
pub struct WorkKeeper {
    repo: Arc<Repo>,
    /// The user's branches, stashes and worktrees. Any other may be the worker's.
    pub(super) refs_at_start: Refs,
    checkpoints: Mutex<Checkpoints>,
    /// It is unset until [`WorkKeeper::back_up`] has succeeded.
    backup: OnceLock<Backup>,
    has_lost_history: AtomicBool,
}

impl WorkKeeper {
    /// The files of the `needed` trees are kept, however old their checkpoints get.
    pub(super) fn new(repo: &Arc<Repo>, refs_at_start: Refs, needed: &[TreeId]) -> Result<Self> {
        let mut checkpoints = Checkpoints::open(repo)?;
        for tree in needed {
            checkpoints.pin(tree);
        }
        Ok(Self {
            checkpoints: Mutex::new(checkpoints),
            repo: repo.clone(),
            refs_at_start,
            backup: OnceLock::new(),
            has_lost_history: AtomicBool::new(false),
        })
    }

    /// Takes the backup. Call it once all is in the store that the run starts with.
    ///
    /// `commits` are those of the user's that are to be kept beside the base and `HEAD`.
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
        // The lock is held throughout, so that no file of this capture is dropped with an old
        // checkpoint.
        let mut checkpoints = self.checkpoints();
        // A fast capture is taken beside a running worker, which may still be deleting files, so a
        // repair has to wait.
        if care != Care::Fast {
            self.repair()?;
        }
        let mut capture = self.repo.capture_with(care)?;
        capture.work.is_only_earlier_work =
            capture.work.files > 0 && self.is_as_the_run_found_it(&capture.work);
        if care != Care::Fast {
            // The checks or the final save are about to use this tree, so its files must outlast
            // its checkpoint.
            checkpoints.pin(&capture.work.tree);
        }
        // The capture itself is good, and a checkpoint is only a precaution.
        if let Err(error) = checkpoints.record(&self.repo, &capture.work.tree) {
            tracing::debug!("no checkpoint was kept: {error:#}");
        }
        Ok(capture)
    }

    fn is_as_the_run_found_it(&self, work: &TreeState) -> bool {
        match self.repo.tree_before_this_run() {
            Ok(before) => before == work.tree,
            // A worker can break the history, and its files must be captured all the same.
            Err(error) => {
                tracing::debug!("cannot tell what this run has merged: {error:#}");
                self.repo.opened.tree == work.tree
            }
        }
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

    /// Whether a missing base commit is explained by `git gc`, and not by a deleted `.git`.
    ///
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

    /// The checkpoints that the worker has undone, and that `others`, the result of
    /// [`WorkKeeper::elsewhere`], do not have.
    pub fn undone(&self, work: &TreeState, others: &[WorkElsewhere]) -> Result<Vec<WorkElsewhere>> {
        self.checkpoints().undone(&self.repo, work, others)
    }

    fn checkpoints(&self) -> MutexGuard<'_, Checkpoints> {
        self.checkpoints
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// The store as it was at the start, with the commits that it only borrowed from the checkout.
struct Backup {
    dir: TempDir,
    commits: Vec<CommitId>,
}

impl Backup {
    /// Copies the store, and packs `commits` with their files but without their history.
    fn take(repo: &Repo, mut commits: Vec<CommitId>) -> Result<Self> {
        commits.sort();
        commits.dedup();
        let dir = TempDir::new("backup")?;
        copy_missing(repo.store.path(), &dir.path().join(STORE))?;
        packing::write_pack(&repo.store, &commits, &dir.path().join(PACK))?;
        Ok(Self { dir, commits })
    }

    /// Brings back what has been deleted. Returns whether that includes the base.
    fn repair(&self, repo: &Repo) -> Result<bool> {
        let store = repo.store.path();
        if !store.join("config").exists() || !store.join("HEAD").exists() {
            tracing::debug!("the store was deleted, and is restored");
            copy_missing(&self.dir.path().join(STORE), store)?;
            fs::set_permissions(store, Permissions::from_mode(0o700))?;
        }
        if repo.objects()?.tree_of(&repo.base).is_ok() {
            return Ok(false);
        }
        tracing::debug!("the base commit is gone, and is restored in the store");
        packing::add_pack(&repo.store, &self.commits, &self.dir.path().join(PACK))?;
        Ok(true)
    }
}

/// Copies each file of the store `from` that `to` lacks.
fn copy_missing(from: &Path, to: &Path) -> Result<()> {
    let left_out = without_backup_in(from);
    let entries = WalkDir::new(from).into_iter();
    for entry in entries.filter_entry(|it| it.path() != left_out) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else if entry.file_type().is_file() && !copy.exists() {
            // git trusts an index only about files that are older than it, so a copy keeps its time
            // (`Documentation/technical/racy-git` in git's source).
            copies::copy_with_its_time(entry.path(), &copy)?;
        }
    }
    Ok(())
}
