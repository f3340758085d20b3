//! Runs a job from start to end: records each event, asks the policy, and carries out its effects.
//!
//! The policy takes every decision and does no I/O, so this module is what connects it to the
//! agents, the models, the checks and the clock. `context.rs` puts a run together, `live.rs` is its
//! loop, and `executor.rs` starts each task that the policy asks for. The other files are those
//! tasks.

mod agents;
mod assessing;
mod checking;
mod context;
mod executor;
mod live;
mod patches;
mod save;
mod save_report;
mod secret_watch;

pub use self::{
    checking::Checker,
    context::{Deliver, DeliveryOrder, RestrictedNetwork, RunContext, RunOptions},
    live::supervise,
};
