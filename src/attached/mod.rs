//! Foreman inside a person's own agent. Each of the agent's events is one short process.
//!
//! Each request of the person's is a run, with a timeline of its own. `dialects/` reads an event and
//! writes the answer, `handler` acts on it, and `session` holds what lies between two events.

mod checks;
mod dialects;
mod executor;
mod handler;
mod hook_event;
mod open_run;
mod place;
mod review;
mod session;
pub mod trust;

pub use self::{
    dialects::{Dialect, reply},
    handler::{Handled, handle},
    hook_event::Answer,
};
