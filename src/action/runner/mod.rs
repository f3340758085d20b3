//! What GitHub's runner gives the step, and what the step gives back.
//!
//! `inputs` reads the step's `with:`, `workflow` the `GITHUB_*` variables, and `key` the names that
//! tell this step from others. `workspace` is the checkout. `output` writes to the log, the outputs
//! and the saved state. Planning, running and publishing all use these.

pub mod inputs;
pub mod key;
pub mod output;
pub mod workflow;
pub mod workspace;
