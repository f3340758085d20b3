//! The record of a run: every input to the policy and every decision, one JSON line each.

mod file;

pub use self::file::{FILE, Timeline, TimelineWriter};
