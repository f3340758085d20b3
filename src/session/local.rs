//! What a session has only in the user's own checkout: the lock, the store's record, and the
//! user's own work.

use std::{
    collections::BTreeSet,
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
    lock::CheckoutLock,
    record::{CheckoutAtEnd, RunEntry, StoreRecord, Terms},
    user_work::{SinceEarlierRun, UserWork},
};
use crate::{
    model::TreeState,
    repo::{Repo, busy, packing, refs::Refs},
};

/// The part of a session that outlasts the process.
pub(super) struct LocalRun {
    pub record: StoreRecord,
    pub user_work: UserWork,
    lock: CheckoutLock,
    has_started: AtomicBool,
}

/// What earlier runs on the same base may have done to the ignored files.
#[derive(Clone)]
pub struct EarlierWorkers {
    /// When they ran.
    pub periods: Vec<RangeInclusive<SystemTime>>,
    /// Has the small ignored files as the user left them.
    pub originals: PathBuf,
    /// Files and directories that the user had, and that are better used as changed than not at all.
    pub used_as_left: BTreeSet<PathBuf>,
}

impl EarlierWorkers {
    /// Whether `file` was last changed while one of them ran.
    pub fn have_changed(&self, file: &Path) -> bool {
        busy::last_change(file).is_some_and(|at| self.periods.iter().any(|it| it.contains(&at)))
    }
}

impl LocalRun {
    pub fn first(lock: CheckoutLock, repo: &Repo, run: RunEntry, terms: Terms) -> Result<Self> {
        let mut record = StoreRecord::new(&repo.checkout, &repo.base, &repo.start_tree, run);
        record.terms = terms;
        record.refs = Refs::read(repo);
        Ok(Self {
            user_work: UserWork::record(repo, &record.refs, SinceEarlierRun::default())?,
            record,
            lock,
            has_started: AtomicBool::new(false),
        })
    }

    /// What the user has changed since `earlier` ended joins the starting tree, as their own.
    pub fn after(
        lock: CheckoutLock,
        earlier: EarlierRun,
        run: RunEntry,
        terms: Terms,
    ) -> Result<(Self, Repo)> {
        let refs = earlier.users_refs();
        let EarlierRun {
            mut repo,
            mut record,
            ended_at,
            changes_since,
            ..
        } = earlier;
        let objects = repo.objects()?;
        let (own, on_top_of_work): (Vec<_>, Vec<_>) = changes_since
            .into_iter()
            .partition(|change| change.old == objects.entry(&repo.start_tree, &change.path));
        repo.start_tree = repo.store.with_changes(&repo.start_tree, &own)?;
        let mut previous = std::mem::replace(&mut record.latest, run);
        previous.ended_at = Some(ended_at);
        record.earlier.push(previous);
        (record.base, record.start_tree) = (repo.base.clone(), repo.start_tree.clone());
        (record.terms, record.refs, record.end, record.is_closed) = (terms, refs, None, false);
        let since = SinceEarlierRun {
            ended_at: Some(ended_at),
            edits: on_top_of_work,
        };
        let local = Self {
            user_work: UserWork::record(&repo, &record.refs, since)?,
            record,
            lock,
            has_started: AtomicBool::new(false),
        };
        Ok((local, repo))
    }

    pub fn is_first(&self) -> bool {
        self.record.earlier.is_empty()
    }

    pub fn earlier_workers(&self, repo: &Repo) -> Option<EarlierWorkers> {
        let runs = self.record.earlier.iter();
        let periods = runs.filter_map(|run| Some(run.started_at..=run.ended_at?));
        (!self.is_first()).then(|| EarlierWorkers {
            periods: periods.collect(),
            originals: copies::ignored_dir(repo),
            used_as_left: BTreeSet::new(),
        })
    }

    /// From now on this is the checkout's latest run.
    pub fn record_start(&self, store: &Path) -> Result<()> {
        for (other, mut record) in StoreRecord::all(&self.lock.checkout) {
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

    /// `work` is `None` if the checkout could not be read.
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
            repo.store.commit_to("work", &work.tree, &repo.base)?;
            if repo.objects()?.peel(&work.head).is_some() {
                repo.store.set_ref("commits", &work.head)?;
            }
            record.end = Some(CheckoutAtEnd {
                work: work.clone(),
                refs: Refs::read(repo),
            });
        }
        record.write(repo.store.path())?;
        packing::keep_only_refs(&repo.store, &repo.base)?;
        // The copies of the index may name objects that have just been deleted.
        fs::remove_dir_all(repo.store.path().join("scratch"))?;
        Ok(fs::create_dir(repo.store.path().join("scratch"))?)
    }
}
