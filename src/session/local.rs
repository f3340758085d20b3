//! What a run has only in the user's own checkout, and not in the GitHub Action: the lock, the
//! record that lets a later run go on, and the user's own work.
//!
//! The record is a file in the run's *store*, Foreman's own git directory. It is written when the
//! run starts and again when it ends, so one without an end is that of a run that was killed. A run
//! that goes on from an earlier one takes over its store and adds itself to the record.
//!
//! The *worker* is the coding agent. Its work is measured from the *starting tree*: the *base*
//! commit with what the user had not committed. A run's `terms` are its settings, and people's
//! answers to earlier runs.

use std::{
    collections::BTreeSet,
    fs::Metadata,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::SystemTime,
};

use anyhow::Result;
use fs_err as fs;

use super::{
    copies,
    earlier_run::EarlierRun,
    inventory::Inventory,
    kill::{self, WorkersEnd},
    record::{CheckoutAtEnd, CheckoutLock, FoundStore, RunEntry, StoreRecord, Terms},
    user_work::UserWork,
};
use crate::{
    model::TreeState,
    repo::{Repo, busy, git_trace, packing, refs::Refs},
};

/// The part of a run's state that outlasts the process.
pub(super) struct LocalRun {
    pub record: StoreRecord,
    pub user_work: UserWork,
    lock: CheckoutLock,
    /// Whether [`LocalRun::record_start`] has made this the checkout's latest run.
    has_started: AtomicBool,
}

/// What earlier runs on the same base may have done to the ignored files.
///
/// The checks run in a clean copy of the project, which takes the user's ignored files and must not
/// take a worker's.
#[derive(Clone)]
pub struct EarlierWorkers {
    /// The times during which the earlier workers ran.
    pub periods: Vec<RangeInclusive<SystemTime>>,
    /// The directory that has the small ignored files as the user left them.
    pub originals: PathBuf,
    /// Files and directories that the user had. The clean copy takes them even with a worker's
    /// changes, if there is no better version.
    pub used_as_left: BTreeSet<PathBuf>,
}

/// Who has last written an ignored file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileAuthor {
    User,
    Worker,
    /// It was written while the worker of a killed run may still have been running.
    Unknown,
}

impl FileAuthor {
    /// The author of `file`, going by its time. `end` is that of the last of the earlier runs.
    pub fn of(file: &Metadata, record: &StoreRecord, end: Option<&WorkersEnd>) -> Self {
        let Some(time) = busy::changed_at(file) else {
            return Self::User;
        };
        if end.is_some_and(|end| (end.not_before..=end.not_after).contains(&time)) {
            Self::Unknown
        } else if record.earlier_periods().any(|it| it.contains(&time)) {
            Self::Worker
        } else {
            Self::User
        }
    }
}

impl EarlierWorkers {
    /// Whether `file` was last changed while an earlier worker ran.
    pub fn have_changed(&self, file: &Path) -> bool {
        file.symlink_metadata()
            .is_ok_and(|found| self.have_changed_it(&found))
    }

    /// As [`Self::have_changed`], for a file that has been looked at already.
    pub fn have_changed_it(&self, found: &Metadata) -> bool {
        busy::changed_at(found).is_some_and(|at| self.was_one_running_at(at))
    }

    /// The file at `path` if the user had it before a worker changed it, or else the directory of
    /// the user's that it is in. `None` if it is all the worker's.
    pub fn users_path_at<'a>(&self, path: &'a Path, found: &Metadata) -> Option<&'a Path> {
        let listed = path.ancestors().find(|it| self.used_as_left.contains(*it));
        // Not every file system knows when a file was made.
        let is_older = found.created().is_ok_and(|at| !self.was_one_running_at(at));
        listed.or(is_older.then_some(path))
    }

    fn was_one_running_at(&self, time: SystemTime) -> bool {
        self.periods.iter().any(|period| period.contains(&time))
    }
}

impl LocalRun {
    /// Begins the record of a new store, and keeps the user's own work in the store.
    pub fn first(lock: CheckoutLock, repo: &Repo, run: RunEntry, terms: Terms) -> Result<Self> {
        let mut record = StoreRecord::new(&repo.checkout, &repo.base, &repo.start_tree, run);
        record.terms = terms;
        record.refs = Refs::read(repo)?;
        // A run that was killed still has its links to the user's files.
        for other in StoreRecord::all(&repo.checkout) {
            if other.record.latest.ended_at.is_none() && !other.record.is_closed {
                Inventory::open(&repo.checkout.root, &other.dir).release()?;
            }
        }
        Self::new(lock, repo, record, None)
    }

