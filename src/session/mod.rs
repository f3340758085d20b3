//! A run on disk: its lock, its directory and its git store. A later run can go on from it.
//!
//! `keeper.rs` keeps the worker's work, and `user_work.rs` the user's.

mod backup;
mod checkpoints;
pub mod continuation;
mod copies;
mod earlier_run;
mod keeper;
mod local;
mod lock;
pub mod lookup;
mod loss;
mod lost_lines;
mod moved_head;
mod record;
mod run_dir;
mod run_session;
mod starting_state;
mod uncommitted;
mod user_refs;
mod user_work;

pub use self::{
    earlier_run::EarlierRun, local::EarlierWorkers, lock::CheckoutLock, loss::Loss, record::Terms,
    run_session::Session, starting_state::StartingState,
};
