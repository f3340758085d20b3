//! Measures Foreman's judgement on recorded data. None of it runs in a supervised run.
//!
//! `foreman calibrate` replays runs that a person has labelled, to find the thresholds that suit a
//! judge. `foreman bench` tries two of Foreman's checks on cases with known answers: the detection
//! of loops (`loops`), and the reading of an agent's final reply (`replies`). `docs/calibration.md`
//! is the manual. The judge is usually a small model, which answers yes/no questions about a run
//! with probabilities.

mod back_to_work;
pub mod loops;
mod records;
mod replay;
pub mod replies;
mod runs;
mod summary;
mod tally;

pub use self::{
    runs::{GivenLabels, RunLabel, calibrate},
    summary::{json, plot, text},
};
