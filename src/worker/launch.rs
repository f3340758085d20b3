//! What an adapter is given to start a turn.

use std::path::Path;

use super::{
    handle::AgentOptions,
    request::{AgentRole, TurnRequest},
};
use crate::{process::ExecEnv, providers::Provider, settings::AgentChoice};

/// The inputs from which an adapter builds its command line and its first messages.
pub(super) struct Launch<'a> {
    pub choice: &'a AgentChoice,
    pub options: AgentOptions,
    pub exec: &'a ExecEnv,
    pub request: &'a TurnRequest,
    /// Holds the files that the agent's spec asks for.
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

    /// The gateway's or the user's base URL for `provider`, without the API's version.
    pub fn base_url(&self, provider: &Provider) -> Option<&str> {
        let url = self.exec.get(provider.url_variable)?.to_str()?;
        Some(provider.without_version(url))
    }

    /// The user's `worker-args`. A verifier or a judge gets only `provider_options` and their
    /// values, because any other option could widen its access.
    pub fn user_args(&self, provider_options: &[&str]) -> Vec<&str> {
        let is_worker = self.request.role == AgentRole::Worker;
        let mut kept = Vec::new();
        let mut is_value = false;
        for arg in &self.choice.args {
            let option = arg.split('=').next().unwrap_or_default();
            if is_worker || is_value || provider_options.contains(&option) {
                kept.push(arg.as_str());
            }
            is_value = provider_options.contains(&arg.as_str());
        }
        kept
    }
}
