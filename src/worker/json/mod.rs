//! Reads the JSON that agents print, and logs what cannot be read.
//!
//! Agents vary, so each adapter's message types follow these rules:
//!
//! - A field that the message is useless without has a plain type.
//! - A field that may be missing or null is an `Option`. Extra fields are allowed.
//! - A part whose loss must not cost the whole message is [`Lenient`].
//! - An enum of message types has an `Ignored` variant, which names the types that Foreman has no
//!   use for, and an `Unknown` variant, which is logged.

mod error;
mod fields;
mod lenient;
mod lines;
mod skip_log;

pub(super) use self::{
    error::ParseError,
    fields::{Content, Id, METHOD_NOT_FOUND, ToolInput},
    lenient::Lenient,
    lines::{JsonLines, Line},
    skip_log::SkipLog,
};
