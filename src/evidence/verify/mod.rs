//! Runs `verify` in the room, on any tree and with that tree's dependencies.

mod environment;
mod runner;
mod target;
mod test_run;

pub use self::{
    runner::VerifyRunner,
    target::Target,
    test_run::{Obstacle, TestRun},
};
