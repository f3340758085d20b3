//! Codex, through its app-server, which can be steered live.

mod messages;
mod protocol;
mod spec;
mod thread;

pub(super) use self::spec::SPEC;
