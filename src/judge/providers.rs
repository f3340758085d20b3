//! Where each model provider is, and which variables hold its key.

use anyhow::{Context, Result, ensure};

use super::http::Endpoint;
use crate::settings::{
    Settings, Variables,
    credentials::{ANTHROPIC_KEY, JUDGE_KEY, OPENAI_KEY, OPENROUTER_KEY, TYPESAFE_KEY},
};

/// A hosted model API.
pub(super) struct Provider {
    url: &'static str,
    /// As the provider's own SDK names it.
    url_variable: &'static str,
    key_variable: &'static str,
    small_model: &'static str,
}

pub(super) const TYPESAFE: Provider = Provider {
    url: "https://api.typesafe.ai",
    url_variable: "TYPESAFE_BASE_URL",
    key_variable: TYPESAFE_KEY,
    small_model: "jev-latest",
};
pub(super) const ANTHROPIC: Provider = Provider {
    url: "https://api.anthropic.com",
    url_variable: "ANTHROPIC_BASE_URL",
    key_variable: ANTHROPIC_KEY,
    small_model: "claude-haiku-5-5",
};
pub(super) const OPENAI: Provider = Provider {
    url: "https://api.openai.com/v1",
    url_variable: "OPENAI_BASE_URL",
    key_variable: OPENAI_KEY,
    small_model: "gpt-6-luna",
};

impl Provider {
    /// From the provider's own variables alone.
    pub fn usual_endpoint(&self, variables: &Variables) -> Result<Endpoint> {
        let key = variables.get(self.key_variable);
        let key = key.with_context(|| format!("there is no key: set {}", self.key_variable))?;
        let url = variables.get(self.url_variable).unwrap_or(self.url);
        Endpoint::new(url, Some(key), self.small_model)
    }

    /// With the judge's own URL, key and model, where they are set.
    pub fn judge_endpoint(&self, settings: &Settings, variables: &Variables) -> Result<Endpoint> {
        let custom_url = settings
            .judge_url
            .as_deref()
            .or(variables.get(self.url_variable));
        let is_openrouter = custom_url.and_then(host_of).as_deref() == Some("openrouter.ai");
        let key_variable = if is_openrouter {
            OPENROUTER_KEY
        } else {
            self.key_variable
        };
        let key = variables.get(JUDGE_KEY).or(variables.get(key_variable));
        // A server of the user's own may need no key.
        let may_lack_a_key = custom_url.is_some() && !is_openrouter;
        ensure!(
            key.is_some() || may_lack_a_key,
            "the judge has no key: set {key_variable} or {JUDGE_KEY} (in the action, `judge-api-key`)"
        );
        let model = settings.judge_model.as_deref().unwrap_or(self.small_model);
        Endpoint::new(custom_url.unwrap_or(self.url), key, model)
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
