//! Finds what a change does to the tests and to the source, from the texts of its files.

mod always_equal;
mod change_set;
mod check_edits;
mod early_exit;
mod hard_coded;
mod in_source;
mod lost_tests;
mod pairing;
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
    in_source::in_source,
    lost_tests::lost_tests,
};

/// Something that a detector saw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawFinding {
    pub kind: FindingKind,
    /// Empty for a test that could not be placed in a file.
    pub path: String,
    /// A line of the new file, or 1.
    pub line: usize,
    pub message: String,
}
