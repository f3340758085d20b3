//! The form in which each agent sends its events and takes its answers.

mod claude;
mod dialect;
mod gemini;

pub use self::dialect::{Dialect, reply};
