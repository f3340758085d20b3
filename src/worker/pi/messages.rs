//! The messages that Pi prints.

use serde::Deserialize;

use crate::worker::json::{Content, Id, Lenient, ToolInput};

/// One line of output.
#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Event {
    Response(Response),
    AgentStart,
    /// Ends the turn. `agent_end` does not, since it also comes before each retry.
    AgentSettled,
    MessageUpdate,
    MessageEnd {
        message: ChatMessage,
    },
    ToolExecutionStart {
        tool_call_id: Id,
        tool_name: String,
        #[serde(default)]
        args: ToolInput,
    },
    ToolExecutionUpdate,
    ToolExecutionEnd {
        tool_call_id: Id,
        result: Lenient<ToolResult>,
        is_error: Option<bool>,
    },
    /// A question from an extension to the user.
    ExtensionUiRequest,
    AutoRetryStart {
        error_message: Lenient<String>,
    },
    #[serde(
        rename = "agent_end",
        alias = "auto_retry_end",
        alias = "entry_appended",
        alias = "message_start",
        alias = "queue_update",
        alias = "turn_end",
        alias = "turn_start"
    )]
    Ignored,
    #[serde(other)]
    Unknown,
}

/// The answer to one of Foreman's commands.
#[derive(Deserialize)]
pub struct Response {
    pub command: Lenient<String>,
    pub success: Option<bool>,
    pub error: Lenient<String>,
    /// It has this form only for `get_state`.
    pub data: Lenient<State>,
}

/// The answer to `get_state`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub session_id: String,
}

/// A complete message of the conversation.
#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "camelCase")]
pub enum ChatMessage {
    Assistant(AssistantMessage),
    User {
        content: Lenient<Content>,
    },
    #[serde(rename = "system", alias = "toolResult")]
    Ignored,
    #[serde(other)]
    Unknown,
}

/// The outcome of one model call.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AssistantMessage {
    pub content: Lenient<Content>,
    pub usage: Lenient<Usage>,
    pub stop_reason: Option<StopReason>,
    /// It starts with the HTTP status, if there is one.
    pub error_message: Lenient<String>,
}

/// The reason that a model call ended.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopReason {
    Error,
    Aborted,
    #[serde(other)]
    Other,
}

/// What one model call used.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub total_tokens: Lenient<u64>,
    pub cost: Lenient<Cost>,
}

/// The price of one model call, in US dollars.
#[derive(Default, Deserialize)]
pub struct Cost {
    pub total: f64,
}

/// The output of a tool.
#[derive(Default, Deserialize)]
pub struct ToolResult {
    pub content: Content,
}
