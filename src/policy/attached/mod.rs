//! A run that is attached to a person's own agent. It has one phase, from the request to its end.
//!
//! Foreman starts and stops nothing here. It can only answer the end of a turn with another
//! message, and a tool call with advice. The rules are those of a supervised run.

mod phase;
mod review;
mod tool_watch;

pub(super) use self::phase::Attached;
