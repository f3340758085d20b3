//! Stores a run: every input to the policy and every decision, one JSON line each.

mod migration;
mod reader;
mod recorded_run;
mod writer;

pub use self::{
    recorded_run::Timeline,
    writer::{FILE, TimelineWriter},
};
