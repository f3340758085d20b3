//! The GitHub Action: plan a run from the event, carry it out, and publish the result.
//!
//! Begin with `step.rs`. The rest is used in this order, the first three parts by way of `start`:
//!
//! 1. `trigger` decides whether the event, and whoever caused it, may start a run.
//! 2. `inputs` reads the settings, and `facts` asks git and GitHub what the plan needs to know.
//! 3. `plan` turns those into a `RunPlan` or a skip. It does no I/O.
//! 4. `workspace` checks out the commit to work from, and `run` supervises the worker.
//! 5. `report` and `posts` compose what to say, and `publisher` sends it. A dry run has no publisher.

mod advice;
mod agent;
mod artifact;
mod check;
mod escalation;
mod facts;
mod inputs;
mod issues;
mod key;
mod marker;
mod outputs;
mod plan;
#[cfg(test)]
mod plan_tests;
mod post_step;
mod posts;
mod publisher;
mod report;
mod run;
mod run_dir;
mod run_plan;
mod runner;
mod setup_commit;
mod skip;
mod start;
mod step;
mod step_summary;
mod trigger;
mod warnings;
mod workflow;
mod workspace;

pub use self::{
    inputs::MATRIX_INPUT,
    outputs::OUTPUT_NAMES,
    post_step::post_step,
    step::{StepResult, main_step},
};
