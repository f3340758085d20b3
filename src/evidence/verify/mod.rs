//! Runs `verify`, the user's check command, on any git tree and with that tree's dependencies.
//!
//! It runs in the *room*, one clean copy of the project that is switched from tree to tree, so that
//! nothing which the agent has left outside its tree can affect the result. Start at `runner.rs`.

mod environment;
mod forecast;
mod in_the_checkout;
mod maven;
mod meter;
mod outputs;
mod outside;
mod prefix;
mod proxy_choice;
mod reset;
mod runner;
mod set_up;
mod test_run;

pub use self::{
    runner::VerifyRunner,
    test_run::{CheckedWork, Obstacle, Target, TestRun},
};
