//! Starts other programs, and makes sure that none outlives its purpose.
//!
//! `exec_env.rs` says as whom a program runs, and with which environment. `child.rs` runs the long
//! and untrusted ones, such as an agent or the project's tests. `reaper.rs` runs the short ones,
//! and ends whatever any of them leaves behind. `watchdog.rs` does that if Foreman itself is
//! killed.

mod child;
mod exec_env;
pub mod reaper;
mod table;
mod tail;
pub mod watchdog;

pub use self::{
    child::{Captured, Child, Output, SUPERVISED},
    exec_env::{Account, Confinement, ExecEnv, WorkingDir},
    reaper::interruptible,
    table::commands_above,
    tail::Tail,
};
