//! Tells people about a run.
//!
//! `report` holds what there is to say, and `posts` turns it into the text of issues, pull requests
//! and comments. `publisher` sends all of it in order, by way of `check`, `issues`, `responder` and
//! `run_dir`. `step_summary` writes to the workflow run's own page, which a dry run does too.

pub mod check;
mod issues;
mod posts;
pub mod publisher;
pub mod repair_comments;
pub mod report;
mod responder;
pub mod run_dir;
pub mod settled_checks;
pub mod step_summary;
