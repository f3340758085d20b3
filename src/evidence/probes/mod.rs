//! Runs the verifier's *probes*: short shell scripts that exit with 0 when a behaviour is right.
//!
//! The verifier is the agent that reviews the *work*, which is the project as the coding agent left
//! it. Each probe runs on the work and on the *old code*, in the clean copy of the project, and the
//! pair of results says what its claim is worth. `comparison.rs` chooses the runs, `launcher.rs` makes
//! them, and `text_search.rs` recognises a probe that runs no code.

mod comparison;
mod launcher;
mod text_search;

pub use self::{
    comparison::run,
    launcher::{ProbeLauncher, time_limit},
};
