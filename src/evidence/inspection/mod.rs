//! What is found out about a tree at the end of each turn.

mod deciding_run;
mod inspected;
mod run_findings;
mod steps;
mod verify_output;

pub use self::{
    inspected::Inspected,
    steps::{Earlier, inspect},
};
