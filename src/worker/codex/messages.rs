//! The JSON-RPC messages that Codex's app-server prints.

use std::collections::HashMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    model::AgentError,
    worker::{
        json::{Content, Id, Lenient, ToolInput},
        provider_error::classify,
    },
};

/// The answer to one of Foreman's calls. The form of `result` depends on the call.
#[derive(Deserialize)]
pub struct Response {
    pub result: Lenient<CallResult>,
    pub error: Option<CallError>,
}

/// The fields that Foreman reads from the results of its calls.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallResult {
    /// From `account/read`: the user's login.
    pub account: Option<IgnoredAny>,
    /// From `account/read`: false if the user has set up another provider.
    pub requires_openai_auth: Option<bool>,
    /// From `thread/start` and `thread/resume`.
    pub thread: Lenient<Opened>,
    /// From `turn/start`.
    pub turn: Lenient<Opened>,
}

/// A thread or a turn that a call opened.
#[derive(Deserialize)]
pub struct Opened {
    pub id: Id,
}

/// The refusal of a call.
#[derive(Deserialize)]
pub struct CallError {
    pub message: Option<String>,
}

/// A message that needs no answer.
#[derive(Deserialize)]
#[serde(tag = "method")]
pub enum Notification {
    #[serde(rename = "turn/started")]
    TurnStarted { params: TurnParams },
    #[serde(rename = "turn/completed")]
    TurnCompleted { params: TurnParams },
    #[serde(rename = "thread/tokenUsage/updated")]
    TokenUsageUpdated { params: UsageParams },
    #[serde(rename = "item/started")]
    ItemStarted { params: ItemParams },
    #[serde(rename = "item/completed")]
    ItemCompleted { params: ItemParams },
    #[serde(rename = "item/commandExecution/outputDelta")]
    CommandOutput,
    /// It is not fatal: a turn that fails says so in `turn/completed`.
    #[serde(rename = "error")]
    Error { params: ErrorParams },
    #[serde(
        rename = "account/rateLimits/updated",
        alias = "configWarning",
        alias = "deprecationNotice",
        alias = "item/agentMessage/delta",
        alias = "remoteControl/status/changed",
        alias = "thread/goal/cleared",
        alias = "thread/started",
        alias = "thread/status/changed",
        alias = "turn/diff/updated"
    )]
    Ignored,
    #[serde(other)]
    Unknown,
}

/// The parameters of a notification about a turn.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnParams {
    pub thread_id: Id,
    pub turn: Lenient<Turn>,
}

/// The parameters of a notification about a failed model call.
#[derive(Deserialize)]
pub struct ErrorParams {
    pub error: Lenient<TurnError>,
}

/// A request to ask the user. Its parameters are those of the tool.
#[derive(Deserialize)]
pub struct UserInputRequest {
    pub params: ToolInput,
}

/// Codex's account of a turn.
#[derive(Deserialize)]
pub struct Turn {
    pub status: TurnStatus,
    pub error: Lenient<TurnError>,
}

/// The state of a [`Turn`].
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnStatus {
    Completed,
    /// Failed or interrupted, if the turn has ended.
    #[serde(other)]
    Other,
}

/// The reason that a turn failed.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnError {
    pub message: Option<String>,
    /// The kind of error: a name, or a map from a name to [`ErrorDetails`].
    #[serde(default)]
    pub codex_error_info: Value,
}

/// The details of one kind of error.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ErrorDetails {
    http_status_code: u64,
}

impl TurnError {
    pub fn cause(&self) -> AgentError {
        let message = self.message.as_deref().unwrap_or_default();
        let all = format!("{message} {}", self.codex_error_info);
        classify(self.http_status(), &all)
    }

    fn http_status(&self) -> Option<u64> {
        let info = &self.codex_error_info;
        let kinds = HashMap::<String, Lenient<ErrorDetails>>::deserialize(info).ok()?;
        let details = kinds.values().find_map(Lenient::get)?;
        Some(details.http_status_code)
    }
}

/// The parameters of a notification about tokens.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageParams {
    pub thread_id: Id,
    pub token_usage: TokenUsage,
}

/// The tokens that a thread has used.
#[derive(Deserialize)]
pub struct TokenUsage {
    pub total: TokenCount,
}

/// A count of tokens of all kinds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenCount {
    pub total_tokens: u64,
}

/// The parameters of a notification about an item.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemParams {
    pub thread_id: Option<Id>,
    pub item: Item,
}

/// One step of a turn. An unknown type is a parse error, which names the type in the log.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Item {
    UserMessage {
        content: Lenient<Content>,
    },
    /// With `questions` it comes from the tool for asking the user, and its text lists them.
    AgentMessage {
        text: Lenient<String>,
        questions: Option<IgnoredAny>,
    },
    Reasoning,
    CommandExecution(ToolCall),
    FileChange(ToolCall),
    McpToolCall(ToolCall),
    WebSearch(ToolCall),
}

impl Item {
    /// The tool's name and the call, if the item is a tool call.
    pub fn into_tool_call(self) -> Option<(&'static str, ToolCall)> {
        match self {
            Self::CommandExecution(call) => Some(("commandExecution", call)),
            Self::FileChange(call) => Some(("fileChange", call)),
            Self::McpToolCall(call) => Some(("mcpToolCall", call)),
            Self::WebSearch(call) => Some(("webSearch", call)),
            Self::UserMessage { .. } | Self::AgentMessage { .. } | Self::Reasoning => None,
        }
    }
}

/// A call of any of the four tools. Each has its input in a field of its own.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub id: Id,
    command: Option<Value>,
    changes: Option<Value>,
    arguments: Option<Value>,
    query: Option<Value>,
    pub status: Lenient<ToolStatus>,
    /// The output of a command.
    pub aggregated_output: Lenient<String>,
    /// The output of an MCP tool.
    pub result: Lenient<McpResult>,
}

impl ToolCall {
    pub fn input(&self) -> String {
        let fields = [&self.command, &self.changes, &self.arguments, &self.query];
        match fields.into_iter().flatten().next() {
            Some(Value::String(text)) => text.clone(),
            Some(json) => json.to_string(),
            None => String::new(),
        }
    }
}

/// The state of a [`ToolCall`].
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToolStatus {
    Failed,
    Declined,
    #[serde(other)]
    Other,
}

/// The output of an MCP tool.
#[derive(Default, Deserialize)]
pub struct McpResult {
    pub content: Content,
}
