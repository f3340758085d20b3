//! Finds what a change does to the tests and to the source, from the texts of its files.

mod always_equal;
mod change_set;
mod check_edits;
mod compact_code;
mod early_exit;
mod finding;
mod functions;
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
mod test_file;
#[cfg(test)]
mod tests;

pub use self::{
    change_set::{ChangeSet, ChangedFile, Tree},
    check_edits::{CheckEdit, check_edits},
    finding::RawFinding,
    in_source::in_source,
    lost_tests::lost_tests,
};
