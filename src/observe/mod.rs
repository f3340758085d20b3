//! What a judge is shown: a bounded snapshot of the job, the work and the worker's activity.
//!
//! The *judge* is the model that answers yes/no questions about a run, while the worker (the coding
//! agent) runs and after each of its turns. It has no tools, so the snapshot is all that it knows.
//! Start with `snapshot.rs`. `diff.rs` fits the changes into the room that is left, and
//! `instructions.rs` reads `AGENTS.md` and the files like it.

mod diff;
mod generated;
mod instructions;
mod snapshot;
mod tree_paths;

pub use self::{
    diff::Diff,
    instructions::AgentInstructions,
    snapshot::{SNAPSHOT_BUDGET, Snapshot, job_excerpt, section},
};
