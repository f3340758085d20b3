//! What Pi is, and how it is started.

use std::process::Command;

use super::protocol;
use crate::{
    model::Capabilities,
    settings::credentials::is_model_variable,
    worker::{
        launch::Launch,
        package::Package,
        request::AgentRole,
        spec::{AgentSpec, Provider},
    },
};

const PACKAGE: Package = Package {
    program: "pi",
    name: "@earendil-works/pi-coding-agent",
    version: "1.11.0",
};

pub const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        steers: true,
        resumable: true,
        reports_cost: true,
        reports_tokens: true,
    },
    uses_variable: |name| is_model_variable(name) || name.starts_with("PI_"),
    provider: Provider::ByModelName,
    small_model: |_| None,
    command,
    start: protocol::start,
};

fn command(launch: &Launch) -> Command {
    let request = launch.request;
    let mut command = launch.exec.command(PACKAGE.program, &request.dir);
    command.env("PI_TELEMETRY", "0");
    command.env("PI_SKIP_VERSION_CHECK", "1");
    command.args(["--mode", "rpc"]);
    if let Some(model) = launch.model() {
        command.args(["--model", model]);
    }
    if let Some(id) = &request.conversation {
        command.args(["--session", id.as_str()]);
    }
    command.args(role_args(&request.role));
    command.args(launch.user_args(&["--provider", "--model"]));
    command
}

fn role_args(role: &AgentRole) -> &'static [&'static str] {
    match role {
        AgentRole::Worker => &[],
        AgentRole::Verifier(_) => &["--tools", "read,grep,find,ls,bash", "--no-session"],
        AgentRole::Judge { .. } => &["--no-tools", "--no-session"],
    }
}
