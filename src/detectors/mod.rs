//! Finds what a change does to the tests and to the source, from the texts of its files.
//!
//! An agent can make the checks pass without doing the job: it can skip a test, or answer the
//! test's input with a constant. So each time the agent replies, Foreman compares the *base*, which
//! is the repository as it was before, with the *work*, which is what the agent left. Each suspect
//! place becomes a *finding*, which sends the agent back or is shown to the verifier, a second
//! conversation with the agent that reviews the work. Nothing here does I/O, except through a
//! [`Tree`].
//!
//! There are three ways in:
//!
//! - [`in_source()`] runs the detectors that read the added code. Each has a file or a folder named
//!   after its finding, with a function `detect`.
//! - [`lost_tests()`] finds the tests that ran before the work and do not run after it.
//! - [`check_edits()`] lists the edits to a test, a script or a setting that can change what it
//!   accepts.
//!
//! [`Refactoring`] and [`GeneratedFiles`] say which parts of a change are not the agent's own
//! writing: what only follows a rename or a move, and what a generator wrote.
//!
//! These are heuristics, and their limits and thresholds were tuned on real commits.
//! `docs/benchmarks.md` has the rate of false findings.

mod always_equal;
mod change_set;
mod check_edits;
mod early_exit;
mod generated;
mod hard_coded;
mod in_source;
mod lost_tests;
mod pairing;
mod refactoring;
mod sighting;
mod similarity;
mod stub;
mod subject_mocked;
mod suppression;
mod swallowed_error;
mod test_aware;
#[cfg(test)]
mod tests;
mod version;

use crate::model::FindingKind;

pub use self::{
    change_set::{ChangeSet, ChangedFile, Tree},
    check_edits::{CheckEdit, check_edits},
    generated::GeneratedFiles,
    in_source::in_source,
    lost_tests::{lost_tests, without_variant},
    refactoring::{FileInChange, FilePurpose, Refactoring},
};

/// A finding as a detector words it, before secrets are removed from its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawFinding {
    pub kind: FindingKind,
    /// The file that the finding is about. Empty for a test that could not be placed in a file.
    pub path: String,
    /// A line of the file's new version, or 1 if no line fits, as for a deleted file.
    pub line: usize,
    pub message: String,
}
