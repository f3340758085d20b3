//! Writes and reads `timeline.jsonl`, the record of a run.
//!
//! Each event of a run and each decision about it is one line of JSON. Reports, the calibration of
//! thresholds and the resuming of a run are all made from this file, so every release opens those
//! of all earlier ones. [`TimelineWriter`] appends to a timeline, and [`Timeline`] is one that has
//! been read.

mod migration;
mod reader;
mod recorded_run;
mod writer;

pub use self::{
    recorded_run::Timeline,
    writer::{FILE, TimelineWriter},
};
