//! A file for each kind of judge.
//!
//! One whose model gives probabilities itself has `ask`. One whose model writes text has
//! `complete`, and `prompt.rs` reads the numbers that it states.

pub mod anthropic;
pub mod command;
pub mod offline;
pub mod openai;
pub mod openai_decisions;
pub mod pi;
pub mod systemone;
pub mod worker;
