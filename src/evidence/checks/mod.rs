//! Tells the checks (tests, their data, scripts and configuration) from the code that they check.
//!
//! After a turn of the worker (the coding agent), this lets Foreman run the old checks on the new
//! code, which shows a weakened check, and the new checks on the old code, which shows that they
//! test the change. `work_diff` is the entry, and `role` sorts each changed file. `mixed` and
//! `configuration` take apart the files that are both, and `scripts`, `makefile` and `shell` read
//! `verify`, the user's check command. `references` and `mentions` find what uses a file.

mod configuration;
mod followed;
mod makefile;
mod mentions;
mod mixed;
mod references;
mod role;
mod scripts;
mod shell;
mod work_diff;

pub use self::{
    followed::BaseTests,
    role::FileRole,
    shell::{LINTERS, commands, named_in_output, not_on_path, without_linters},
    work_diff::WorkDiff,
};
