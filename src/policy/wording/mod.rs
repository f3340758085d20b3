//! Every sentence that the policy says, to a person or to the worker (the agent that does the job).
//!
//! The policy takes a run's decisions, and then asks here for the words, so nothing in this folder
//! decides anything. The sentences are stored in the run's record, and
//! `tests/it/output/decisions.rs` pins them.

pub mod attached;
pub mod gates;
pub mod labels;
pub mod messages;
pub mod questions;
pub mod reasons;
pub mod trouble;
