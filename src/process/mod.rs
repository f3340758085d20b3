//! Starts other programs, and makes sure that none outlives its purpose.

mod child;
pub mod family;
mod runner;
mod tail;

pub use self::{
    child::{Captured, Child, Output},
    runner::{Account, Runner},
    tail::Tail,
};
