//! The Agent Client Protocol (ACP), version 1: <https://agentclientprotocol.com>.
//!
//! This is Foreman's client for it. The agents Gemini CLI and OpenCode use it with command lines of
//! their own. [`SPEC`] describes any other agent that speaks it, which the user chooses with
//! `worker: acp` and starts with a command of the user's.
//!
//! The message types are Foreman's own. Those of the crate `agent-client-protocol-schema` reject a
//! stop reason that is missing or unknown, and have a turn's token usage only as an unstable
//! feature.

mod messages;
mod protocol;
mod tools;

use std::process::Command;

pub(super) use self::protocol::{start, start_with_check};
use super::spec::{AgentProvider, AgentSpec, Launch};
use crate::{model::Capabilities, settings::credentials::is_model_variable};

pub(super) const SPEC: AgentSpec = AgentSpec {
    package: None,
    // To steer is to send a second prompt before the first is answered, which the protocol leaves
    // undefined. It also makes usage optional.
    capabilities: Capabilities {
        steers: false,
        resumable: true,
        reports_cost: false,
        reports_tokens: false,
    },
    // Foreman cannot know which provider the agent calls, so it gets the variables of all.
    uses_variable: is_model_variable,
    cloud_switches: &[],
    provider: AgentProvider::Unknown,
    small_model: |_| None,
    files: &[],
    command,
    start,
};

fn command(launch: &Launch) -> Command {
    let script = launch.choice.script();
    launch.exec.shell(&script, &launch.request.dir)
}
