//! What Claude Code is, and how it is started.

use std::process::Command;

use super::protocol;
use crate::{
    model::Capabilities,
    providers::Cloud,
    worker::{
        launch::Launch,
        package::Package,
        request::AgentRole,
        spec::{AgentSpec, Provider},
    },
};

const PACKAGE: Package = Package {
    program: "claude",
    name: "@anthropic-ai/claude-code",
    version: "2.1.358",
};

pub const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        steers: true,
        resumable: true,
        reports_cost: true,
        reports_tokens: true,
    },
    uses_variable: |name| name.starts_with("ANTHROPIC_") || name.starts_with("CLAUDE_CODE_"),
    cloud_switches: &[
        ("CLAUDE_CODE_USE_BEDROCK", Cloud::Aws),
        ("CLAUDE_CODE_USE_VERTEX", Cloud::Google),
        ("CLAUDE_CODE_USE_FOUNDRY", Cloud::Azure),
    ],
    provider: Provider::Anthropic,
    small_model: |_| Some("haiku"),
    files: &[],
    command,
    start: protocol::start,
};

const STREAM_ARGS: &[&str] = &[
    "-p",
    "--verbose",
    "--output-format",
    "stream-json",
    "--input-format",
    "stream-json",
    "--replay-user-messages",
];

/// For a verifier or a judge. The checkout's own settings could run hooks that the worker wrote.
const CONFINED_ARGS: &[&str] = &[
    "--permission-mode",
    "dontAsk",
    "--setting-sources",
    "user",
    "--strict-mcp-config",
];

/// The least that is passed as a budget, so that the value is always positive.
const MIN_BUDGET_USD: f64 = 0.0001;

fn command(launch: &Launch) -> Command {
    let request = launch.request;
    let mut command = launch.exec.command(PACKAGE.program, &request.dir);
    command.env("DISABLE_AUTOUPDATER", "1");
    command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    command.args(STREAM_ARGS);
    if let Some(model) = launch.model() {
        command.args(["--model", model]);
    }
    if let Some(id) = &request.conversation {
        command.args(["--resume", id.as_str()]);
    }
    // It reports cost only at the end of a turn, so inside one it has to keep the limit itself.
    if let Some(left) = request.usd_left {
        command.args(["--max-budget-usd", &left.max(MIN_BUDGET_USD).to_string()]);
    }
    match &request.role {
        AgentRole::Worker => {
            command.args(worker_permissions(launch));
        }
        AgentRole::Verifier(schema) => {
            command.args(CONFINED_ARGS);
            command.args(["--tools", "Read,Grep,Glob,Bash", "--allowedTools", "Bash"]);
            command.args(["--json-schema", &schema.to_string()]);
        }
        AgentRole::Judge { .. } => {
            command.args(CONFINED_ARGS);
            command.args(["--tools", "", "--no-session-persistence"]);
            command.env("CLAUDE_CODE_MAX_RETRIES", "0");
        }
    }
    command.args(launch.user_args(&["--settings"]));
    command
}

fn worker_permissions(launch: &Launch) -> &'static [&'static str] {
    if !launch.options.full_access {
        &["--permission-mode", "acceptEdits"]
    } else if launch.exec.is_root() {
        // It refuses `bypassPermissions` to root.
        &[
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Bash,WebFetch,WebSearch",
        ]
    } else {
        &["--permission-mode", "bypassPermissions"]
    }
}
