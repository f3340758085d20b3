//! The adapter for the coding agent Pi: what it can do, and the command line for each role.
//!
//! It runs in its RPC mode, in which it can be steered, that is, sent a message between a prompt
//! and its reply. Pi ignores `ANTHROPIC_BASE_URL` and the like, so a small extension,
//! `base-urls.ts`, points it at the user's own server or at the gateway, Foreman's proxy that holds
//! the model keys. What is said here of its behaviour was seen in Pi 1.11.0.
//!
//! The worker does the job, the verifier reviews the work, and the judge answers yes/no questions
//! about the run.

mod messages;
mod protocol;

use std::process::Command;

use serde_json::{Map, Value};

use super::{
    interface::AgentRole,
    spec::{AgentFile, AgentProvider, AgentSpec, Launch, Package},
};
use crate::{
    model::Capabilities,
    providers::{ANTHROPIC, MODEL_PROVIDERS},
    settings::credentials::is_model_variable,
};

const PACKAGE: Package = Package {
    program: "pi",
    name: "@earendil-works/pi-coding-agent",
    version: "1.11.0",
};

const EXTENSION: &str = "base-urls.ts";

pub(super) const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        steers: true,
        resumable: true,
        reports_cost: true,
        reports_tokens: true,
    },
    uses_variable: |name| is_model_variable(name) || name.starts_with("PI_"),
    cloud_switches: &[],
    provider: AgentProvider::ByModelName,
    small_model: |_| None,
    files: &[AgentFile {
        name: EXTENSION,
        content: include_str!("base-urls.ts"),
    }],
    command,
    start: protocol::start,
};

fn command(launch: &Launch) -> Command {
    let request = launch.request;
    let mut command = launch.exec.command(PACKAGE.program, &request.dir);
    command.env("PI_TELEMETRY", "0");
    command.env("PI_SKIP_VERSION_CHECK", "1");
    command.args(["--mode", "rpc"]);
    let urls = base_urls(launch);
    if !urls.is_empty() {
        // The extension reads this variable.
        command.env("FOREMAN_BASE_URLS", Value::Object(urls).to_string());
        command.arg("--extension");
        command.arg(launch.files_dir.join(EXTENSION));
    }
    // The last `--model` counts, so the worker's comes before the one that is chosen for this role.
    command.args(launch.inherited_args(&["--provider", "--model"]));
    if let Some(model) = launch.model() {
        command.args(["--model", model]);
    }
    if let Some(id) = &request.conversation {
        command.args(["--session", id.as_str()]);
    }
    command.args(role_args(&request.role));
    command.args(&launch.choice.args);
    command
}

/// The base URLs for the extension to set, by Pi's name for each provider.
///
/// Pi adds the API's version to Anthropic's by itself, and wants it included in the others.
fn base_urls(launch: &Launch) -> Map<String, Value> {
    let mut urls = Map::new();
    for provider in MODEL_PROVIDERS {
        if let Some(url) = launch.base_url(provider) {
            let version = if *provider == ANTHROPIC {
                ""
            } else {
                provider.version
            };
            urls.insert(provider.name.into(), format!("{url}{version}").into());
        }
    }
    urls
}

/// The options that limit a role's tools. Pi asks for no permissions, so there is no other limit.
/// Only the worker's conversation is saved, since no other is resumed.
fn role_args(role: &AgentRole) -> &'static [&'static str] {
    match role {
        AgentRole::Worker => &[],
        AgentRole::Verifier(_) => &["--tools", "read,grep,find,ls,bash", "--no-session"],
        AgentRole::Judge { .. } => &["--no-tools", "--no-session"],
    }
}
