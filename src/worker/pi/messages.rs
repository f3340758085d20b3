//! The messages that the coding agent Pi prints with `--mode rpc`, one on each line.
//!
//! Only the fields that Foreman reads are declared. One that is [`Lenient`] may be missing or
//! unreadable without costing the rest of its message. The forms are those of Pi 1.11.0, of which
//! `tests/streams/` has recordings.

use serde::Deserialize;

use crate::worker::json::{Id, Lenient, MessageContent, ToolInput};

/// One line of output.
#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum PiEvent {
    Response(PiResponse),
    AgentStart,
    /// The end of all the work on a prompt. `agent_end` is not that, since it also comes before
    /// each retry.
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
    /// A model call failed, and Pi will try it again.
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
pub struct PiResponse {
    /// The type of the command that this answers.
    pub command: Lenient<String>,
    pub success: Option<bool>,
    pub error: Lenient<String>,
    /// The command's result. Only that of `get_state` has this form, and no other is read.
    pub data: Lenient<PiState>,
}

/// The answer to `get_state`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PiState {
    pub session_id: String,
}

/// A complete message of the conversation.
#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "camelCase")]
pub enum ChatMessage {
    Assistant(AssistantMessage),
    User {
        content: Lenient<MessageContent>,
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
    pub content: Lenient<MessageContent>,
    pub usage: Lenient<PiUsage>,
    pub stop_reason: Option<PiStopReason>,
    /// Why the call failed. It starts with the HTTP status, if there is one.
    pub error_message: Lenient<String>,
}

/// The reason that a model call ended.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PiStopReason {
    Error,
    Aborted,
    #[serde(other)]
    Other,
}

/// What one model call used.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PiUsage {
    pub total_tokens: Lenient<u64>,
    pub cost: Lenient<PiCost>,
}

/// The price of one model call, in US dollars.
#[derive(Default, Deserialize)]
pub struct PiCost {
    pub total: f64,
}

/// The output of a tool.
#[derive(Default, Deserialize)]
pub struct ToolResult {
    pub content: MessageContent,
}
