//! How OpenCode is started and configured.

use std::process::Command;

use serde_json::{Map, Value, json};

use super::project_config::ProjectConfig;
use crate::{
    model::Capabilities,
    providers::{ANTHROPIC, GEMINI, OPENROUTER},
    settings::credentials::{GEMINI_KEY, is_model_variable},
    worker::{
        acp,
        launch::Launch,
        outbox::Outbox,
        package::Package,
        protocol::Protocol,
        request::AgentRole,
        spec::{AgentSpec, Provider},
    },
};

const PACKAGE: Package = Package {
    program: "opencode",
    name: "opencode-ai",
    version: "1.19.5",
};
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const GEMINI_KEY_VARIABLE: &str = "GOOGLE_GENERATIVE_AI_API_KEY";
/// OpenCode's own service. It needs no key, so OpenCode falls back on it, and its free models may
/// train on what they are sent.
const FALLBACK_PROVIDER: &str = "opencode";
/// The model of a session that has no provider.
const NO_MODEL: &str = "unknown/unknown";

pub const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        // A second prompt steers the running turn.
        steers: true,
        resumable: true,
        // It reports usage only as a turn ends, which is too late to keep a budget.
        reports_cost: false,
        reports_tokens: false,
    },
    uses_variable: |name| {
        is_model_variable(name) || name.starts_with("OPENCODE_") || name == GEMINI_KEY_VARIABLE
    },
    cloud_switches: &[],
    provider: Provider::ByModelName,
    small_model: |_| None,
    files: &[],
    command,
    start,
};

fn command(launch: &Launch) -> Command {
    let Launch { exec, request, .. } = launch;
    let mut command = exec.command(PACKAGE.program, &request.dir);
    command.arg("acp");
    command.env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    command.env(CONFIG_VARIABLE, config(launch).to_string());
    if let Some(key) = exec.get(GEMINI_KEY_VARIABLE).or(exec.get(GEMINI_KEY)) {
        command.env(GEMINI_KEY_VARIABLE, key);
    }
    // Unlike Anthropic's own SDK, it wants the version in the base URL.
    if let Some(url) = launch.base_url(&ANTHROPIC) {
        command.env(ANTHROPIC.url_variable, [url, ANTHROPIC.version].concat());
    }
    if request.role == AgentRole::Worker {
        command.args(&launch.choice.args);
    } else {
        // The checkout's own configuration could load plugins that the worker wrote.
        command.env("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    }
    command
}

fn start(launch: &Launch, out: &mut Outbox) -> Box<dyn Protocol> {
    let chosen = config(launch)["model"].as_str().map(String::from);
    let project_config = ProjectConfig::read(&launch.request.dir, launch.exec);
    let on_open = move |offered: Option<&str>| {
        project_config.undo_added_schema();
        offered.map_or(Ok(()), |offered| check_model(chosen.as_deref(), offered))
    };
    acp::start_with_check(launch, out, Box::new(on_open))
}

/// OpenCode takes another model without a word if it cannot use the chosen one.
fn check_model(chosen: Option<&str>, offered: &str) -> Result<(), String> {
    const ADVICE: &str = "Set `model` as `provider/model`, and give that provider's key.";
    match chosen {
        // A variant of a model, such as its level of reasoning, follows a slash.
        Some(chosen) if offered == chosen || offered.starts_with(&format!("{chosen}/")) => Ok(()),
        Some(chosen) => Err(format!(
            "OpenCode cannot use the model `{chosen}`. {ADVICE}"
        )),
        None if offered == NO_MODEL || is_on_the_fallback(offered) => {
            Err(format!("OpenCode has no key for any model. {ADVICE}"))
        }
        None => Ok(()),
    }
}

fn is_on_the_fallback(model: &str) -> bool {
    model.split('/').next() == Some(FALLBACK_PROVIDER)
}

/// The user's configuration, with Foreman's entries on top.
fn config(launch: &Launch) -> Value {
    let mut config: Map<String, Value> = launch
        .exec
        .get(CONFIG_VARIABLE)
        .and_then(|config| serde_json::from_slice(config.as_encoded_bytes()).ok())
        .unwrap_or_default();
    config.insert("share".into(), "disabled".into());
    if let Some(model) = launch.model() {
        config.insert("model".into(), model.into());
    }
    if let Some(permission) = permission(launch) {
        config.insert("permission".into(), permission);
    }
    let model = config.get("model").and_then(Value::as_str);
    if !model.is_some_and(is_on_the_fallback)
        && let Value::Array(disabled) = config.entry("disabled_providers").or_insert(json!([]))
    {
        disabled.push(FALLBACK_PROVIDER.into());
    }
    // It has no variables for these two.
    for provider in [&GEMINI, &OPENROUTER] {
        if let Some(url) = launch.base_url(provider)
            && let Some(options) = object_at(&mut config, &["provider", provider.name, "options"])
        {
            let url = [url, provider.version].concat();
            options.entry("baseURL").or_insert(url.into());
        }
    }
    Value::Object(config)
}

/// Makes the objects on the way that are missing.
fn object_at<'a>(
    root: &'a mut Map<String, Value>,
    path: &[&str],
) -> Option<&'a mut Map<String, Value>> {
    path.iter().try_fold(root, |object, name| {
        object.entry(*name).or_insert(json!({})).as_object_mut()
    })
}

/// `None` leaves the user's own permissions in force.
fn permission(launch: &Launch) -> Option<Value> {
    match launch.request.role {
        AgentRole::Worker if launch.options.full_access => Some(json!("allow")),
        AgentRole::Worker => None,
        AgentRole::Verifier(_) => Some(json!({
            "*": "deny",
            "read": "allow",
            "grep": "allow",
            "glob": "allow",
            "list": "allow",
            "bash": "allow",
        })),
        AgentRole::Judge { .. } => Some(json!({"*": "deny"})),
    }
}
