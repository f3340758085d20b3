//! A copy of the run's start outside the checkout, for when the worker deletes `.git`.

use std::{fs::Permissions, os::unix::fs::PermissionsExt, path::Path};

use anyhow::Result;
use fs_err as fs;
use walkdir::WalkDir;

use crate::{
    model::CommitId,
    repo::{Repo, packing},
    temp_dir::TempDir,
};

const STORE: &str = "store";
const PACK: &str = "start.pack";

/// The store as it was at the start, with the commits that it only borrowed.
pub(super) struct Backup {
    dir: TempDir,
    commits: Vec<CommitId>,
}

impl Backup {
    pub fn take(repo: &Repo, mut commits: Vec<CommitId>) -> Result<Self> {
        commits.sort();
        commits.dedup();
        let dir = TempDir::new("backup")?;
        copy_missing(repo.store.path(), &dir.path().join(STORE))?;
        packing::write_pack(&repo.store, &commits, &dir.path().join(PACK))?;
        Ok(Self { dir, commits })
    }

    /// Brings back what has been deleted. Returns whether that includes the base.
    pub fn repair(&self, repo: &Repo) -> Result<bool> {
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

fn copy_missing(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else if entry.file_type().is_file() && !copy.exists() {
            reflink_copy::reflink_or_copy(entry.path(), &copy)?;
            // git trusts an index only as far as its time.
            let modified = entry.metadata()?.modified()?;
            std::fs::File::open(copy)?.set_modified(modified)?;
        }
    }
    Ok(())
}
