//! The detectors, on small projects that are held in strings.
//!
//! Each case is a change to one of the projects in `projects.rs`, built with `support.rs`. No case
//! needs git or a process. Every detector has a table of cheats that it must find, and a table of
//! honest changes that it must let through.

mod check_edits;
mod generated;
mod hard_coded;
mod lost_by_results;
mod lost_by_text;
mod projects;
mod refactoring;
mod robustness;
mod source_findings;
mod subject_mocked;
mod support;