    fn new(
        lock: CheckoutLock,
        repo: &Repo,
        mut record: StoreRecord,
        earlier: Option<&WorkersEnd>,
    ) -> Result<Self> {
        let user_work = UserWork::record(repo, &record, earlier)?;
        // Linking the user's files has changed their times, which must not count as a worker's doing.
        record.latest.started_at = SystemTime::now();
        git_trace::create(&repo.store)?;
        Ok(Self {
            record,
            user_work,
            lock,
            has_started: AtomicBool::new(false),
        })
    }

    /// Takes over the store of `earlier`, and returns the new `run` with the checkout as it
    /// measures it.
    ///
    /// What the user has changed since `earlier` ended joins the starting tree, as their own.
    pub fn after(
        lock: CheckoutLock,
        earlier: EarlierRun,
        run: RunEntry,
        terms: Terms,
    ) -> Result<(Self, Repo)> {
        let refs = earlier.users_refs()?;
        let EarlierRun {
            mut repo,
            mut record,
            end,
            changes_since,
            edits,
            ..
        } = earlier;
        repo.start_tree = repo.store.with_changes(&repo.start_tree, &changes_since)?;
        let paths = changes_since.iter().map(|it| it.path.as_slice());
        let changed: BTreeSet<_> = paths.chain(edits.iter().map(|it| &it.path[..])).collect();
        record.edits.retain(|it| !changed.contains(&it.path[..]));
        record.edits.extend(edits);
        // Only what a ref leads to outlasts the end of a run.
        for tree in record.trees_of_edits() {
            let name = format!("edits/{tree}");
            repo.store.commit_to(&name, &tree, &repo.base)?;
        }
        let mut previous = std::mem::replace(&mut record.latest, run);
        previous.ended_at = Some(end.not_after);
        record.earlier.push(previous);
        record.base = repo.base.clone();
        record.start_tree = repo.start_tree.clone();
        record.terms = terms;
        record.refs = refs;
        record.end = None;
        record.is_closed = false;
        Ok((Self::new(lock, &repo, record, Some(&end))?, repo))
    }

    /// Whether this run made its store, and goes on from no other.
    pub fn is_first(&self) -> bool {
        self.record.earlier.is_empty()
    }

    /// When earlier runs on this store had a worker running, or `None` if this is the first.
    pub fn earlier_workers(&self, repo: &Repo) -> Option<EarlierWorkers> {
        if self.is_first() {
            return None;
        }
        Some(EarlierWorkers {
            periods: self.record.earlier_periods().collect(),
            originals: copies::ignored_dir(repo),
            used_as_left: BTreeSet::new(),
        })
    }

    /// Makes this the checkout's latest run, and closes the records of all other stores, so that no
    /// later run goes on from them by itself.
    pub fn record_start(&self, repo: &Repo) -> Result<()> {
        let store = repo.store.path();
        kill::order_note(repo, &self.record.latest)?;
        for FoundStore {
            dir: other,
            mut record,
        } in StoreRecord::all(&self.lock.checkout)
        {
            if other != store && !record.is_closed {
                record.is_closed = true;
                record.write(&other)?;
            }
        }
        self.has_started.store(true, Ordering::Relaxed);
        self.record.write(store)
    }

    pub fn has_started(&self) -> bool {
        self.has_started.load(Ordering::Relaxed)
    }

    /// Records how the run left the checkout, and frees the space that a later run does not need.
    ///
    /// `work` is `None` if the checkout could not be read. `has_finished` says that the job is
    /// done.
    pub fn record_end(
        &self,
        repo: &Repo,
        work: Option<&TreeState>,
        has_finished: bool,
    ) -> Result<()> {
        let mut record = self.record.clone();
        record.latest.ended_at = Some(SystemTime::now());
        record.is_closed = has_finished;
        if let Some(work) = work {
            // Only what a ref leads to survives the pruning below.
            repo.store.commit_to("work", &work.tree, &repo.base)?;
            // The worker may have left `HEAD` at a commit that cannot be read.
            if repo.objects()?.peel(&work.head).is_some() {
                repo.store.set_ref("commits", &work.head)?;
            }
            record.end = Some(CheckoutAtEnd {
                work: work.clone(),
                refs: Refs::read_after_a_worker(repo),
            });
        }
        record.write(repo.store.path())?;
        packing::keep_only_refs(&repo.store, &repo.base)?;
        // `scratch` has the store's copies of git's index, which may name objects that have just
        // been deleted.
        fs::remove_dir_all(repo.store.path().join("scratch"))?;
        fs::create_dir(repo.store.path().join("scratch"))?;
        Inventory::open(&repo.checkout.root, repo.store.path()).release()
    }
}
