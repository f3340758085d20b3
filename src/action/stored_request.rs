//! Keeps a request that is too long for a marker, in the repository.
//!
//! The request is all that people have asked for: the job, which is the coding agent's task, and
//! the answers since. A marker, the hidden line in which a run leaves its state on GitHub, then
//! names a commit that holds the request. The issue that was the job is never read again, because
//! its author can edit it without having write access.

use anyhow::{Context, Result};

use super::{
    marker::{self, Marker},
    runner::workspace::Workspace,
};
use crate::{model::CommitId, session::continuation::Answer};

/// A longer request would leave too little of a post for its text.
const MAX_BYTES_IN_A_MARKER: usize = 20_000;
const FOLDER: &str = "requests";

/// Stores the request if a marker cannot hold it, and returns the commit that has it.
///
/// This is done before the run, so that none is paid for which could not be continued.
pub async fn store_if_long(
    workspace: &Workspace,
    job: &str,
    answers: &[Answer],
) -> Result<Option<CommitId>> {
    let packed = marker::pack(&(job, answers))?;
    if packed.len() <= MAX_BYTES_IN_A_MARKER {
        return Ok(None);
    }
    let stored = workspace.with_hidden_refs(move |refs| refs.add(FOLDER, packed.as_bytes()));
    stored.await.map(Some).context(
        "the job and its answers are too long for a post, and cannot be kept in the repository for later runs: allow pushes to `refs/foreman/`, or shorten the job",
    )
}

/// Gives `marker` its job and its answers, if they are stored apart from it. Fails if they are lost.
pub async fn restore(workspace: &Workspace, marker: &mut Marker) -> Result<()> {
    if marker.job.is_some() {
        return Ok(());
    }
    let id = marker.stored_request.clone().context(
        "an earlier version of Foreman did not keep the text of this long job, so it cannot go on: close the question or the pull request, and start the job again",
    )?;
    let read = workspace
        .with_hidden_refs(move |refs| marker::unpack(&String::from_utf8(refs.get(FOLDER, &id)?)?));
    let (job, answers) = read.await.context(
        "the text of this long job cannot be read back from the repository: if its ref is gone, close the question or the pull request, and start the job again",
    )?;
    (marker.job, marker.answers) = (Some(job), answers);
    Ok(())
}
