//! Claude Code, with stream-json in both directions so that it can be steered live.

mod messages;
mod protocol;
mod spec;

pub(super) use self::spec::SPEC;
