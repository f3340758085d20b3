//! A finding before its text is redacted.

use crate::model::FindingKind;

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
