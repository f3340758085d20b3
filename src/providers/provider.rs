//! Where each provider is, and which variables say how to call it.

use anyhow::{Context, Result};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::settings::{
    Variables,
    credentials::{
        ANTHROPIC_KEY, CLAUDE_TOKEN, GEMINI_KEY, OPENAI_KEY, OPENROUTER_KEY, TYPESAFE_KEY,
    },
};

/// A hosted model API.
#[derive(Debug, PartialEq)]
pub struct Provider {
    /// As Pi and OpenCode name it.
    pub name: &'static str,
    default_url: &'static str,
    /// What follows the base URL in every path. Some SDKs want it as part of the base URL.
    pub version: &'static str,
    pub url_variable: &'static str,
    /// Holds further headers, a `Name: value` on each line.
    pub headers_variable: Option<&'static str>,
    /// The usual one for an API key comes first.
    pub key_variables: &'static [&'static str],
}

pub static ANTHROPIC: Provider = Provider {
    name: "anthropic",
    default_url: "https://api.anthropic.com",
    version: "/v1",
    url_variable: "ANTHROPIC_BASE_URL",
    headers_variable: Some("ANTHROPIC_CUSTOM_HEADERS"),
    key_variables: &[
        ANTHROPIC_KEY,
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_OAUTH_TOKEN",
        CLAUDE_TOKEN,
    ],
};
pub static OPENAI: Provider = Provider {
    name: "openai",
    default_url: "https://api.openai.com/v1",
    version: "",
    url_variable: "OPENAI_BASE_URL",
    headers_variable: Some("OPENAI_CUSTOM_HEADERS"),
    key_variables: &[OPENAI_KEY, "CODEX_API_KEY"],
};
pub static GEMINI: Provider = Provider {
    name: "google",
    default_url: "https://generativelanguage.googleapis.com",
    version: "/v1beta",
    url_variable: "GOOGLE_GEMINI_BASE_URL",
    headers_variable: None,
    key_variables: &[GEMINI_KEY, "GOOGLE_GENERATIVE_AI_API_KEY"],
};
pub static OPENROUTER: Provider = Provider {
    name: "openrouter",
    default_url: "https://openrouter.ai/api/v1",
    version: "",
    url_variable: "OPENROUTER_BASE_URL",
    headers_variable: None,
    key_variables: &[OPENROUTER_KEY],
};
pub static TYPESAFE: Provider = Provider {
    name: "typesafe",
    default_url: "https://api.typesafe.ai",
    version: "",
    url_variable: "TYPESAFE_BASE_URL",
    headers_variable: None,
    key_variables: &[TYPESAFE_KEY],
};

/// Those that an agent can use. TypeSafe serves only judges.
pub static MODEL_PROVIDERS: [&Provider; 4] = [&ANTHROPIC, &OPENAI, &GEMINI, &OPENROUTER];

impl Provider {
    pub fn key_variable(&self) -> &'static str {
        self.key_variables[0]
    }

    /// The user's own, or else the provider's. It has no version and no final slash.
    pub fn base_url<'a>(&self, variables: &'a Variables) -> &'a str {
        let url = variables.get(self.url_variable);
        self.without_version(url.unwrap_or(self.default_url))
    }

    pub fn without_version<'a>(&self, url: &'a str) -> &'a str {
        let url = url.trim().trim_end_matches('/');
        url.strip_suffix(self.version).unwrap_or(url)
    }

    /// The headers that the user wants on every call.
    pub fn custom_headers(&self, variables: &Variables) -> Result<HeaderMap> {
        let Some(variable) = self.headers_variable else {
            return Ok(HeaderMap::new());
        };
        let lines = variables.get(variable).unwrap_or_default().lines();
        let headers = lines.filter(|line| !line.trim().is_empty()).map(header);
        // The line is not quoted, since it may hold a key.
        headers.collect::<Option<_>>().with_context(|| {
            format!("{variable} has a line that is no header: write each as `Name: value`")
        })
    }
}

fn header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some((name.trim().parse().ok()?, value))
}
