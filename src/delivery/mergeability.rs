//! Finds what stands between pushed work and its merge, for the warnings in its pull request.
//!
//! "Upstream" is the branch that the work is to be merged into. The *base* is the commit that the
//! work is measured from. The work is on GitHub by now, so nothing here fails: what cannot be told
//! is left out.

use anyhow::{Context, Result};

use super::{remote_history::RemoteHistory, upstream};
use crate::{model::CommitId, repo::Repo};

/// The files in which `commit` conflicts with `branch`. `is_followed` says whether that is the
/// branch whose history the run has been fetching.
pub(super) fn conflicts(
    history: &RemoteHistory,
    repo: &Repo,
    commit: &CommitId,
    branch: &str,
    is_followed: bool,
) -> Vec<String> {
    let conflicts = if is_followed {
        upstream::conflicts(repo, commit)
    } else {
        tip_of(history, branch).and_then(|tip| history.conflicts(commit, &tip))
    };
    or_none(conflicts)
}

/// The files in which a pull request of `commit` into `branch` shows more than the work.
pub(super) fn foreign_files(
    history: &RemoteHistory,
    repo: &Repo,
    commit: &CommitId,
    branch: &str,
) -> Vec<String> {
    let find = || {
        let compared = history.compared_with(commit, &tip_of(history, branch)?)?;
        let before_the_work = repo.old_committed_tree(&history.objects)?;
        let changes = history.objects.changes(&compared, &before_the_work)?;
        Ok(changes.iter().map(|it| it.name().into_owned()).collect())
    };
    or_none(find())
}

fn tip_of(history: &RemoteHistory, branch: &str) -> Result<CommitId> {
    let tip = history.remote.tip_of(&history.git, branch)?;
    tip.with_context(|| format!("the branch {branch} is gone"))
}

fn or_none(files: Result<Vec<String>>) -> Vec<String> {
    files.unwrap_or_else(|error| {
        tracing::debug!("cannot compare the work with upstream: {error:#}");
        Vec::new()
    })
}
