//! The endpoint and the default model of each provider that can judge.

use anyhow::{Context, Result, ensure};

use super::http::Endpoint;
use crate::{
    providers::{self, Provider},
    settings::{
        Settings, Variables,
        credentials::{JUDGE_KEY, OPENROUTER_KEY},
    },
};

/// A provider, with the model that judges unless the user names another.
pub(super) struct JudgeProvider {
    provider: &'static Provider,
    pub small_model: &'static str,
    /// Names the small model on a server that has other names for them.
    small_model_variable: Option<&'static str>,
}

pub(super) static TYPESAFE: JudgeProvider = JudgeProvider {
    provider: &providers::TYPESAFE,
    small_model: "jev-latest",
    small_model_variable: None,
};
pub(super) static ANTHROPIC: JudgeProvider = JudgeProvider {
    provider: &providers::ANTHROPIC,
    small_model: "claude-haiku-5-5",
    small_model_variable: Some("ANTHROPIC_DEFAULT_HAIKU_MODEL"),
};
pub(super) static OPENAI: JudgeProvider = JudgeProvider {
    provider: &providers::OPENAI,
    small_model: "gpt-6-luna",
    small_model_variable: None,
};

impl JudgeProvider {
    /// From the provider's own variables alone.
    pub fn usual_endpoint(&self, variables: &Variables) -> Result<Endpoint> {
        let variable = self.provider.key_variable();
        let key = variables.get(variable);
        let key = key.with_context(|| format!("there is no key: set {variable}"))?;
        self.endpoint_of_the_variables(variables, Some(key), None)
    }

    /// With the judge's own URL, key and model, where they are set.
    pub fn judge_endpoint(&self, settings: &Settings, variables: &Variables) -> Result<Endpoint> {
        let own_url = settings.judge_url.as_deref();
        let custom_url = own_url.or(variables.get(self.provider.url_variable));
        let is_openrouter = custom_url.and_then(host_of).as_deref() == Some("openrouter.ai");
        let key_variable = if is_openrouter {
            OPENROUTER_KEY
        } else {
            self.provider.key_variable()
        };
        let key = variables.get(JUDGE_KEY).or(variables.get(key_variable));
        // A server of the user's own may need no key.
        let may_lack_a_key = custom_url.is_some() && !is_openrouter;
        ensure!(
            key.is_some() || may_lack_a_key,
            "the judge has no key: set {key_variable} or {JUDGE_KEY} (in the action, `judge-api-key`)"
        );
        let model = settings.judge_model.as_deref();
        let Some(url) = own_url else {
            return self.endpoint_of_the_variables(variables, key, model);
        };
        // The custom headers are for the worker's server, and may hold its key.
        Endpoint::new(url, key, model.unwrap_or(self.small_model))
    }

    fn endpoint_of_the_variables(
        &self,
        variables: &Variables,
        key: Option<&str>,
        model: Option<&str>,
    ) -> Result<Endpoint> {
        let small = self.small_model_variable.and_then(|it| variables.get(it));
        let model = model.or(small).unwrap_or(self.small_model);
        let mut endpoint = Endpoint::new(self.provider.base_url(variables), key, model)?;
        endpoint.headers = self.provider.custom_headers(variables)?;
        Ok(endpoint)
    }
}

pub(super) fn is_on_this_machine(url: &str) -> bool {
    matches!(
        host_of(url).as_deref(),
        Some("localhost" | "127.0.0.1" | "[::1]")
    )
}

fn host_of(url: &str) -> Option<String> {
    Some(url::Url::parse(url).ok()?.host_str()?.to_owned())
}
