//! The GitHub Action: plan a run from the event, carry it out, and publish the result.
//!
//! Begin with `step.rs`, which goes through `plan/`, `run/` and `publish/` in that order.
//! `start.rs` leads from the first to the second, and `post_step.rs` tidies up if the step is
//! killed. `step_lock.rs` makes it wait for a step that is still saving.
//!
//! The three folders share `runner/`, `failures.rs`, and what one run leaves on GitHub for the
//! next: its hidden state in `marker.rs` and `stored_request.rs`, its open question in
//! `questions.rs`, what it could not post in `unposted.rs`, and the names that identify its posts in
//! `tags.rs`.
//! `run/` and `publish/` read the plan, and know nothing of each other.

mod failures;
mod marker;
mod plan;
mod post_step;
mod publish;
mod questions;
mod run;
mod runner;
mod start;
mod step;
mod step_lock;
mod stored_request;
mod tags;
mod unposted;

pub use self::{
    post_step::post_step,
    runner::{
        inputs::{MATRIX_INPUT, SERVICES_INPUT},
        output::OUTPUT_NAMES,
    },
    step::{StepResult, main_step},
    step_lock::StepLock,
};
