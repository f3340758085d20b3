//! Pi, in its RPC mode, which can be steered live.

mod messages;
mod protocol;
mod spec;

pub(super) use self::spec::SPEC;
