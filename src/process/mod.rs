//! Starts other programs, and makes sure that none outlives its purpose.

mod child;
mod exec_env;
mod pipe;
pub mod reaper;
mod tail;

pub use self::{
    child::{Captured, Child, Output},
    exec_env::{Account, ExecEnv},
    tail::Tail,
};
