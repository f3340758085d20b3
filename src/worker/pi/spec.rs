//! What Pi is, and how it is started.

use std::process::Command;

use serde_json::{Map, Value};

use super::protocol;
use crate::{
    model::Capabilities,
    providers::{ANTHROPIC, MODEL_PROVIDERS},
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

const EXTENSION: &str = "base-urls.ts";

pub const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        steers: true,
        resumable: true,
        reports_cost: true,
        reports_tokens: true,
    },
    uses_variable: |name| is_model_variable(name) || name.starts_with("PI_"),
    cloud_switches: &[],
    provider: Provider::ByModelName,
    small_model: |_| None,
    files: &[(EXTENSION, include_str!("base-urls.ts"))],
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
        command.env("FOREMAN_BASE_URLS", Value::Object(urls).to_string());
        command.arg("--extension");
        command.arg(launch.files_dir.join(EXTENSION));
    }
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

/// By provider. Pi adds the version to Anthropic's alone.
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

fn role_args(role: &AgentRole) -> &'static [&'static str] {
    match role {
        AgentRole::Worker => &[],
        AgentRole::Verifier(_) => &["--tools", "read,grep,find,ls,bash", "--no-session"],
        AgentRole::Judge { .. } => &["--no-tools", "--no-session"],
    }
}
