//! The GitHub Action.

mod escalation;
mod inputs;
mod key;
mod marker;
mod plan;
#[cfg(test)]
mod plan_tests;
mod run_plan;
mod skip;
mod trigger;
