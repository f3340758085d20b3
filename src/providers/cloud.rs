//! The ways to a model that do not pass through the gateway, and the variables that each needs.

use crate::settings::Variables;

/// Providers that Pi and OpenCode know, whose key is `NAME_API_KEY`.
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

    /// For a model that is named as `provider/model`.
    pub fn of_model(model: &str) -> Option<Self> {
        match model.split_once('/')?.0 {
            "amazon-bedrock" => Some(Self::Aws),
            provider if provider.starts_with("google-vertex") => Some(Self::Google),
            provider if provider.starts_with("azure") => Some(Self::Azure),
            _ => None,
        }
    }

    pub fn uses_variable(self, name: &str) -> bool {
        let prefixes: &[&str] = match self {
            Self::Aws => &["AWS_"],
            Self::Google => &["GOOGLE_", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_"],
            Self::Azure => &["AZURE_"],
        };
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    }
}

/// Whether `name` is the key of a well-known provider, or of the one that `model` names.
pub fn is_key_of_another_provider(name: &str, model: &str) -> bool {
    let named = model.split_once('/').map(|(provider, _)| provider);
    let named = named.map(|provider| provider.to_uppercase().replace('-', "_"));
    name.strip_suffix("_API_KEY").is_some_and(|provider| {
        OTHER_PROVIDERS.contains(&provider) || named.as_deref() == Some(provider)
    })
}

pub fn names_a_credentials_file(name: &str) -> bool {
    name == "GOOGLE_APPLICATION_CREDENTIALS"
        || name.ends_with("_CREDENTIALS_FILE")
        || name.ends_with("_TOKEN_FILE")
}
