//! The checkout as it was when a person made a request, for a later process to compare the work with.

use std::{
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use bstr::ByteSlice;
use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::{copies, local::EarlierWorkers, moved_head};
use crate::{
    model::{CommitId, TreeId},
    process::ExecEnv,
    repo::{Checkout, Entry, Repo, ignored},
};

/// In the store: what git ignored at the start, from [`ignored::listing`].
const IGNORED_PATHS: &str = "ignored-paths";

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
        let repo = Repo::open_with_kept_store(checkout, exec, store)?;
        copies::take(&repo, None)?;
        fs::write(store.join(IGNORED_PATHS), ignored::listing(&repo)?)?;
        Ok(Self {
            base: repo.base,
            tree: repo.start_tree,
            store: store.into(),
            at: SystemTime::now(),
        })
    }

    pub fn reopen(&self, root: &Path, exec: &ExecEnv) -> Result<Repo> {
        let (base, tree) = (self.base.clone(), self.tree.clone());
        let mut repo = Repo::reopen(Checkout::find(root)?, exec, &self.store, base, tree)?;
        let since = self.at.duration_since(UNIX_EPOCH)?.as_secs();
        moved_head::follow(&mut repo, since.try_into()?)?;
        Ok(repo)
    }

    /// What has been done to ignored files since then is to stay out of the clean room.
    pub fn workers_since(&self, repo: &Repo) -> Result<EarlierWorkers> {
        let listing = fs::read(self.store.join(IGNORED_PATHS))?;
        let ignored = listing.split_str("\0").filter(|path| !path.is_empty());
        let mut had: Vec<PathBuf> = ignored.map(|it| it.to_path_lossy().into()).collect();
        let mut submodules = repo.objects()?.files(&repo.start_tree)?;
        submodules.retain(|file| file.new.is_some_and(Entry::is_submodule));
        had.extend(submodules.iter().map(|it| it.relative_path().into()));
        Ok(EarlierWorkers {
            periods: vec![self.at..=SystemTime::now()],
            originals: copies::ignored_dir(repo),
            used_as_left: had.into_iter().collect(),
        })
    }
}
