//! The adapter for Gemini CLI: what it can do, and the command line for each role.
//!
//! It speaks the Agent Client Protocol, so the shared client in `acp` handles its messages. The
//! worker does the job, the verifier reviews it in a copy, and a judge answers questions with no
//! tools. What is said here of its behaviour was seen in Gemini CLI 0.72.0.

use std::process::Command;

use super::{
    acp,
    interface::AgentRole,
    spec::{AgentProvider, AgentSpec, Launch, Package},
};
use crate::{
    model::Capabilities,
    providers::{Cloud, CloudSwitch},
    settings::credentials::GEMINI_KEY,
};

const PACKAGE: Package = Package {
    program: "gemini",
    name: "@google/gemini-cli",
    version: "0.72.0",
};

pub(super) const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        // It cannot be corrected while it works, since a second prompt would cancel the first.
        steers: false,
        resumable: true,
        reports_cost: false,
        reports_tokens: true,
    },
    uses_variable: |name| name.starts_with("GEMINI_") || name.starts_with("GOOGLE_GEMINI_"),
    cloud_switches: &[CloudSwitch {
        variable: "GOOGLE_GENAI_USE_VERTEXAI",
        cloud: Cloud::Google,
    }],
    provider: AgentProvider::Google,
    // The cheap model for a judge is named only if there is an API key.
    small_model: |variables| variables.get(GEMINI_KEY).map(|_| "flash"),
    files: &[],
    command,
    start: acp::start,
};

fn command(launch: &Launch) -> Command {
    let Launch { exec, request, .. } = launch;
    let mut command = exec.command(PACKAGE.program, &request.dir);
    command.arg("--acp");
    // With this variable, it keeps nearly all others from the commands that it runs
    // (`sanitizeEnvironment` in its source), among them those of the proxy and the toolchains.
    command.env_remove("GITHUB_SHA");
    if let Some(model) = launch.model() {
        command.args(["--model", model]);
    }
    if let Some(dir) = &request.prompt_dir {
        command.arg("--include-directories").arg(dir);
    }
    if request.role == AgentRole::Worker {
        let mode = if launch.options.full_access {
            "yolo"
        } else {
            "auto_edit"
        };
        command.args(["--approval-mode", mode]);
        // Only the worker trusts the directory, because a trusted one's settings could run hooks
        // that the worker wrote.
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    } else {
        // In this mode it asks before it edits or runs anything, and Foreman allows or refuses that
        // by the agent's role.
        command.args(["--approval-mode", "default"]);
    }
    command.args(&launch.choice.args);
    command
}
