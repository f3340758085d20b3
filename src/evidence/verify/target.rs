//! A tree to run `verify` on.

use crate::{
    model::{CommitId, TreeId, TreeState},
    repo::Repo,
};

/// What the room is to hold.
#[derive(Clone, Debug)]
pub struct Target {
    pub tree: TreeId,
    /// The tree whose manifests say which dependencies it needs.
    pub(super) dependencies: TreeId,
    /// The commit that it follows.
    pub(super) parent: CommitId,
}

impl Target {
    pub fn base(repo: &Repo) -> Self {
        Self {
            tree: repo.old_tree(),
            dependencies: repo.old_tree(),
            parent: repo.base.clone(),
        }
    }

    pub fn work(work: &TreeState) -> Self {
        Self {
            tree: work.tree.clone(),
            dependencies: work.tree.clone(),
            parent: work.head.clone(),
        }
    }

    /// Other files, with the same dependencies.
    #[must_use]
    pub fn with_tree(&self, tree: &TreeId) -> Self {
        Self {
            tree: tree.clone(),
            ..self.clone()
        }
    }
}
