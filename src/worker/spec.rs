//! The form in which each agent is described.

use std::process::Command;

use super::{launch::Launch, outbox::Outbox, package::Package, protocol::Protocol};
use crate::{model::Capabilities, settings::Variables};

/// The whole description of one agent.
pub(super) struct AgentSpec {
    /// `None` for an agent that is run by `worker-command`.
    pub package: Option<Package>,
    pub capabilities: Capabilities,
    /// Whether the agent needs the environment variable of this name to reach its model.
    pub uses_variable: fn(&str) -> bool,
    pub provider: Provider,
    /// A cheap model for when the agent acts as the judge. `None` means the worker's own model.
    pub small_model: fn(&Variables) -> Option<&'static str>,
    /// Builds the process for one turn.
    pub command: fn(&Launch) -> Command,
    /// Sends the first messages, and returns the protocol that handles the rest of the turn.
    pub start: fn(&Launch, &mut Outbox) -> Box<dyn Protocol>,
}

/// The provider of an agent's model, as far as a judge could use the same one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Provider {
    Anthropic,
    OpenAi,
    /// The agent works with many, and the setting `model` tells which.
    ByModelName,
    /// One that no judge can call, or one that is not known.
    Other,
}
