//! Gets a result for each test out of `verify`, the user's check command, without changing that
//! command.
//!
//! A *hook* is a little code that runs inside a test runner and records its results. The hooks are
//! in `hooks/`, in the runners' own languages. `collector.rs` attaches them through environment
//! variables, and afterwards reads what they and the command wrote. The parsers are in
//! `crate::test_results`.

mod cargo_config;
mod collector;
mod hook_files;
mod report_file;
mod task_runners;
mod toolchains;

pub use self::{
    cargo_config::cargo_builds_elsewhere,
    collector::{Collector, ResultSources, TestScope},
    report_file::{EXTENSIONS as REPORT_EXTENSIONS, named_in as reports_named_in},
    task_runners::turn_off_task_caches,
};
