//! The result of each test in a run, and a parser for each format in which test runners report it.
//!
//! Each parser turns text into a [`TestReport`], and [`TestResults`] adds up the reports of one
//! run. A runner's file also has the reverse: how to name the tests that it should run. Nothing
//! here does I/O. `evidence/runners/` gets the runners to write their reports, and reads the files.

pub mod cargo;
pub mod go;
pub mod junit;
mod printed;
pub mod records;
mod results;
pub mod tap;

pub use self::{
    printed::PrintedResults,
    results::{MAX_REPORT_BYTES, TestReport, TestResults},
};
