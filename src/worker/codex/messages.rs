//! The JSON-RPC messages that `codex app-server` prints, one on each line.
//!
//! In Codex's words, a thread is a conversation, a turn is the work on one prompt, and an item is
//! one step of a turn, such as a message or a tool call. Only the fields that Foreman reads are
//! declared. One that is [`Lenient`] may be missing or unreadable without costing the rest of its
//! message. The forms are those of Codex 0.177.4, whose `codex app-server generate-json-schema`
//! writes the whole schema.

use std::collections::HashMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    model::AgentError,
    worker::{
        json::{Id, Lenient, MessageContent, ToolInput},
        provider_error::classify,
    },
};

/// The answer to one of Foreman's calls. The form of `result` depends on the call.
#[derive(Deserialize)]
pub struct CodexResponse {
    pub result: Lenient<CodexCallResult>,
    pub error: Option<CodexCallError>,
}

/// The fields that Foreman reads from the results of its calls.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexCallResult {
    /// The user's login, if there is one, in the result of `account/read`.
    pub account: Option<IgnoredAny>,
    /// Whether Codex needs OpenAI's credentials, in the result of `account/read`. It does not if
    /// the user has set up another provider.
    pub requires_openai_auth: Option<bool>,
    /// The thread, in the results of `thread/start` and `thread/resume`.
    pub thread: Lenient<ThreadOrTurn>,
    /// The turn, in the result of `turn/start`.
    pub turn: Lenient<ThreadOrTurn>,
}

/// A thread or a turn that a call opened.
#[derive(Deserialize)]
pub struct ThreadOrTurn {
    pub id: Id,
}

/// The refusal of a call.
#[derive(Deserialize)]
pub struct CodexCallError {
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
    /// A model call failed. That is not fatal: a turn that fails says so in `turn/completed`.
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
    pub turn: Lenient<CodexTurn>,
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
pub struct CodexTurn {
    pub status: TurnStatus,
    pub error: Lenient<TurnError>,
}

/// The state of a [`CodexTurn`].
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
    /// The class of the failure, going by its message, its kind and any HTTP status.
    pub fn cause(&self) -> AgentError {
        let message = self.message.as_deref().unwrap_or_default();
        let all = format!("{message} {}", self.codex_error_info);
        classify(self.http_status(), &all)
    }

    fn http_status(&self) -> Option<u64> {
        let info = &self.codex_error_info;
        // A kind that is only a name, such as `contextWindowExceeded`, is no map and has no status.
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
    pub total: CodexTokens,
}

/// A count of tokens of all kinds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexTokens {
    pub total_tokens: u64,
}

/// The parameters of a notification about an item.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemParams {
    pub thread_id: Option<Id>,
    pub item: CodexItem,
}

/// One step of a turn. An unknown type is a parse error, which names the type in the log.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum CodexItem {
    UserMessage {
        content: Lenient<MessageContent>,
    },
    /// Text from the model. If it has `questions`, it comes from the tool for asking the user, and
    /// its text lists them.
    AgentMessage {
        text: Lenient<String>,
        questions: Option<IgnoredAny>,
    },
    Reasoning,
    CommandExecution(CodexToolCall),
    FileChange(CodexToolCall),
    McpToolCall(CodexToolCall),
    WebSearch(CodexToolCall),
}

impl CodexItem {
    /// The tool call that this item is, if it is one.
    pub fn into_tool_call(self) -> Option<NamedToolCall> {
        match self {
            Self::CommandExecution(call) => Some(NamedToolCall {
                name: "commandExecution",
                call,
            }),
            Self::FileChange(call) => Some(NamedToolCall {
                name: "fileChange",
                call,
            }),
            Self::McpToolCall(call) => Some(NamedToolCall {
                name: "mcpToolCall",
                call,
            }),
            Self::WebSearch(call) => Some(NamedToolCall {
                name: "webSearch",
                call,
            }),
            Self::UserMessage { .. } | Self::AgentMessage { .. } | Self::Reasoning => None,
        }
    }
}

/// A tool call with the name that it is reported under, which is its item's type.
pub struct NamedToolCall {
    pub name: &'static str,
    pub call: CodexToolCall,
}

/// A call of any of the four tools. Each has its input in a field of its own.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodexToolCall {
    pub id: Id,
    command: Option<Value>,
    changes: Option<Value>,
    arguments: Option<Value>,
    query: Option<Value>,
    pub status: Lenient<CodexToolStatus>,
    /// The output of a command.
    pub aggregated_output: Lenient<String>,
    /// The output of an MCP tool.
    pub result: Lenient<McpResult>,
}

impl CodexToolCall {
    /// What the tool was called with, from whichever field this kind of tool has.
    pub fn input(&self) -> String {
        let fields = [&self.command, &self.changes, &self.arguments, &self.query];
        match fields.into_iter().flatten().next() {
            Some(Value::String(text)) => text.clone(),
            Some(json) => json.to_string(),
            None => String::new(),
        }
    }
}

/// The state of a [`CodexToolCall`].
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CodexToolStatus {
    Failed,
    Declined,
    #[serde(other)]
    Other,
}

/// The output of an MCP tool.
#[derive(Default, Deserialize)]
pub struct McpResult {
    pub content: MessageContent,
}
