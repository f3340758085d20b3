//! Measures Foreman's judgement: replays of labelled runs, and the two benches.

mod back_to_work;
mod label;
pub mod loops;
mod peaks;
mod plot;
mod records;
mod replay;
pub mod replies;
mod runs;
mod sources;
mod summary;
mod tally;

pub use self::{
    label::Label,
    plot::plot,
    runs::{GivenLabels, calibrate},
    summary::{json, text},
};
