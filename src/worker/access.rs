//! How an agent reaches its model, and which environment variables it needs for that.
//!
//! In the GitHub Action an agent starts with no credentials, and is given only those that this file
//! says it uses. Its calls then go one of two ways: through the gateway, Foreman's proxy that holds
//! the keys of the providers that it knows, or directly to a cloud or another provider, with
//! credentials that the agent holds itself.

use super::spec::{AgentProvider, AgentSpec};
use crate::{
    model::KeyHolders,
    providers::{
        ANTHROPIC, Cloud, GEMINI, MODEL_PROVIDERS, OPENAI, Provider, is_key_of_another_provider,
        names_a_credentials_file,
    },
    secrets::{self, VariableSource},
    settings::{AgentChoice, Variables, credentials::is_foremans_alone},
};

/// An agent, with the model and the cloud that the user chose for it.
#[derive(Clone)]
pub(super) struct ModelAccess {
    /// The description of this kind of agent.
    spec: &'static AgentSpec,
    /// The chosen model in lower case, or empty if the agent is to pick one.
    model: String,
    cloud: Option<Cloud>,
    /// A provider that the agent could use, but whose keys the user gave for another role.
    withheld: Option<&'static Provider>,
}

impl ModelAccess {
    pub fn new(spec: &'static AgentSpec, choice: &AgentChoice, variables: &Variables) -> Self {
        let model = choice.model.as_deref().unwrap_or_default().to_lowercase();
        let cloud = match spec.provider {
            AgentProvider::ByModelName => Cloud::of_model(&model),
            _ => Cloud::switched_on(spec.cloud_switches, variables),
        };
        Self {
            spec,
            model,
            cloud,
            withheld: None,
        }
    }

    /// Gives up the keys of the provider that `other` calls, if this agent calls another.
    ///
    /// An agent that works with many providers would otherwise get the keys of all.
    pub fn leave_keys_to(&mut self, other: &Self) {
        let is_elsewhere = match self.provider() {
            Some(own) => Some(own) != other.provider(),
            None => self.cloud.is_some(),
        };
        if is_elsewhere && self.spec.provider == AgentProvider::ByModelName {
            self.withheld = other.provider();
        }
    }

    /// The provider of the chosen model, if that is known to be one of [`MODEL_PROVIDERS`].
    fn provider(&self) -> Option<&'static Provider> {
        match self.spec.provider {
            _ if self.cloud.is_some() => None,
            AgentProvider::Anthropic => Some(&ANTHROPIC),
            AgentProvider::OpenAi => Some(&OPENAI),
            AgentProvider::Google => Some(&GEMINI),
            AgentProvider::ByModelName => {
                let (named, _) = self.model.split_once('/')?;
                MODEL_PROVIDERS.into_iter().find(|it| it.name == named)
            }
            AgentProvider::Unknown => None,
        }
    }

    /// Whether the agent needs the variable `name` to reach its model.
    pub fn uses_variable(&self, name: &str) -> bool {
        if self.withheld.is_some_and(|it| it.has_variable(name)) {
            return false;
        }
        // A model called `typesafe/…` must not get the agent the key that only Foreman uses, for
        // its own questions to a model.
        let is_another_providers_key = self.spec.provider == AgentProvider::ByModelName
            && is_key_of_another_provider(name, &self.model)
            && !is_foremans_alone(name);
        (self.spec.uses_variable)(name)
            || self.cloud.is_some_and(|cloud| cloud.uses_variable(name))
            || is_another_providers_key
    }

    /// Whether the variable is, holds or leads to a credential for the agent's model.
    pub fn is_credential(&self, name: &str, value: &str) -> bool {
        let is_a_key = MODEL_PROVIDERS
            .iter()
            .any(|provider| provider.key_variables.contains(&name));
        self.uses_variable(name)
            && !value.trim().is_empty()
            && (is_a_key
                || names_a_credentials_file(name)
                || !secrets::in_variable(name, value, VariableSource::Environment).is_empty())
    }

    /// The URLs at which the agent may call a model without the gateway.
    ///
    /// They are the base URL of each provider whose key the agent holds itself, and any other
    /// address in the variables that it uses, such as a cloud's endpoint. `keys` names the
    /// variables whose real values the agent holds, and those that the gateway holds for
    /// it.
    pub fn direct_urls<'a>(&self, keys: &KeyHolders, variables: &'a Variables) -> Vec<&'a str> {
        let mut urls = Vec::new();
        for provider in MODEL_PROVIDERS {
            if has_key_among(provider, &keys.agent) {
                urls.push(provider.base_url(variables));
            }
        }
        for (name, value) in variables.iter() {
            let is_a_url = name.ends_with("_BASE_URL") || name.contains("_ENDPOINT");
            // Only the gateway calls such a URL. The agent gets the gateway's address in its place.
            let is_the_gateways = MODEL_PROVIDERS.iter().any(|provider| {
                provider.url_variable == name && has_key_among(provider, &keys.gateway)
            });
            if is_a_url && !is_the_gateways && self.uses_variable(name) && !value.is_empty() {
                urls.push(value);
            }
        }
        urls
    }

    /// Whether a built-in agent, as opposed to the user's own command, is set up for a cloud, or
    /// holds a key that the gateway does not.
    pub fn has_another_provider(&self, keys: &KeyHolders) -> bool {
        self.can_use_gateway() && (self.cloud.is_some() || !keys.agent.is_empty())
    }

    /// Whether Foreman knows how to point this agent at the gateway.
    ///
    /// An agent of the user's own might ignore the gateway's address, and would then be left with a
    /// dummy key.
    pub fn can_use_gateway(&self) -> bool {
        self.spec.provider != AgentProvider::Unknown
    }

    /// Whether a gateway would see the calls to the model that the user chose.
    pub fn is_served_by_gateway(&self, variables: &Variables) -> bool {
        // A model that is written `provider/model` can use only that provider's key.
        let named = match self.spec.provider {
            AgentProvider::ByModelName => self.model.split_once('/').map(|(provider, _)| provider),
            _ => None,
        };
        let has_key = MODEL_PROVIDERS
            .iter()
            .filter(|provider| named.is_none_or(|name| name == provider.name))
            .flat_map(|provider| provider.key_variables)
            .any(|key| self.uses_variable(key) && variables.get(key).is_some());
        has_key && self.can_use_gateway() && self.cloud.is_none()
    }
}

fn has_key_among(provider: &Provider, names: &[String]) -> bool {
    names
        .iter()
        .any(|name| provider.key_variables.contains(&name.as_str()))
}
