//! The GitHub Action: plan a run from the event, carry it out, and publish the result.
//!
//! Begin with `step.rs`. The rest is used in this order, parts 2 to 4 by way of `start`:
//!
//! 1. `request` decides whether the person behind the event may start a run.
//! 2. `trigger` says what the event asks for. For a command, `conversation` reads what it refers to.
//! 3. `inputs` reads the settings, and `base` and `facts` ask git and GitHub what the plan needs.
//! 4. `plan` turns those into a `RunPlan` or a skip. It does no I/O.
//! 5. `run` supervises the worker, in the checkout that `workspace` prepared.
//! 6. `report`, `posts` and `check_posts` compose what to say. `publisher` sends it, and `responder`
//!    answers the person who asked. A dry run has neither.

mod advice;
mod agent;
mod artifact;
mod base;
mod check;
mod check_posts;
mod command;
mod conversation;
mod escalation;
mod facts;
mod inputs;
mod issues;
mod key;
mod marker;
mod memory;
mod outputs;
mod plan;
#[cfg(test)]
mod plan_tests;
mod post_step;
mod posts;
mod preparation;
mod publisher;
mod report;
mod request;
mod responder;
mod review;
mod run;
mod run_dir;
mod run_plan;
mod runner;
mod setup_commit;
mod skip;
mod start;
mod step;
mod step_summary;
mod template;
mod trigger;
mod warnings;
mod workflow;
mod workspace;
mod writers;

pub use self::{
    inputs::{MATRIX_INPUT, SERVICES_INPUT},
    outputs::OUTPUT_NAMES,
    post_step::post_step,
    step::{StepResult, main_step},
};
