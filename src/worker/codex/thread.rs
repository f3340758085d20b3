//! The parameters that open a thread, which is Codex's word for a conversation.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    model::ConversationId,
    process::ExecEnv,
    settings::credentials::OPENAI_KEY,
    worker::{launch::Launch, request::AgentRole},
};

/// The parameters of `thread/start` and `thread/resume`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadParams {
    cwd: String,
    approval_policy: &'static str,
    sandbox: &'static str,
    model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread_id: Option<ConversationId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_provider: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<Value>,
}

impl ThreadParams {
    pub fn new(launch: &Launch) -> Self {
        let request = launch.request;
        let sandbox = match request.role {
            AgentRole::Judge { .. } => "read-only",
            // The other modes need user namespaces, which the action's container denies.
            _ if launch.options.full_access => "danger-full-access",
            AgentRole::Worker | AgentRole::Verifier(_) => "workspace-write",
        };
        Self {
            cwd: request.dir.to_string_lossy().into(),
            approval_policy: "never",
            sandbox,
            model: launch.model().map(String::from),
            thread_id: request.conversation.clone(),
            model_provider: None,
            config: None,
        }
    }

    pub fn use_provider(&mut self, provider: &Value) {
        self.model_provider = Some("foreman");
        self.config = Some(json!({"model_providers.foreman": provider}));
    }

    pub fn method(&self) -> &'static str {
        match self.thread_id {
            Some(_) => "thread/resume",
            None => "thread/start",
        }
    }
}

/// The app-server reads no key from the environment, except through a provider that names one.
pub fn provider_for_key(exec: &ExecEnv) -> Option<Value> {
    let key = ["CODEX_API_KEY", OPENAI_KEY]
        .into_iter()
        .find(|name| exec.get(name).is_some())?;
    let url = match exec.get("OPENAI_BASE_URL") {
        Some(url) => url.to_string_lossy(),
        None => "https://api.openai.com/v1".into(),
    };
    Some(json!({"name": "OpenAI", "base_url": url, "env_key": key, "wire_api": "responses"}))
}
