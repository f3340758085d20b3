//! The checkout as it was when a person made a request, for a later process to compare the work with.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{copies, local::EarlierWorkers};
use crate::{
    model::{CommitId, TreeId},
    process::ExecEnv,
    repo::{Baseline, Checkout, Repo},
};

/// Unlike a `Session`, it takes no lock and cannot be resumed.
#[derive(Clone, Serialize, Deserialize)]
pub struct StartingState {
    pub base: CommitId,
    pub tree: TreeId,
    store: PathBuf,
    at: SystemTime,
}

impl StartingState {
    /// `store` is a new directory, which the caller removes in the end.
    pub fn record(root: &Path, store: &Path, exec: &ExecEnv) -> Result<Self> {
        let checkout = Checkout::find(root)?;
        let repo = Repo::open_with_kept_store(checkout, exec, &Baseline::default(), store)?;
        copies::take(&repo, None)?;
        Ok(Self {
            base: repo.base,
            tree: repo.start_tree,
            store: store.into(),
            at: SystemTime::now(),
        })
    }

    pub fn reopen(&self, root: &Path, exec: &ExecEnv) -> Result<Repo> {
        let (base, tree) = (self.base.clone(), self.tree.clone());
        Repo::reopen(Checkout::find(root)?, exec, &self.store, base, tree)
    }

    /// What has been done to ignored files since then is to stay out of the clean room.
    pub fn workers_since(&self, repo: &Repo) -> EarlierWorkers {
        EarlierWorkers {
            periods: vec![self.at..=SystemTime::now()],
            originals: copies::ignored_dir(repo),
        }
    }
}
