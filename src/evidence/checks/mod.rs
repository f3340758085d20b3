//! Tells the checks (tests, their data, scripts and configuration) from the code that they check,
//! so that the old checks can be run on the new code, and the new checks on the old.

mod command;
mod configuration;
mod examples;
mod linters;
mod missing_program;
mod mixed;
mod references;
mod role;
mod scripts;
mod work_diff;

pub use self::{
    linters::without_linters,
    missing_program::{named_in_output, not_on_path},
    role::FileRole,
    work_diff::WorkDiff,
};
