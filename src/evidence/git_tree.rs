//! Lets the detectors read a git tree.
//!
//! The detectors, which look for suspicious changes, do no I/O. They see the repository before and
//! after an agent's change through the trait [`Tree`], and this is that trait over git's objects.

use std::cell::OnceCell;

use anyhow::{Context, Result};

use crate::{detectors::Tree, model::TreeId, repo::Objects};

/// The files of one tree. They are listed only if a reader asks.
pub struct GitTree<'a> {
    objects: &'a Objects,
    id: &'a TreeId,
    paths: OnceCell<Result<Vec<String>>>,
}

impl<'a> GitTree<'a> {
    pub fn new(objects: &'a Objects, id: &'a TreeId) -> Self {
        Self {
            objects,
            id,
            paths: OnceCell::new(),
        }
    }

    /// Fails if a reader asked for the files and they could not be listed.
    ///
    /// [`Tree::paths`] cannot fail, so that reader saw an empty tree, and may have missed a
    /// suspicious change.
    pub fn finish(self) -> Result<()> {
        let listing = self.paths.into_inner().transpose();
        listing.context("cannot list the repository's files")?;
        Ok(())
    }
}

impl Tree for GitTree<'_> {
    fn paths(&self) -> &[String] {
        let listing = self.paths.get_or_init(|| {
            let files = self.objects.files(self.id)?;
            Ok(files.iter().map(|file| file.name().into_owned()).collect())
        });
        // The error is kept for `finish`.
        listing.as_deref().unwrap_or_default()
    }

    fn text(&self, path: &str) -> Option<String> {
        let entry = self.objects.entry(self.id, path)?;
        if !entry.is_file() {
            return None;
        }
        self.objects.text(Some(entry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        process::ExecEnv,
        repo::{Checkout, UnreadRepo},
    };

    #[test]
    fn a_tree_that_cannot_be_listed_is_an_error_once_it_was_asked_for() {
        let dir = tempfile::tempdir().unwrap();
        let git = git2::Repository::init(dir.path()).unwrap();
        let author = git2::Signature::now("A", "a@example.com").unwrap();
        let empty = git.treebuilder(None).unwrap().write().unwrap();
        let empty = git.find_tree(empty).unwrap();
        git.commit(Some("HEAD"), &author, &author, "Start", &empty, &[])
            .unwrap();
        let checkout = Checkout::find(dir.path()).unwrap();
        let repo = UnreadRepo::new(checkout, &ExecEnv::inheriting(|_| false), "HEAD").unwrap();
        let objects = repo.objects().unwrap();
        let missing = TreeId::new("1".repeat(40));
        GitTree::new(&objects, &missing).finish().unwrap();

        let tree = GitTree::new(&objects, &missing);
        assert!(tree.paths().is_empty());
        assert!(tree.finish().is_err());
    }
}
