//! A file for each phase of a run. Each has the state of that phase alone, and up to two methods:
//! `handle` takes in an event, and `advance` acts on what is then known and on the time.

mod backing_off;
pub(super) mod baseline;
mod checking_job;
mod evaluating;
mod running;
mod saving;
mod stopping;

pub(super) use self::{
    backing_off::BackingOff,
    checking_job::CheckingJob,
    evaluating::Evaluating,
    running::Running,
    saving::{Saving, add_gates, ending_for},
    stopping::Stopping,
};
