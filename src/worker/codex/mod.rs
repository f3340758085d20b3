//! The adapter for Codex: what it can do, and how a turn of it is set up.
//!
//! It runs as `codex app-server`, because `codex exec` cannot be steered, that is, sent a message
//! between a prompt and its reply. The server is set up mostly by the parameters that open a
//! thread, which is Codex's word for a conversation. What is said here of its behaviour was seen in
//! Codex 0.177.4.
//!
//! The worker does the job, the verifier reviews the work, and the judge answers yes/no questions
//! about the run.

mod messages;
mod protocol;

use std::process::Command;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    interface::AgentRole,
    spec::{AgentProvider, AgentSpec, Launch, Package},
};
use crate::{
    model::{Capabilities, ConversationId},
    process::ExecEnv,
    settings::credentials::OPENAI_KEY,
};

const PACKAGE: Package = Package {
    program: "codex",
    name: "@openai/codex",
    version: "0.177.4",
};

pub(super) const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        steers: true,
        resumable: true,
        reports_cost: false,
        reports_tokens: true,
    },
    uses_variable: |name| name.starts_with("OPENAI_") || name.starts_with("CODEX_"),
    cloud_switches: &[],
    provider: AgentProvider::OpenAi,
    small_model: |_| Some("gpt-6-luna"),
    files: &[],
    command,
    start: protocol::start,
};

/// Starts the server. The model and the sandbox are not options here, but part of [`ThreadParams`].
fn command(launch: &Launch) -> Command {
    let mut command = launch.exec.command(PACKAGE.program, &launch.request.dir);
    command.arg("app-server");
    // A login shell reads /etc/profile, which resets `PATH` on Debian.
    command.args(["-c", "allow_login_shell=false"]);
    // Its plugins and analytics call `github.com` and `chatgpt.com`. An agent that Foreman confines
    // may be limited to listed hosts, and the run's report would then fill with refused ones.
    if launch.exec.confinement.is_some() {
        command.args([
            "-c",
            "features.plugins=false",
            "-c",
            "analytics.enabled=false",
        ]);
    }
    command.args(launch.inherited_args(&["-c", "--config"]));
    command.args(&launch.choice.args);
    command
}

/// The parameters of `thread/start` and `thread/resume`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ThreadParams {
    cwd: String,
    approval_policy: &'static str,
    sandbox: &'static str,
    model: Option<String>,
    /// The thread to resume. `None` starts a new one.
    #[serde(skip_serializing_if = "Option::is_none")]
    thread_id: Option<ConversationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_provider: Option<&'static str>,
    /// Entries that override Codex's `config.toml` for this thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<Value>,
}

impl ThreadParams {
    fn new(launch: &Launch) -> Self {
        let request = launch.request;
        let sandbox = match request.role {
            AgentRole::Judge { .. } => "read-only",
            // The sandboxed modes need user namespaces, which the GitHub Action's container denies.
            _ if launch.options.full_access => "danger-full-access",
            AgentRole::Worker | AgentRole::Verifier(_) => "workspace-write",
        };
        Self {
            cwd: request.dir.to_string_lossy().into(),
            // Nobody is there to approve anything.
            approval_policy: "never",
            sandbox,
            model: launch.model().map(String::from),
            thread_id: request.conversation.clone(),
            model_provider: None,
            config: None,
        }
    }

    /// Makes the thread call its model through `provider`, an entry for Codex's `model_providers`.
    fn use_provider(&mut self, provider: &Value) {
        self.model_provider = Some("foreman");
        self.config = Some(json!({"model_providers.foreman": provider}));
    }

    /// The method that these parameters are for.
    fn method(&self) -> &'static str {
        match self.thread_id {
            Some(_) => "thread/resume",
            None => "thread/start",
        }
    }
}

/// A provider's entry that makes Codex use the key and the base URL in `exec`. `None` if there is
/// no key.
///
/// The app-server reads no key from the environment, except through a provider that names its
/// variable.
fn provider_for_key(exec: &ExecEnv) -> Option<Value> {
    let key = ["CODEX_API_KEY", OPENAI_KEY]
        .into_iter()
        .find(|name| exec.get(name).is_some())?;
    let url = match exec.get("OPENAI_BASE_URL") {
        Some(url) => url.to_string_lossy(),
        None => "https://api.openai.com/v1".into(),
    };
    Some(json!({"name": "OpenAI", "base_url": url, "env_key": key, "wire_api": "responses"}))
}
