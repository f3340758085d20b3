//! What lets local runs follow one another in a checkout: the lock that allows one at a time, and
//! the record of the runs so far.
//!
//! Each chain of runs has a *store*, a git directory of Foreman's own under `.git/foreman/stores/`.
//! Its `runs.json` has all that a later run needs to go on: the settings, the state that the work
//! is measured from, and how the latest run left the checkout. Later versions of Foreman read that
//! file, so the names of its fields cannot change.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::continuation::{Answer, check_size, job_with_answers};
use crate::{
    model::{CommitId, RunId, TreeId, TreeState},
    repo::{Checkout, Repo, entries_of, refs::Refs},
    settings::{Settings, Sources},
};

/// The version of `runs.json` that this Foreman writes, and the newest that it reads.
const FORMAT: u64 = 1;
const FILE: &str = "runs.json";

/// The right to run in a checkout, held for the length of a run.
///
/// Two workers (coding agents) in one checkout would each be credited with the other's work. The
/// system releases the lock if Foreman is killed (flock(2)).
pub struct CheckoutLock {
    pub checkout: Checkout,
    _file: fs::File,
}

impl CheckoutLock {
    /// Takes the lock, or fails at once if another run has it.
    pub fn acquire(checkout: Checkout) -> Result<Self> {
        let file = fs::File::create(checkout.lock_file())?;
        file.file().try_lock().map_err(|_| {
            anyhow!("another Foreman is running in this checkout: wait for it, or use `git worktree add`")
        })?;
        Ok(Self {
            checkout,
            _file: file,
        })
    }
}

/// The settings of a local run, and the answers so far. They are not redacted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Terms {
    /// The flags and the files that the settings are made from.
    pub sources: Sources,
    /// People's answers to the questions of earlier runs, oldest first.
    pub answers: Vec<Answer>,
}

/// The content of `runs.json`. Paths are `OsString`s, because serde takes only UTF-8 in a `PathBuf`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoreRecord {
    format: u64,
    /// The git directory of the worktree that ran, which tells a repository's worktrees apart.
    git_dir: OsString,
    /// The commit that the work is measured from.
    pub base: CommitId,
    /// The base's tree with what the user had not committed.
    pub start_tree: TreeId,
    pub terms: Terms,
    /// The branches, stashes and worktrees that are the user's and not the worker's.
    pub refs: Refs,
    /// The user's edits that `start_tree` cannot have.
    #[serde(default)]
    pub edits: Vec<EditOnWork>,
    /// The runs that the latest goes on from, oldest first.
    pub earlier: Vec<RunEntry>,
    pub latest: RunEntry,
    /// How the latest run left the checkout. It is `None` while that run goes on, and if it was
    /// killed.
    pub end: Option<CheckoutAtEnd>,
    /// Whether nothing is left to go on with: the latest run has finished, or a run with a base of
    /// its own has started since.
    pub is_closed: bool,
}

/// One run that has used the store.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RunEntry {
    pub id: RunId,
    /// The run directory, which has the timeline and the reports.
    pub dir: OsString,
    pub started_at: SystemTime,
    pub ended_at: Option<SystemTime>,
    /// The length of git's log of `HEAD` when the run started. What follows there was done since.
    pub reflog_bytes: usize,
}

/// A change that was made between two runs, to a file that may also hold a worker's. It is judged as
/// work, and protected as the user's.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct EditOnWork {
    pub path: Vec<u8>,
    /// Trees that have the file before and after the change.
    pub before: TreeId,
    pub after: TreeId,
    /// Whether it was made so near to a kill that it may be all the worker's.
    pub is_doubtful: bool,
}

/// The checkout as a run left it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CheckoutAtEnd {
    /// Its files as a git tree, and its `HEAD`.
    pub work: TreeState,
    pub refs: Refs,
}

/// A store on disk, with its record.
pub(super) struct FoundStore {
    pub dir: PathBuf,
    pub record: StoreRecord,
}

/// The one field that every format has.
#[derive(Deserialize)]
struct Version {
    format: u64,
}

