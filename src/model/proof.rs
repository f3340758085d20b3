//! What the tests show about a change.

use serde::{Deserialize, Serialize};

use super::{finding::Finding, ids::TreeId};
use crate::secrets::Redacted;

/// Whether a test fails on the old code and passes on the work, and so tests the change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub tree: TreeId,
    pub proven: bool,
    /// One sentence, in Foreman's own words.
    pub detail: String,
    /// The first few of the tests that prove it.
    pub tests: Vec<Redacted>,
    /// The first few of the tests that had two results on one tree.
    pub flaky: Vec<Redacted>,
    /// The room may be testing other source than its own, so nothing is known about the base.
    pub is_base_unknown: bool,
    pub mutation: Option<Mutation>,
    /// What could not be checked, and why.
    pub unchecked: Vec<Redacted>,
}

/// How the tests took to small faults in the changed lines. Each such fault is a mutant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    /// Of the mutants that could be built and were run.
    pub tried: usize,
    pub caught: usize,
    /// The lines with a mutant that no test caught.
    pub unprotected: Vec<Finding>,
}
