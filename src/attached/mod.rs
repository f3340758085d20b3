//! Foreman inside a person's own coding agent, through that agent's hooks.
//!
//! A plugin calls `foreman hook` for each of the agent's events, so each event is one short
//! process. Each request of the person's is an *attached* run, with a timeline (a record of events)
//! of its own. Foreman starts no agent in such a run. It can send the agent back when it stops
//! early or fails the checks, and tell it when it is in a loop.
//!
//! `dialects/` reads an event and writes the answer, `handler.rs` acts on it, `review.rs` checks a
//! reply, and `session.rs` holds what lies between two events.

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
    handler::{HookOutcome, handle},
    hook_event::HookAnswer,
};
