//! A result for each test, without a change to the user's command.
//!
//! `collector.rs` attaches a hook to each runner through the environment, and reads what the hooks
//! and the command wrote. The hooks themselves are in `hooks/`, in the runners' own languages.

mod cargo;
mod collector;
mod go;
mod hook_files;
mod junit;
mod records;
mod report_file;
mod results;
mod tap;
mod test_id;

pub use self::{
    collector::{Collector, Scope},
    report_file::{EXTENSIONS as REPORT_EXTENSIONS, MAX_BYTES as MAX_REPORT_BYTES},
    results::{TestResult, TestResults},
    test_id::{Status, TestId},
};
