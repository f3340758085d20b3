//! The form in which each agent is described.

use std::process::Command;

use super::{launch::Launch, outbox::Outbox, package::Package, protocol::Protocol};
use crate::{model::Capabilities, providers::Cloud, settings::Variables};

/// The whole description of one agent.
pub(super) struct AgentSpec {
    /// `None` for an agent that is run by `worker-command`.
    pub package: Option<Package>,
    pub capabilities: Capabilities,
    /// Whether the agent needs the environment variable of this name to reach its model.
    pub uses_variable: fn(&str) -> bool,
    /// The variables that turn the agent to a cloud's sign-in.
    pub cloud_switches: &'static [(&'static str, Cloud)],
    pub provider: Provider,
    /// A cheap model for when the agent acts as the judge. `None` means the worker's own model.
    pub small_model: fn(&Variables) -> Option<&'static str>,
    /// Files that the agent needs on disk, as names and contents.
    pub files: &'static [(&'static str, &'static str)],
    /// Builds the process for one turn.
    pub command: fn(&Launch) -> Command,
    /// Sends the first messages, and returns the protocol that handles the rest of the turn.
    pub start: fn(&Launch, &mut Outbox) -> Box<dyn Protocol>,
}

/// The provider of an agent's model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Provider {
    Anthropic,
    OpenAi,
    /// The agent works with many, and the setting `model` tells which.
    ByModelName,
    Google,
    /// The agent is the user's own.
    Unknown,
}
