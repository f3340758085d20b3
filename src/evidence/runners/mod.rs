//! A result for each test, without a change to the user's command.
//!
//! `collector.rs` attaches a hook to each runner through the environment, and reads what the hooks
//! and the command wrote. The hooks themselves are in `hooks/`, in the runners' own languages.

mod cargo;
mod collector;
mod go;
mod hook_files;
mod junit;
mod printed;
mod records;
mod report_file;
mod results;
mod tap;

pub use self::{
    cargo::builds_elsewhere as cargo_builds_elsewhere,
    collector::{Collector, TestScope},
    printed::PrintedResults,
    report_file::{EXTENSIONS as REPORT_EXTENSIONS, named_in as reports_named_in},
    results::TestResults,
};
