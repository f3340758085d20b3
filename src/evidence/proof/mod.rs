//! Looks for a *proof* of the agent's work: a test that passes on it and fails on the old code,
//! both repeatably.
//!
//! This runs after `verify`, the user's check command, has accepted the work. A passing `verify`
//! shows only that nothing broke, and a proof shows that a test depends on the change. Start at
//! `prover.rs`.

mod candidates;
mod conclusion;
mod emptied;
mod new_tests;
mod prover;
mod trial;
mod whole_runs;

pub use self::prover::prove;
