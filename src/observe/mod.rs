//! What a judge is shown: a bounded snapshot of the job, the work and the worker's activity.

mod diff;
mod generated;
mod instructions;
mod rule_file;
mod snapshot;
mod tree_paths;

pub use self::{
    diff::Diff,
    instructions::AgentInstructions,
    snapshot::{SNAPSHOT_BUDGET, Snapshot, section},
};
