//! Measures Foreman's judgement: replays of labelled runs, and the two benches.

mod label;
pub mod loops;
mod records;
mod replay;
pub mod replies;
pub mod sources;
mod summary;
mod tally;

pub use self::{label::Label, tally::Calibration};
