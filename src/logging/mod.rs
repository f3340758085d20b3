//! The debug log, which says line by line what Foreman itself did, and output that never blocks a
//! run.
//!
//! Code logs with `tracing`. Each line has its secrets masked here, whole, and is only then
//! shortened. So log text as it is, and never a clipped part of it: half a secret would match
//! nothing.

mod bounded_file;
mod subscriber;
pub mod terminal;

pub use self::subscriber::{FILE, init, set_redactor, write_to};
