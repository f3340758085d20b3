//! The phases of a run whose agent Foreman starts, which `machine.rs` moves between.
//!
//! A run tests the old code, checks the job, tries a verifier that has settings of its own, and
//! then goes back and forth between a turn of the agent (`running`) and the checks of that turn
//! (`evaluating`), until it saves the work and ends. `waiting` has the three phases that only wait
//! for one thing.
//!
//! Each phase is a type with the state of that phase alone, and up to two methods: `handle` takes
//! in an event, and `advance` acts on what is then known and on the time.

mod checking_job;
mod evaluating;
mod running;
mod saving;
mod trying_verifier;
mod waiting;

pub(super) use self::{
    checking_job::CheckingJob,
    evaluating::Evaluating,
    running::Running,
    saving::{Saving, add_gates, ending_for},
    trying_verifier::TryingVerifier,
    waiting::{AwaitingBaseline, BackingOff, Stopping},
};
