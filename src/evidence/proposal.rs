//! What the checks know about the pull request that the work is to become.

use crate::model::CommitId;

/// The repository's template, and what its reviewers have turned down.
#[derive(Clone, Debug, Default)]
pub struct PullRequestContext {
    /// Empty if there is none.
    pub template: String,
    pub rejected: Vec<RejectedChange>,
    /// The tip of Foreman's open pull request. All of it has passed the gates, or was pushed by a person.
    pub delivered: Option<CommitId>,
}

/// A pull request for the same job that was closed unmerged. The checkout has both commits.
#[derive(Clone, Debug)]
pub struct RejectedChange {
    pub number: u64,
    pub base: CommitId,
    pub head: CommitId,
}
