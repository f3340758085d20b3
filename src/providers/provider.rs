//! Where each model provider is, and which environment variables say how to call it.
//!
//! A [`Provider`] is one whose API Foreman knows: its judges, which ask a model yes/no questions
//! about a run, can call it, or its gateway, the proxy that keeps the keys from an agent, can stand
//! in for it. An agent may also reach a model through a [`Cloud`] or some other provider. Of those,
//! Foreman knows only which variables the agent needs. Pi and OpenCode are agents that work with
//! many providers.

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
    /// The provider's name in Pi and OpenCode, as in the model `anthropic/…`.
    pub name: &'static str,
    default_url: &'static str,
    /// What follows the base URL in every path, such as `/v1`. It is empty if the provider's usual
    /// base URL includes it.
    pub version: &'static str,
    /// The variable in which the user may give another base URL.
    pub url_variable: &'static str,
    /// The variable that holds further headers, a `Name: value` on each line.
    pub headers_variable: Option<&'static str>,
    /// The variables that may hold a key or a token. The usual one for an API key comes first.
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

/// The providers that an agent can use. TypeSafe serves only judges.
pub static MODEL_PROVIDERS: [&Provider; 4] = [&ANTHROPIC, &OPENAI, &GEMINI, &OPENROUTER];

impl Provider {
    /// The usual variable for this provider's API key.
    pub fn key_variable(&self) -> &'static str {
        self.key_variables[0]
    }

    /// Whether `name` is the variable for one of this provider's keys, its base URL or its headers.
    pub fn has_variable(&self, name: &str) -> bool {
        self.key_variables.contains(&name)
            || name == self.url_variable
            || Some(name) == self.headers_variable
    }

    /// The user's own base URL, or else the provider's, without [`Self::version`] or a final slash.
    pub fn base_url<'a>(&self, variables: &'a Variables) -> &'a str {
        let url = variables.get(self.url_variable);
        self.without_version(url.unwrap_or(self.default_url))
    }

    /// `url` without a final slash or [`Self::version`].
    ///
    /// Users write it both ways, since OpenCode 1.19.5 needs the `/v1` in `ANTHROPIC_BASE_URL` and
    /// Claude Code 2.1.358 must not have it.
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

/// Reads `Name: value`. The value is marked as sensitive, so that no debug output shows it.
fn header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some((name.trim().parse().ok()?, value))
}

/// Further providers that Pi and OpenCode know, whose key is `NAME_API_KEY`.
const OTHER_PROVIDERS: [&str; 7] = [
    "CEREBRAS",
    "DEEPSEEK",
    "FIREWORKS",
    "GROQ",
    "MISTRAL",
    "TOGETHER",
    "XAI",
];

/// A cloud that serves models under its own sign-in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cloud {
    Aws,
    Google,
    Azure,
}

/// A variable that sends an agent's model calls to a cloud, when it is turned on.
pub struct CloudSwitch {
    pub variable: &'static str,
    pub cloud: Cloud,
}

impl Cloud {
    /// The cloud of the first of these variables that is turned on.
    pub fn switched_on(switches: &[CloudSwitch], variables: &Variables) -> Option<Self> {
        for switch in switches {
            let value = variables
                .get(switch.variable)
                .unwrap_or_default()
                .to_lowercase();
            if matches!(value.as_str(), "1" | "true" | "yes" | "on") {
                return Some(switch.cloud);
            }
        }
        None
    }

    /// The cloud that serves a model which is named as `provider/model`, the way of Pi and
    /// OpenCode.
    pub fn of_model(model: &str) -> Option<Self> {
        match model.split_once('/')?.0 {
            "amazon-bedrock" => Some(Self::Aws),
            provider if provider.starts_with("google-vertex") => Some(Self::Google),
            provider if provider.starts_with("azure") => Some(Self::Azure),
            _ => None,
        }
    }

    /// Whether the variable `name` is part of this cloud's sign-in or settings.
    pub fn uses_variable(self, name: &str) -> bool {
        let prefixes: &[&str] = match self {
            Self::Aws => &["AWS_"],
            Self::Google => &["GOOGLE_", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_"],
            Self::Azure => &["AZURE_"],
        };
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    }
}

/// Whether `name` is the variable for the key of one of [`OTHER_PROVIDERS`], or of the provider
/// that `model` names as `provider/model`.
pub fn is_key_of_another_provider(name: &str, model: &str) -> bool {
    let named = model.split_once('/').map(|(provider, _)| provider);
    let named = named.map(|provider| provider.to_uppercase().replace('-', "_"));
    name.strip_suffix("_API_KEY").is_some_and(|provider| {
        OTHER_PROVIDERS.contains(&provider) || named.as_deref() == Some(provider)
    })
}

/// Whether the variable `name` holds the path of a credential, and so leads to one without being a
/// secret itself.
pub fn names_a_credentials_file(name: &str) -> bool {
    name == "GOOGLE_APPLICATION_CREDENTIALS"
        || name.ends_with("_CREDENTIALS_FILE")
        || name.ends_with("_TOKEN_FILE")
}
