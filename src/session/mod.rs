//! A run on disk: its lock, its directory and its *store*, the git directory of Foreman's own that
//! has the states of the work. A later run can go on from it.
//!
//! Start with `run_session.rs`. `keeper.rs` keeps the work of the worker (the coding agent), and
//! `user_work.rs` keeps the user's and says what the worker has destroyed of it. `record.rs` and
//! `earlier_run.rs` let a later run go on. `starting_state.rs` is the small counterpart for
//! Foreman's plugins, which watch an agent in the user's own session.

mod added_lines;
mod checkpoints;
pub mod continuation;
mod copies;
mod earlier_run;
mod ignored_losses;
mod inventory;
mod keeper;
pub mod kept_probes;
mod kill;
mod local;
pub mod lookup;
mod loss;
mod lost_lines;
mod peoples_commits;
mod record;
mod run_session;
mod starting_state;
mod uncommitted;
mod user_refs;
mod user_work;

pub use self::{
    earlier_run::EarlierRun,
    kill::write_note,
    local::EarlierWorkers,
    loss::Loss,
    peoples_commits::PeoplesCommits,
    record::{CheckoutLock, Terms},
    run_session::Session,
    starting_state::StartingState,
};
