//! The debug log: what Foreman itself did, line by line, for diagnosing a run.
//!
//! Code logs with `tracing`. Each line is redacted here, whole, and only then shortened, so log
//! text as it is and never a clipped part of it.

mod bounded_file;
mod subscriber;
pub mod terminal;

pub use self::subscriber::{FILE, init, set_redactor, write_to};
