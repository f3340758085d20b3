//! What a judge is shown: a bounded snapshot of the job, the work and the worker's activity.

mod diff;
mod journal;
mod rules;
mod snapshot;

pub use self::{
    diff::{Diff, is_generated},
    journal::Journal,
    rules::Rules,
    snapshot::{SNAPSHOT_BUDGET, Snapshot, section},
};
