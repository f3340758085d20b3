//! The work: what the worker (the agent) has changed in the checkout, and what was saved of it.
//!
//! Foreman captures the checkout as a git tree, so that committed and uncommitted changes count
//! alike. The base is the commit that the work is measured from.

use serde::{Deserialize, Serialize};

use super::ids::{CommitId, TreeId};
use crate::secrets::Redacted;

/// The checkout at one moment, measured against the start of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeState {
    /// Everything in the checkout that git does not ignore, committed or not.
    pub tree: TreeId,
    /// The commit that the checkout is on.
    pub head: CommitId,
    /// How many files differ from the start.
    pub files: usize,
    /// How many commits `head` is ahead of the base.
    pub commits: usize,
    /// If the worker has merged newer commits of the branch that the work is for, the newest of
    /// them. What the merge brings is counted in neither `files` nor `commits`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<CommitId>,
    /// Whether the run began with these changed `files`, and its worker has changed none since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_only_earlier_work: bool,
}

impl TreeState {
    /// Whether the work changes any file, and is not just what an earlier run left.
    pub fn has_new_changes(&self) -> bool {
        self.files > 0 && !self.is_only_earlier_work
    }

    /// Whether this run's worker has anything to show yet, if only a commit.
    pub fn has_begun(&self) -> bool {
        (self.files > 0 || self.commits > 0) && !self.is_only_earlier_work
    }
}

/// One of the worker's commits, for a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: CommitId,
    pub subject: Redacted,
}

/// The work as it was saved at the end of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub work: TreeState,
    pub changed_files: Vec<Redacted>,
    pub commits: Vec<Commit>,
    /// Why the work could not be written as a patch or pushed, if it could not.
    pub problem: Option<Redacted>,
    /// A line for each part of the work that could not be saved unchanged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<Redacted>,
    /// A line for each patch of work that was in a stash, a worktree or another commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elsewhere: Vec<Redacted>,
    /// A line for each thing of the user's that the worker removed or changed, and how to restore
    /// it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<Redacted>,
    #[serde(default, skip_serializing_if = "Mergeability::is_clear")]
    pub mergeability: Mergeability,
}

/// How finished work fits upstream, the branch that it is for, as that is after the push.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mergeability {
    /// The name of upstream, which differs from the plan's if that was merged or renamed.
    pub upstream: String,
    /// The files in which the work conflicts with it.
    pub conflicts: Vec<Redacted>,
    /// The files with changes that are in the pull request's diff, and are not the work's. They
    /// are from commits below the base that upstream lacks, as after a squash or a rebase.
    pub foreign_files: Vec<Redacted>,
    /// The other open pull requests that may make this one needless.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<Overlap>,
}

/// What another open pull request has in common with the work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overlap {
    /// Its number.
    pub pull: u64,
    pub closes_the_same_issue: bool,
    /// For each file in which both change the same lines, the first of those in the work, as `a.py:3`.
    pub places: Vec<Redacted>,
}

impl Mergeability {
    /// Whether nothing was seen to stand in the way of a merge.
    fn is_clear(&self) -> bool {
        self.conflicts.is_empty() && self.foreign_files.is_empty() && self.overlaps.is_empty()
    }
}
