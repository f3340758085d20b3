//! The JSON-RPC messages that an agent prints in the Agent Client Protocol (ACP), version 1.
//!
//! Only the fields that Foreman reads are declared. One that is [`Lenient`] may be missing or
//! unreadable without costing the rest of its message. A session is ACP's word for a conversation.
//! A turn lasts from a prompt to its answer. The protocol is at
//! <https://agentclientprotocol.com/protocol/prompt-turn>, and what is said of single agents was
//! seen in Gemini CLI 0.72.0 and OpenCode 1.19.5.

use serde::Deserialize;
use serde_json::Value;

use crate::worker::json::{Id, Lenient, ParseError, ToolInput};

/// The answer to one of Foreman's calls. The form of `result` depends on the call.
#[derive(Deserialize)]
pub struct AcpResponse {
    pub result: Option<AcpCallResult>,
    pub error: Option<AcpCallError>,
}

/// The fields that Foreman reads from the results of its calls.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AcpCallResult {
    /// What the agent supports, in the result of `initialize`.
    pub agent_capabilities: Lenient<AgentCapabilities>,
    /// The new session, in the result of `session/new`.
    pub session_id: Option<Id>,
    /// Why the turn ended, in the result of `session/prompt`.
    pub stop_reason: Option<AcpStopReason>,
    /// The tokens used, in the result of `session/prompt`.
    pub usage: Lenient<AcpUsage>,
    /// The session's settings, in the results of `session/new` and `session/load`.
    config_options: Lenient<Vec<Lenient<ConfigOption>>>,
}

impl AcpCallResult {
    /// The session's model, if the agent says.
    pub fn model(&self) -> Option<&str> {
        let mut options = self.config_options.get()?.iter().filter_map(Lenient::get);
        Some(&options.find(|option| option.id == "model")?.current_value)
    }
}

/// One setting of a session.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConfigOption {
    id: String,
    current_value: String,
}

/// The optional parts of the protocol that an agent supports.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentCapabilities {
    /// Whether a new process can go on with an earlier session.
    pub load_session: Option<bool>,
}

/// The reason that a turn ended.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AcpStopReason {
    Cancelled,
    MaxTokens,
    /// The agent reached its limit of model calls for one turn.
    MaxTurnRequests,
    /// Any other reason, including `end_turn`, which is the normal one.
    #[serde(other)]
    Other,
}

/// The tokens that a turn used. Gemini CLI counts the whole turn, and OpenCode only its last model
/// call.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AcpUsage {
    pub total_tokens: u64,
}

/// The failure of a call.
#[derive(Deserialize)]
pub struct AcpCallError {
    /// A JSON-RPC code, which is negative. Gemini CLI gives an HTTP status instead.
    pub code: Lenient<i64>,
    message: Option<String>,
    /// Further details, in a form that differs from agent to agent.
    #[serde(default)]
    pub data: Value,
}

/// The fields that some agents put in [`AcpCallError::data`].
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ErrorData {
    details: Lenient<String>,
    status_code: Lenient<u64>,
}

impl AcpCallError {
    /// The error's message, followed by its details if it has any.
    pub fn text(&self) -> String {
        let message = self.message.as_deref().unwrap_or_default();
        let details = self.known_data().details.get().cloned().unwrap_or_default();
        format!("{message} {details}")
    }

    /// The status with which the model's provider answered, if the agent passes it on.
    pub fn http_status(&self) -> Option<u64> {
        let from_code = self.code.get().and_then(|code| u64::try_from(*code).ok());
        from_code.or(self.known_data().status_code.get().copied())
    }

    fn known_data(&self) -> ErrorData {
        // The data may have any form, so one that is not this is no fault.
        ErrorData::deserialize(&self.data).unwrap_or_default()
    }
}

/// A request or a notification from the agent, once its method is known.
#[derive(Deserialize)]
pub struct AgentCall<P> {
    pub params: P,
}

/// The parameters of `session/update`.
#[derive(Deserialize)]
pub struct UpdateParams {
    pub update: Update,
}

/// One step of a turn. An unknown type is a parse error, which names the type in the log.
#[derive(Deserialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub enum Update {
    AgentMessageChunk {
        content: Lenient<ContentBlock>,
    },
    /// The model's private thinking, which is never read.
    AgentThoughtChunk,
    #[serde(alias = "tool_call_update")]
    ToolCall(Box<ToolCallUpdate>),
    /// The usage of one model call: `used` is the tokens that it was billed for, and `cost` is the
    /// price of the conversation so far.
    #[serde(rename = "usage_update")]
    Usage {
        used: Lenient<u64>,
        cost: Lenient<AcpCost>,
    },
    #[serde(
        rename = "available_commands_update",
        alias = "config_option_update",
        alias = "current_mode_update",
        alias = "plan",
        alias = "session_info_update",
        alias = "user_message_chunk"
    )]
    Ignored,
}

/// The price of the conversation so far, which Foreman takes to be in US dollars.
#[derive(Default, Deserialize)]
pub struct AcpCost {
    pub amount: f64,
}

/// A piece of text or media. It is not a tagged enum, because an agent that implements ACP loosely
/// may omit the type.
#[derive(Deserialize)]
pub struct ContentBlock {
    r#type: Option<String>,
    pub text: Option<String>,
}

impl ContentBlock {
    /// The block's text, which is empty for media. A text block without any is an error.
    pub fn into_text(self) -> Result<String, ParseError> {
        match (self.text, self.r#type.as_deref()) {
            (Some(text), _) => Ok(text),
            (None, Some("text") | None) => Err(ParseError::missing_field("text")),
            (None, Some(_)) => Ok(String::new()),
        }
    }
}

/// News of a tool call. It need hold only the fields that have changed.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCallUpdate {
    pub tool_call_id: Option<Id>,
    /// ACP's class for the tool, such as `read`, `edit` or `execute`.
    pub kind: Lenient<String>,
    pub title: Lenient<String>,
    pub status: Lenient<AcpToolStatus>,
    pub content: Lenient<Vec<Lenient<ToolContent>>>,
    pub raw_input: Option<ToolInput>,
    pub raw_output: Lenient<RawOutput>,
}

impl ToolCallUpdate {
    /// The call's id, or empty text for an agent that gives none.
    pub fn id(&self) -> String {
        self.tool_call_id
            .as_ref()
            .map(Id::to_string)
            .unwrap_or_default()
    }
}

/// The state of a tool call.
#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum AcpToolStatus {
    Pending,
    Completed,
    Failed,
    #[default]
    #[serde(other)]
    InProgress,
}

/// One piece of what a tool call produced: output, a diff, or a terminal, which has neither field.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolContent {
    pub content: Option<ContentBlock>,
    /// A file's text after an edit.
    pub new_text: Option<String>,
}

/// A tool's output in OpenCode's form, the only one known to give a command's exit status.
#[derive(Deserialize)]
pub struct RawOutput {
    pub metadata: Option<OutputMetadata>,
}

/// The part of [`RawOutput`] that holds the exit status.
#[derive(Deserialize)]
pub struct OutputMetadata {
    pub exit: Option<i64>,
}

/// The parameters of `session/request_permission`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionParams {
    pub tool_call: Lenient<ToolCallUpdate>,
    pub options: Vec<Lenient<PermissionOption>>,
}

/// One of the answers that an agent offers when it asks for permission.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionOption {
    pub option_id: Id,
    pub kind: PermissionKind,
}

/// The meaning of a [`PermissionOption`].
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum PermissionKind {
    AllowOnce,
    RejectOnce,
    /// An answer that would also hold for later calls, which Foreman never gives.
    #[serde(other)]
    Other,
}
