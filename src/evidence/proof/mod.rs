//! Looks for a test that passes on the work and fails on the old code, both repeatably.

mod candidates;
mod conclusion;
mod prover;
mod trial;

pub use self::prover::prove;
