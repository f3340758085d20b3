//! OpenCode, where a second prompt steers the running turn.

use std::process::Command;

use serde_json::{Map, Value, json};

use super::{AgentRole, Request, acp::Acp, adapter::Package};
use crate::{
    model::Capabilities,
    process::ExecEnv,
    settings::{Settings, credentials::is_model_variable},
};

const PACKAGE: Package = Package {
    program: "opencode",
    name: "opencode-ai",
    version: "1.19.5",
};
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

pub(super) const OPENCODE: Acp = Acp {
    package: Some(PACKAGE),
    // It reports usage only as a turn ends, which is too late to keep a budget.
    capabilities: Capabilities {
        steers: true,
        resumable: true,
        reports_cost: false,
        reports_tokens: false,
    },
    uses_variable: |name| is_model_variable(name) || name.starts_with("OPENCODE_"),
    command,
};

fn command(settings: &Settings, exec: &ExecEnv, request: &Request) -> Command {
    let mut command = exec.command(PACKAGE.program, &request.dir);
    command.arg("acp").env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    let users = exec
        .get(CONFIG)
        .and_then(|config| serde_json::from_slice(config.as_encoded_bytes()).ok());
    let mut config: Map<String, Value> = users.unwrap_or_default();
    config.insert("share".into(), "disabled".into());
    config.extend(
        request
            .model(settings)
            .map(|model| ("model".into(), model.into())),
    );
    let permission = match request.role {
        AgentRole::Worker => settings.full_access.then(|| json!("allow")),
        AgentRole::Verifier(_) => Some(
            json!({"*": "deny", "read": "allow", "grep": "allow", "glob": "allow", "list": "allow"}),
        ),
        AgentRole::Judge { .. } => Some(json!({"*": "deny"})),
    };
    config.extend(permission.map(|permission| ("permission".into(), permission)));
    if request.role == AgentRole::Worker {
        command.args(&settings.worker_args.0);
    } else {
        // The checkout's own configuration could load plugins that the worker wrote.
        command.env("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    }
    command.env(CONFIG, Value::Object(config).to_string());
    command
}
