//! The form in which each agent is described, and what its adapter is given to start a turn.
//!
//! An adapter is the code that knows one agent's command line and protocol. It declares one
//! constant [`AgentSpec`]. At the start of each turn, which lasts from a prompt to its reply, the
//! spec's two functions get a [`Launch`], from which they build the process and its first messages.
//!
//! An agent plays one of three roles. The worker does the job, the verifier reviews the work, and
//! the judge answers yes/no questions about the run.

use std::{path::Path, process::Command};

use super::{
    handle::AgentOptions,
    interface::{AgentRole, TurnRequest},
    protocol::{Outbox, Protocol},
};
use crate::{
    model::Capabilities,
    process::ExecEnv,
    providers::{CloudSwitch, Provider},
    settings::{AgentChoice, Variables},
};

/// The whole description of one agent.
pub(super) struct AgentSpec {
    /// Where the agent is installed from. `None` for one that the user's own command starts, the
    /// setting `worker-command` or `verifier-command`.
    pub package: Option<Package>,
    /// Whether it takes a message in mid-turn, resumes a conversation, and reports its spending.
    pub capabilities: Capabilities,
    /// Whether the agent needs the environment variable of this name to reach its model.
    pub uses_variable: fn(&str) -> bool,
    /// The variables that make the agent call its model through a cloud, such as Amazon Bedrock.
    pub cloud_switches: &'static [CloudSwitch],
    pub provider: AgentProvider,
    /// A cheap model for when the agent acts as the judge. `None` means that it knows of none.
    pub small_model: fn(&Variables) -> Option<&'static str>,
    /// The files to write into [`Launch::files_dir`] before each turn.
    pub files: &'static [AgentFile],
    /// Builds the process for one turn.
    pub command: fn(&Launch) -> Command,
    /// Sends the first messages, and returns the protocol that handles the rest of the turn.
    pub start: fn(&Launch, &mut Outbox) -> Box<dyn Protocol>,
}

/// A file that Foreman brings along for an agent, such as an extension.
pub(super) struct AgentFile {
    pub name: &'static str,
    pub content: &'static str,
}

/// The provider of an agent's model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AgentProvider {
    Anthropic,
    OpenAi,
    /// The agent works with many providers, and the name of the chosen model tells which.
    ByModelName,
    Google,
    /// The agent is the user's own, so Foreman does not know what it calls.
    Unknown,
}

/// An agent's npm package.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    /// The program that the package installs.
    pub program: &'static str,
    /// The package's name on npm.
    pub name: &'static str,
    /// The version that Foreman is tested with.
    pub version: &'static str,
}

/// The inputs from which an adapter builds its command line and its first messages.
pub(super) struct Launch<'a> {
    /// The agent, the model and the extra arguments that the user chose.
    pub choice: &'a AgentChoice,
    /// The run's settings that hold for every role.
    pub options: AgentOptions,
    /// The account and the variables that the agent runs with, its keys among them.
    pub exec: &'a ExecEnv,
    pub request: &'a TurnRequest,
    /// The directory that holds [`AgentSpec::files`]. It is an empty path if there are none.
    pub files_dir: &'a Path,
}

impl Launch<'_> {
    /// The model to ask for. `None` leaves the choice to the agent.
    pub fn model(&self) -> Option<&str> {
        match &self.request.role {
            AgentRole::Judge { model } => model.as_deref(),
            AgentRole::Worker | AgentRole::Verifier(_) => self.choice.model.as_deref(),
        }
    }

    /// The base URL that the agent is to call `provider` at, without the API's version.
    ///
    /// It is the user's own, or that of the gateway, Foreman's proxy that holds the keys. `None`
    /// leaves the agent to call the provider's usual address.
    pub fn base_url(&self, provider: &Provider) -> Option<&str> {
        let url = self.exec.get(provider.url_variable)?.to_str()?;
        Some(provider.without_version(url))
    }

    /// Those of the worker's extra arguments that another role may take over: `provider_options`,
    /// which say how to reach the model, and their values. Any other option could widen its access.
    pub fn inherited_args(&self, provider_options: &[&str]) -> Vec<&str> {
        let mut kept = Vec::new();
        let mut is_value = false;
        for arg in &self.choice.inherited_args {
            let option = arg.split('=').next().unwrap_or_default();
            if is_value || provider_options.contains(&option) {
                kept.push(arg.as_str());
            }
            // In `--option value` the next argument belongs to this one. In `--option=value` it
            // does not.
            is_value = provider_options.contains(&arg.as_str());
        }
        kept
    }
}
