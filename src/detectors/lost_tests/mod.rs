//! `test-deleted`, `test-skipped`, `test-focused` and `test-undiscovered`.
//!
//! The results of real runs decide where there are any. The text of the files decides elsewhere.

mod compare;
mod copies;
mod from_results;
mod from_text;
mod ids;
mod locate;
mod loss;
mod renames;
mod search;
mod whole_files;

pub use self::compare::lost_tests;
