//! What later checks need to know about an inspected tree.

use std::sync::Arc;

use crate::{
    evidence::{checks::WorkDiff, old_checks::OldChecks, verify::TestRun},
    model::TreeState,
};

/// A tree that has been inspected. The timeline has a summary, and this has the rest.
pub struct Inspected {
    pub work: TreeState,
    pub diff: Arc<WorkDiff>,
    /// The run of `verify` that decides its gate.
    pub run: Option<TestRun>,
    pub old_checks: OldChecks,
}
