//! Runs `verify` in the room, on any tree and with that tree's dependencies.

mod environment;
mod runner;
mod test_run;

pub use self::{
    runner::{Target, VerifyRunner},
    test_run::{Obstacle, TestRun},
};
