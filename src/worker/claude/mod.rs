//! The adapter for Claude Code: what it can do, and the command line for each role.
//!
//! It runs in print mode with `stream-json` in both directions, so that it can be sent a message in
//! mid-turn, between a prompt and its reply. That is called steering. The worker does the job, the
//! verifier reviews it in a copy, and a judge answers questions with no tools. What is said here of
//! the options was seen in Claude Code 2.1.358.

mod messages;
mod protocol;

use std::process::Command;

use super::{
    interface::AgentRole,
    spec::{AgentProvider, AgentSpec, Launch, Package},
};
use crate::{
    model::Capabilities,
    providers::{Cloud, CloudSwitch},
};

const PACKAGE: Package = Package {
    program: "claude",
    name: "@anthropic-ai/claude-code",
    version: "2.1.358",
};

pub(super) const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        steers: true,
        resumable: true,
        reports_cost: true,
        reports_tokens: true,
    },
    uses_variable: |name| name.starts_with("ANTHROPIC_") || name.starts_with("CLAUDE_CODE_"),
    cloud_switches: &[
        CloudSwitch {
            variable: "CLAUDE_CODE_USE_BEDROCK",
            cloud: Cloud::Aws,
        },
        CloudSwitch {
            variable: "CLAUDE_CODE_USE_VERTEX",
            cloud: Cloud::Google,
        },
        CloudSwitch {
            variable: "CLAUDE_CODE_USE_FOUNDRY",
            cloud: Cloud::Azure,
        },
    ],
    provider: AgentProvider::Anthropic,
    small_model: |_| Some("haiku"),
    files: &[],
    command,
    start: protocol::start,
};

/// The options for JSON lines on stdin and stdout. The last echoes each message as the model is
/// given it, which shows that one sent in mid-turn has arrived.
const STREAM_ARGS: &[&str] = &[
    "-p",
    "--verbose",
    "--output-format",
    "stream-json",
    "--input-format",
    "stream-json",
    "--replay-user-messages",
];

/// The options for a verifier or a judge.
///
/// Without `--setting-sources user`, the hooks in the checkout's `.claude/settings.json` would run,
/// and the worker may have written those. `dontAsk` denies whatever would need permission.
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
    // Without this it also calls `api.anthropic.com`, whatever the base URL is.
    command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    if let Some(dir) = &request.prompt_dir {
        command.arg("--add-dir").arg(dir);
    }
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
            // The answer then comes in the result's `structured_output`.
            command.args(["--json-schema", &schema.to_string()]);
        }
        AgentRole::Judge { .. } => {
            command.args(CONFINED_ARGS);
            command.args(["--tools", "", "--no-session-persistence"]);
            // It would retry for three minutes, and the judge's caller retries by itself.
            command.env("CLAUDE_CODE_MAX_RETRIES", "0");
        }
    }
    command.args(launch.inherited_args(&["--settings"]));
    command.args(&launch.choice.args);
    command
}

/// The options that say what the worker may do without asking.
fn worker_permissions(launch: &Launch) -> &'static [&'static str] {
    if !launch.options.full_access {
        &["--permission-mode", "acceptEdits"]
    } else if launch.exec.is_root() {
        // It refuses `bypassPermissions` to root, so the tools that would ask are allowed by name.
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
