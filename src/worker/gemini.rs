//! Gemini CLI. A second prompt would cancel the running turn, so it cannot be steered.

use std::process::Command;

use super::{AgentRole, Request, acp::Acp, adapter::Package};
use crate::{model::Capabilities, process::ExecEnv, settings::Settings};

const PACKAGE: Package = Package {
    program: "gemini",
    name: "@google/gemini-cli",
    version: "0.72.0",
};

pub(super) const GEMINI: Acp = Acp {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        steers: false,
        resumable: true,
        reports_cost: false,
        reports_tokens: true,
    },
    uses_variable: |name| name.starts_with("GEMINI_") || name.starts_with("GOOGLE_GEMINI_"),
    command,
};

fn command(settings: &Settings, exec: &ExecEnv, request: &Request) -> Command {
    let mut command = exec.command(PACKAGE.program, &request.dir);
    command.arg("--acp");
    if let Some(model) = request.model(settings) {
        command.args(["--model", model]);
    }
    // A trusted workspace's settings could run hooks that the worker wrote.
    if request.role == AgentRole::Worker {
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        command
            .args([
                "--approval-mode",
                if settings.full_access {
                    "yolo"
                } else {
                    "auto_edit"
                },
            ])
            .args(&settings.worker_args.0);
    } else {
        command.args(["--approval-mode", "default"]);
    }
    command
}
