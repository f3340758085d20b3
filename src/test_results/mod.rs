//! The result of each test in a run, and a parser for each format in which test runners report it.
//!
//! Each parser turns text into a [`TestReport`], and [`TestResults`] adds up the reports of one
//! run. A runner's file also has the reverse: how to name the tests that it should run. Nothing
//! here does I/O. `evidence/runners/` gets the runners to write their reports, and reads the files.

pub mod cargo;
pub mod go;
pub mod junit;
mod names;
mod printed;
pub mod prove;
pub mod records;
mod results;
pub mod tap;

pub use self::{
    names::stable_name,
    printed::PrintedResults,
    results::{MAX_REPORT_BYTES, TestReport, TestResults, extend_unless_recorded},
};
