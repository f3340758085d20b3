//! Carries out a planned run.
//!
//! `setup_commit` chooses the commit on which the user's `setup` script may run. `preparation` runs
//! that script, installs the coding agent and confines it. `supervision` hands the result to the
//! supervisor, which runs the agent and checks its work, and restores the checkout afterwards.

pub mod preparation;
pub mod setup_commit;
pub mod supervision;