impl Terms {
    pub fn new(sources: Sources) -> Self {
        Self {
            sources,
            answers: Vec::new(),
        }
    }

    /// Loads the settings for the checkout at `root`, with the answers added to their `job`, the
    /// text that says what to do.
    ///
    /// This also fixes the job's own text in the sources, so that a later run has the same job even
    /// if it came from a file.
    pub fn settings(&mut self, root: &Path) -> Result<Settings> {
        let mut settings = self.sources.settings(root)?;
        settings.require_job()?;
        check_size(&settings.job, &self.answers)?;
        self.sources.set_job(&settings.job);
        settings.job = job_with_answers(&settings.job, &self.answers);
        Ok(settings)
    }
}

impl StoreRecord {
    /// The record of a new store, whose first run is `run`.
    pub fn new(checkout: &Checkout, base: &CommitId, start_tree: &TreeId, run: RunEntry) -> Self {
        Self {
            format: FORMAT,
            git_dir: checkout.git_dir.clone().into(),
            base: base.clone(),
            start_tree: start_tree.clone(),
            terms: Terms::default(),
            refs: Refs::default(),
            edits: Vec::new(),
            earlier: Vec::new(),
            latest: run,
            end: None,
            is_closed: false,
        }
    }

    /// The stores of this worktree. The one that was used last comes first.
    pub fn all(checkout: &Checkout) -> Vec<FoundStore> {
        let mut found = Vec::new();
        for entry in entries_of(&stores_dir(checkout)) {
            let dir = entry.path();
            match Self::read(&dir) {
                Ok(record) if record.is_of(checkout) => found.push(FoundStore { dir, record }),
                Ok(_) => {}
                // A store has no record until its run has started, and one that is damaged or too
                // new must not keep a new run from starting.
                Err(error) => tracing::debug!("passed over a store: {error:#}"),
            }
        }
        found.sort_by_key(|store| std::cmp::Reverse(store.record.latest.started_at));
        found
    }

    /// The times during which the workers of the earlier runs may have been running.
    pub fn earlier_periods(&self) -> impl Iterator<Item = RangeInclusive<SystemTime>> {
        let runs = self.earlier.iter();
        runs.filter_map(|run| Some(run.started_at..=run.ended_at?))
    }

    /// The trees that [`Self::edits`] refer to.
    pub fn trees_of_edits(&self) -> Vec<TreeId> {
        let trees = self.edits.iter().flat_map(|it| [&it.before, &it.after]);
        BTreeSet::from_iter(trees).into_iter().cloned().collect()
    }

    /// Whether the runs were in this worktree.
    ///
    /// Only the last part of the path is compared, since the repository may have been moved since.
    fn is_of(&self, checkout: &Checkout) -> bool {
        Path::new(&self.git_dir).file_name() == checkout.git_dir.file_name()
    }

    fn read(store: &Path) -> Result<Self> {
        let json = fs::read(store.join(FILE))?;
        // The format is read first, since a newer one may not parse as this one.
        let Version { format } = serde_json::from_slice(&json)?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, and this Foreman reads up to {FORMAT}"
        );
        Ok(serde_json::from_slice(&json)?)
    }

    /// Writes the record into `store`. A kill leaves either the old file or the new one.
    pub fn write(&self, store: &Path) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(store)?;
        std::io::Write::write_all(&mut file, &serde_json::to_vec(self)?)?;
        file.persist(store.join(FILE))
            .context("cannot record the run: check the free disk space")?;
        Ok(())
    }
}

impl RunEntry {
    /// The entry of a run that starts at this moment.
    pub fn starting(id: &RunId, dir: &Path, repo: &Repo) -> Self {
        Self {
            id: id.clone(),
            dir: dir.into(),
            started_at: SystemTime::now(),
            ended_at: None,
            reflog_bytes: repo.opened.head_log.bytes,
        }
    }
}

/// The directory that has the stores of all worktrees of the repository.
pub(super) fn stores_dir(checkout: &Checkout) -> PathBuf {
    checkout.common_dir.join("foreman/stores")
}
