//! The branches that work may be pushed to.

use crate::github::PullNumber;

const DEFAULT_PREFIX: &str = "foreman/";

/// The start of the name of every branch that Foreman makes for `key`.
pub fn branch_prefix_for(prefix: &str, key: &str) -> String {
    format!("{prefix}{key}/")
}

/// People may use `prefix` too, so the rest of the name has to be a key and the number of a run.
pub fn is_own_branch(branch: &str, prefix: &str) -> bool {
    let run = branch
        .strip_prefix(prefix)
        .and_then(|rest| Some(rest.split_once('/')?.1));
    let is_a_run = |run: &str| {
        run.starts_with(|c: char| c.is_ascii_digit())
            && run.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
    };
    branch.starts_with(DEFAULT_PREFIX) || run.is_some_and(is_a_run)
}

/// Where a run's work goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub branch: WorkBranch,
    /// A new branch, for when someone has pushed to `branch` meanwhile.
    pub spare_branch: String,
    /// The branch that the work is meant for.
    pub target: String,
    /// The pull request whose head is `target`. A FINISH is pushed straight to it.
    pub pull: Option<PullNumber>,
    /// The branch that the work is merged into in the end: `target`, or that pull request's base.
    pub upstream: Option<String>,
    /// A person's pull request is theirs to keep up to date with its base.
    pub is_a_persons_pull: bool,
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
