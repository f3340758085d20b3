//! Runs a job: records each event, asks the policy, and carries out its effects.
//!
//! `executor.rs` turns an effect into its events, and `live.rs` is the loop around it.

mod agents;
mod checking;
mod context;
mod executor;
mod judging;
mod live;
mod save;

pub use self::{
    context::{Deliver, RunContext, RunOptions},
    live::supervise,
};
