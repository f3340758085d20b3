//! Runs a job: records each event, asks the policy, and carries out its effects.
//!
//! `executor.rs` turns an effect into its events, and `live.rs` is the loop around it.

mod agents;
mod assessing;
mod checking;
mod context;
mod deliver;
mod executor;
mod live;
mod patches;
mod save;
mod save_report;

pub use self::{
    checking::Checker,
    context::{RestrictedNetwork, RunContext, RunOptions},
    deliver::{Deliver, DeliveryOrder},
    live::supervise,
};
