//! A directory of working files, as git is to read it.

use std::path::{Path, PathBuf};

use super::git::Git;

/// The checkout, or a worktree that the worker added.
#[derive(Clone)]
pub(super) struct WorkTree {
    pub root: PathBuf,
    /// Its own, which has its index.
    pub git_dir: PathBuf,
    /// The store's copy of that index.
    pub index: PathBuf,
    /// On the store, the working files and the copy of the index.
    pub git: Git,
}

impl WorkTree {
    /// `git` is on the store.
    pub fn new(git: &Git, root: &Path, git_dir: &Path, index: PathBuf) -> Self {
        Self {
            git: git
                .clone()
                .inside(root)
                .env("GIT_WORK_TREE", root)
                .env("GIT_INDEX_FILE", &index),
            root: root.into(),
            git_dir: git_dir.into(),
            index,
        }
    }

    /// Only one capture runs at a time, so a lock is always that of a git which was killed.
    pub fn remove_lock(&self) {
        std::fs::remove_file(self.index.with_extension("lock")).ok();
    }
}
