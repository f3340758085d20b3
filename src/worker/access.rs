//! How an agent reaches its model, and which variables it needs for that.

use super::spec::{AgentSpec, Provider};
use crate::{
    model::KeyHolders,
    providers::{Cloud, MODEL_PROVIDERS, is_key_of_another_provider, names_a_credentials_file},
    secrets::{self, VariableSource},
    settings::{AgentChoice, Variables, credentials::is_foremans_alone},
};

/// An agent, with the model and the cloud that the user chose for it.
#[derive(Clone)]
pub(super) struct ModelAccess {
    spec: &'static AgentSpec,
    model: String,
    cloud: Option<Cloud>,
}

impl ModelAccess {
    pub fn new(spec: &'static AgentSpec, choice: &AgentChoice, variables: &Variables) -> Self {
        let model = choice.model.as_deref().unwrap_or_default().to_lowercase();
        let cloud = match spec.provider {
            Provider::ByModelName => Cloud::of_model(&model),
            _ => Cloud::switched_on(spec.cloud_switches, variables),
        };
        Self { spec, model, cloud }
    }

    pub fn uses_variable(&self, name: &str) -> bool {
        let is_another_providers_key = self.spec.provider == Provider::ByModelName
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

    /// The base URLs of the providers whose key the worker holds, and those that its cloud's variables give.
    pub fn direct_urls<'a>(&self, keys: &KeyHolders, variables: &'a Variables) -> Vec<&'a str> {
        let is_held = |name: &&str| keys.worker.iter().any(|held| held == name);
        let providers = MODEL_PROVIDERS.iter();
        let held = providers.filter(|provider| provider.key_variables.iter().any(is_held));
        let mut urls: Vec<_> = held.map(|provider| provider.base_url(variables)).collect();
        for (name, value) in variables.iter() {
            let is_a_url = name.ends_with("_BASE_URL") || name.contains("_ENDPOINT");
            let is_the_gateways = MODEL_PROVIDERS.iter().any(|provider| {
                let is_at_the_gateway = |key: &&str| keys.gateway.iter().any(|it| it == key);
                provider.url_variable == name
                    && provider.key_variables.iter().any(is_at_the_gateway)
            });
            if is_a_url && !is_the_gateways && self.uses_variable(name) && !value.is_empty() {
                urls.push(value);
            }
        }
        urls
    }

    /// Whether a built-in agent is set up for a cloud, or for a provider that Foreman has no address of.
    pub fn has_another_provider(&self, keys: &KeyHolders) -> bool {
        self.can_use_gateway() && (self.cloud.is_some() || !keys.worker.is_empty())
    }

    /// An agent of the user's own might ignore the gateway's address.
    pub fn can_use_gateway(&self) -> bool {
        self.spec.provider != Provider::Unknown
    }

    /// Whether a gateway would see the calls to the model that the user chose.
    pub fn is_served_by_gateway(&self, variables: &Variables) -> bool {
        let named = match self.spec.provider {
            Provider::ByModelName => self.model.split_once('/').map(|(provider, _)| provider),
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
