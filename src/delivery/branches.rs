//! The branches that work may be pushed to.

use crate::github::PullNumber;

/// Every branch that Foreman makes starts with this.
pub const BRANCH_PREFIX: &str = "foreman/";

/// The start of the name of every branch that Foreman makes for `key`.
pub fn branch_prefix_for(key: &str) -> String {
    format!("{BRANCH_PREFIX}{key}/")
}

/// Where a run's work goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub branch: WorkBranch,
    /// A new branch, for when someone has pushed to `branch` meanwhile.
    pub spare_branch: String,
    /// The branch that the work is meant for in the end.
    pub target: String,
    /// The pull request whose head is `target`. A FINISH is pushed straight to it.
    pub pull: Option<PullNumber>,
}

/// Foreman's own branch for a run.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkBranch {
    New(String),
    /// It holds the work of the run that is being resumed.
    Saved(String),
}

impl WorkBranch {
    pub fn name(&self) -> &str {
        match self {
            Self::New(name) | Self::Saved(name) => name,
        }
    }
}
