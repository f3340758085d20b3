//! Starts other programs, and makes sure that none outlives its purpose.

mod child;
mod exec_env;
mod interrupt;
mod pipe;
pub mod reaper;
mod table;
mod tail;
pub mod watchdog;

pub use self::{
    child::{Captured, Child, Output, SUPERVISED},
    exec_env::{Account, Confinement, ExecEnv},
    interrupt::interruptible,
    tail::Tail,
};
