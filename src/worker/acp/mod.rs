//! The Agent Client Protocol (ACP), for Gemini CLI, OpenCode and any other agent that speaks it.
//!
//! The types are Foreman's own. Those of `agent-client-protocol-schema` reject a stop reason that
//! is missing or unknown, and have a turn's token usage only as an unstable feature.

mod messages;
mod permission;
mod protocol;
mod spec;
mod tool_call;

pub(super) use self::{
    protocol::{start, start_with_check},
    spec::SPEC,
};
