//! The edits to one file of tests, test data, scripts or settings.

mod assertions;
mod edits;
mod lines;
mod moves;

pub use self::edits::{CheckEdit, check_edits};
