//! Gemini CLI, over ACP.

use std::process::Command;

use super::{
    acp,
    launch::Launch,
    package::Package,
    request::AgentRole,
    spec::{AgentSpec, Provider},
};
use crate::{model::Capabilities, providers::Cloud, settings::credentials::GEMINI_KEY};

const PACKAGE: Package = Package {
    program: "gemini",
    name: "@google/gemini-cli",
    version: "0.72.0",
};

pub(super) const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        // A second prompt would cancel the running turn.
        steers: false,
        resumable: true,
        reports_cost: false,
        reports_tokens: true,
    },
    uses_variable: |name| name.starts_with("GEMINI_") || name.starts_with("GOOGLE_GEMINI_"),
    cloud_switches: &[("GOOGLE_GENAI_USE_VERTEXAI", Cloud::Google)],
    provider: Provider::Google,
    small_model: |variables| variables.get(GEMINI_KEY).map(|_| "flash"),
    files: &[],
    command,
    start: acp::start,
};

fn command(launch: &Launch) -> Command {
    let Launch { exec, request, .. } = launch;
    let mut command = exec.command(PACKAGE.program, &request.dir);
    command.arg("--acp");
    if let Some(model) = launch.model() {
        command.args(["--model", model]);
    }
    if request.role == AgentRole::Worker {
        let mode = if launch.options.full_access {
            "yolo"
        } else {
            "auto_edit"
        };
        command.args(["--approval-mode", mode]);
        command.args(&launch.choice.args);
        // Only for the worker: a trusted workspace's settings could run hooks that it wrote.
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    } else {
        command.args(["--approval-mode", "default"]);
    }
    command
}
