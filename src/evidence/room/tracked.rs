//! The files of the git tree that the room holds. The room is the copy of the project in which the
//! checks run, and is switched from tree to tree.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use indexmap::IndexMap;

use super::files::{self, FileVersion};
use crate::{
    model::TreeId,
    repo::{Change, Repo},
};

/// The tracked files, by their paths from the project's root. A directory outside the project has
/// none.
#[derive(Default)]
pub(super) struct TrackedFiles {
    pub tree: TreeId,
    /// The files of `tree`, less those that a sparse checkout lacks.
    pub files: IndexMap<PathBuf, FileVersion>,
    /// The tree has only a commit for each of these, and not its files.
    pub submodules: HashSet<PathBuf>,
    /// Every directory above a tracked file or a submodule.
    dirs: HashSet<PathBuf>,
}

impl TrackedFiles {
    /// The files of `tree`, which the checkout must hold.
    pub fn of_the_checkout(repo: &Repo, tree: TreeId) -> Result<Self> {
        let mut tracked = Self::default();
        for file in repo.objects()?.files(&tree)? {
            let original = repo.checkout.root.join(file.relative_path());
            // A sparse checkout lacks some of the files of its tree, and so does its room.
            if original.symlink_metadata().is_ok() {
                tracked.apply(&file);
            }
        }
        tracked.tree = tree;
        tracked.list_dirs();
        Ok(tracked)
    }

    pub fn switch_to(&mut self, repo: &Repo, tree: &TreeId) -> Result<()> {
        if *tree == self.tree {
            return Ok(());
        }
        for change in repo.objects()?.changes(&self.tree, tree)? {
            self.apply(&change);
        }
        self.tree = tree.clone();
        self.list_dirs();
        Ok(())
    }

    pub fn has_dir(&self, path: &Path) -> bool {
        self.dirs.contains(path)
    }

    /// Whether the tree has the file, or anything under the directory.
    pub fn has(&self, path: &Path) -> bool {
        self.files.contains_key(path) || self.has_dir(path)
    }

    fn apply(&mut self, change: &Change) {
        let path = change.relative_path();
        self.files.swap_remove(path);
        self.submodules.remove(path);
        match change.new {
            Some(entry) if entry.is_submodule() => {
                self.submodules.insert(path.into());
            }
            Some(entry) => {
                self.files.insert(path.into(), files::hash(entry));
            }
            None => {}
        }
    }

    fn list_dirs(&mut self) {
        self.dirs.clear();
        for file in self.files.keys().chain(&self.submodules) {
            for dir in file.ancestors().skip(1) {
                // If a directory is listed already, so are all those above it.
                if !self.dirs.insert(dir.into()) {
                    break;
                }
            }
        }
    }
}
