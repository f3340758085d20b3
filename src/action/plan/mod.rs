//! From the workflow's event to the plan of a run, or to a reason for skipping it.
//!
//! Nothing here changes anything on GitHub. The files are used in this order:
//!
//! 1. `request` decides whether the person behind the event may start a run. `command` parses their
//!    `/foreman` comment, and `writers` tells who has write access.
//! 2. `trigger` says what the event asks for. For a command, `conversation` reads what it refers to.
//!    For a workflow that failed on Foreman's pull request, `repair` and `failed_ci` do.
//! 3. `base` and `facts` ask git and GitHub for all that the decision depends on.
//! 4. `decide` turns those facts into the `RunPlan` of `run_plan`. It does no I/O.

pub mod base;
mod checked_change;
mod closing;
pub mod command;
pub mod conversation;
pub mod decide;
#[cfg(test)]
mod decide_tests;
mod discussion;
pub mod facts;
pub mod failed_ci;
pub mod question_comments;
mod rejections;
pub mod repair;
pub mod request;
pub mod run_plan;
mod schedule;
pub mod trigger;
pub mod writers;
