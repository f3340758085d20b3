//! Compares commits that are on GitHub, for a clone that may be too shallow to do so alone.
//!
//! GitHub names the merge base, and only the files of the commits that are compared are fetched.

use anyhow::{Context, Result};
use tokio::runtime::Handle;

use super::remote::Remote;
use crate::{
    github::GitHubClient,
    model::{CommitId, TreeId},
    repo::{
        Git, Objects,
        merging::{self, FileMerge},
    },
};

/// The repository's history on GitHub. Every method blocks, so call it off the runtime's thread.
pub struct RemoteHistory<'a> {
    pub remote: &'a Remote,
    pub client: &'a GitHubClient,
    /// The git that fetches: the checkout's before the coding agent starts, and then that of the
    /// store, Foreman's own git directory.
    pub git: Git,
    /// Reads what `git` has fetched.
    pub objects: Objects,
}

impl RemoteHistory<'_> {
    /// Whether `commit` is in the history of `tip`. If GitHub cannot say, it is not.
    pub(super) fn contains(&self, tip: &CommitId, commit: &CommitId) -> bool {
        self.merge_base(tip, commit)
            .inspect_err(|error| tracing::debug!("{error:#}"))
            .is_ok_and(|fork| fork == *commit)
    }

    /// Whether `tip` has all that `commit` changes, by a merge, a squash or a rebase. Merging
    /// `commit` would then change nothing. If that cannot be told, it has not.
    pub fn has_landed(&self, commit: &CommitId, tip: &CommitId) -> bool {
        self.merge(commit, tip)
            .inspect_err(|error| tracing::debug!("{error:#}"))
            .is_ok_and(|files| files.iter().all(|(_, it)| *it == FileMerge::Unchanged))
    }

    /// The files in which `commit` conflicts with `tip`.
    pub(super) fn conflicts(&self, commit: &CommitId, tip: &CommitId) -> Result<Vec<String>> {
        let mut files = self.merge(commit, tip)?;
        files.retain(|(_, merge)| *merge == FileMerge::Conflict);
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }

    /// The files that GitHub compares `commit` with, in a pull request into `tip`.
    pub(super) fn compared_with(&self, commit: &CommitId, tip: &CommitId) -> Result<TreeId> {
        self.tree_of(&self.merge_base(tip, commit)?)
    }

    /// What merging `commit` into `tip` would do, for each file that `commit` brings.
    fn merge(&self, commit: &CommitId, tip: &CommitId) -> Result<Vec<(String, FileMerge)>> {
        let fork = self.merge_base(tip, commit)?;
        if fork == *commit {
            return Ok(Vec::new());
        }
        let (old, new) = (self.tree_of(&fork)?, self.tree_of(commit)?);
        let into = self.tree_of(tip)?;
        let mut files = Vec::new();
        for change in self.objects.changes(&old, &new)? {
            let merge = merging::try_file(&self.objects, &change, &into)?;
            files.push((change.name().into_owned(), merge));
        }
        Ok(files)
    }

    fn merge_base(&self, tip: &CommitId, commit: &CommitId) -> Result<CommitId> {
        Handle::current()
            .block_on(self.client.merge_base(tip.as_str(), commit))
            .with_context(|| format!("cannot compare {} with {}", commit.short(), tip.short()))
    }

    fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        if !self.objects.has(commit) {
            self.remote.fetch_files_of(&self.git, commit)?;
        }
        self.objects.tree_of(commit)
    }
}
