//! OpenCode, over ACP.

use std::process::Command;

use serde_json::{Map, Value, json};

use super::{
    acp,
    launch::Launch,
    package::Package,
    request::AgentRole,
    spec::{AgentSpec, Provider},
};
use crate::{model::Capabilities, settings::credentials::is_model_variable};

const PACKAGE: Package = Package {
    program: "opencode",
    name: "opencode-ai",
    version: "1.19.5",
};
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

pub(super) const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        // A second prompt steers the running turn.
        steers: true,
        resumable: true,
        // It reports usage only as a turn ends, which is too late to keep a budget.
        reports_cost: false,
        reports_tokens: false,
    },
    uses_variable: |name| is_model_variable(name) || name.starts_with("OPENCODE_"),
    provider: Provider::ByModelName,
    small_model: |_| None,
    command,
    start: acp::start,
};

fn command(launch: &Launch) -> Command {
    let Launch {
        settings,
        exec,
        request,
    } = launch;
    let mut command = exec.command(PACKAGE.program, &request.dir);
    command.arg("acp");
    command.env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    command.env(CONFIG_VARIABLE, config(launch).to_string());
    if request.role == AgentRole::Worker {
        command.args(&settings.worker_args.0);
    } else {
        // The checkout's own configuration could load plugins that the worker wrote.
        command.env("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    }
    command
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
    Value::Object(config)
}

/// `None` leaves the user's own permissions in force.
fn permission(launch: &Launch) -> Option<Value> {
    match launch.request.role {
        AgentRole::Worker if launch.settings.full_access => Some(json!("allow")),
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
