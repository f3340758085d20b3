//! What a store knows about the runs that have used it: all that a later run needs to go on.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::continuation::{Answer, job_with_answers};
use crate::{
    model::{CommitId, RunId, TreeId, TreeState},
    repo::{Checkout, Repo, refs::Refs},
    settings::{Settings, Sources},
};

const FORMAT: u64 = 1;
const FILE: &str = "runs.json";

/// The settings of a local run, and the answers so far. They are not redacted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Terms {
    pub sources: Sources,
    /// Oldest first.
    pub answers: Vec<Answer>,
}

/// The content of `runs.json`. Paths are `OsString`s, because serde takes only UTF-8 in a `PathBuf`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoreRecord {
    format: u64,
    /// Tells the worktrees of a repository apart.
    git_dir: OsString,
    pub base: CommitId,
    pub start_tree: TreeId,
    pub terms: Terms,
    /// The user's own.
    pub refs: Refs,
    /// The runs that the latest goes on from, oldest first.
    pub earlier: Vec<RunEntry>,
    pub latest: RunEntry,
    /// `None` while the latest run goes on, and if it was killed.
    pub end: Option<CheckoutAtEnd>,
    /// A run with a base of its own has started since, or the latest run has finished.
    pub is_closed: bool,
}

/// One run that has used the store.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RunEntry {
    pub id: RunId,
    pub dir: OsString,
    pub started_at: SystemTime,
    pub ended_at: Option<SystemTime>,
    /// The length of the log of `HEAD` at its start.
    pub reflog_bytes: usize,
}

/// The checkout as a run left it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CheckoutAtEnd {
    pub work: TreeState,
    pub refs: Refs,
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

    /// Their `job` has the answers too. This also fixes the job's own text, for a later run.
    pub fn settings(&mut self, root: &Path) -> Result<Settings> {
        let mut settings = self.sources.settings(root)?;
        settings.require_job()?;
        self.sources.set_job(&settings.job);
        settings.job = job_with_answers(&settings.job, &self.answers);
        Ok(settings)
    }
}

impl StoreRecord {
    /// For the first run of a store.
    pub fn new(checkout: &Checkout, base: &CommitId, start_tree: &TreeId, run: RunEntry) -> Self {
        Self {
            format: FORMAT,
            git_dir: checkout.git_dir.clone().into(),
            base: base.clone(),
            start_tree: start_tree.clone(),
            terms: Terms::default(),
            refs: Refs::default(),
            earlier: Vec::new(),
            latest: run,
            end: None,
            is_closed: false,
        }
    }

    /// The stores of this worktree, each with its record, the one that was used last first.
    pub fn all(checkout: &Checkout) -> Vec<(PathBuf, Self)> {
        let entries = stores_dir(checkout).read_dir().into_iter().flatten();
        let mut found = Vec::new();
        for store in entries.flatten().map(|entry| entry.path()) {
            match Self::read(&store) {
                Ok(record) if record.is_of(checkout) => found.push((store, record)),
                Ok(_) => {}
                Err(error) => tracing::debug!("passed over a store: {error:#}"),
            }
        }
        found.sort_by_key(|(_, record)| std::cmp::Reverse(record.latest.started_at));
        found
    }

    /// The whole repository may have been moved since.
    fn is_of(&self, checkout: &Checkout) -> bool {
        Path::new(&self.git_dir).file_name() == checkout.git_dir.file_name()
    }

    fn read(store: &Path) -> Result<Self> {
        let json = fs::read(store.join(FILE))?;
        let Version { format } = serde_json::from_slice(&json)?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, and this Foreman reads up to {FORMAT}"
        );
        Ok(serde_json::from_slice(&json)?)
    }

    /// A kill leaves either the old file or the new one.
    pub fn write(&self, store: &Path) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(store)?;
        std::io::Write::write_all(&mut file, &serde_json::to_vec(self)?)?;
        file.persist(store.join(FILE))
            .context("cannot record the run: check the free disk space")?;
        Ok(())
    }
}

impl RunEntry {
    pub fn starting(id: &RunId, dir: &Path, repo: &Repo) -> Self {
        Self {
            id: id.clone(),
            dir: dir.into(),
            started_at: SystemTime::now(),
            ended_at: None,
            reflog_bytes: repo.opened.reflog_bytes,
        }
    }
}

pub(super) fn stores_dir(checkout: &Checkout) -> PathBuf {
    checkout.common_dir.join("foreman/stores")
}
