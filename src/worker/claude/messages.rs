//! The messages that Claude Code prints with `--output-format stream-json`, one on each line.
//!
//! Only the fields that Foreman reads are declared. One that is [`Lenient`] may be missing or
//! unreadable without costing the rest of its message. The forms are those of Claude Code 2.1.358,
//! of which `tests/streams/` has recordings.

use std::collections::HashMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::worker::json::{Id, Lenient, MessageContent, ToolInput};

/// One line of output.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClaudeMessage {
    System(System),
    Assistant(AssistantLine),
    User(UserLine),
    Result(TurnEnd),
    RateLimitEvent {
        rate_limit_info: RateLimit,
    },
    #[serde(
        rename = "command_lifecycle",
        alias = "control_response",
        alias = "tool_progress"
    )]
    Ignored,
    #[serde(other)]
    Unknown,
}

/// A message from the program, and not from the model.
#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum System {
    /// The start of a turn, also of one that the agent starts by itself.
    Init {
        session_id: Lenient<String>,
    },
    ApiRetry(ApiRetry),
    /// The whole list of the tasks that are running in the background.
    BackgroundTasksChanged {
        tasks: Option<Vec<Lenient<BackgroundTask>>>,
    },
    PermissionDenied {
        tool_use_id: Id,
        message: Lenient<String>,
    },
    Informational {
        content: Lenient<String>,
        /// Whether a hook, a command that Claude Code's settings run on an event, has blocked the
        /// prompt.
        prevent_continuation: Option<bool>,
    },
    Notification {
        key: Lenient<String>,
        text: Lenient<String>,
    },
    /// A sign of life while the model thinks.
    ThinkingTokens,
    #[serde(
        rename = "session_state_changed",
        alias = "status",
        alias = "task_notification",
        alias = "task_started",
        alias = "task_updated",
        alias = "vcs_state_changed"
    )]
    Ignored,
    #[serde(other)]
    Unknown,
}

/// Something that goes on after the agent has replied.
#[derive(Deserialize)]
pub struct BackgroundTask {
    task_type: String,
}

impl BackgroundTask {
    /// Whether the task is a shell command. Any other is a subagent, or a group of them.
    pub fn is_a_command(&self) -> bool {
        self.task_type == "local_bash"
    }
}

/// The state of a subscription's limit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    /// The limit's state, which is `rejected` once it is reached.
    pub status: String,
    /// When the limit lifts, in seconds since 1970.
    pub resets_at: Option<i64>,
    pub rate_limit_type: Option<String>,
    /// Whether paid usage has taken over, so that calls go on.
    pub is_using_overage: Option<bool>,
}

/// A notice that a request to the model failed, and will be sent again.
#[derive(Deserialize)]
pub struct ApiRetry {
    /// Which retry this is, counting from 1.
    pub attempt: Option<u64>,
    /// The HTTP status of the failure.
    pub error_status: Option<u64>,
    pub error: Lenient<String>,
}

/// Some blocks of a message from the model, or an API error in its place.
#[derive(Deserialize)]
pub struct AssistantLine {
    pub message: Lenient<ModelMessage>,
    /// The kind of API error.
    pub error: Lenient<String>,
}

/// A message from the model. Each block comes on a line of its own, with the same id and usage.
#[derive(Default, Deserialize)]
pub struct ModelMessage {
    pub id: Option<Id>,
    pub usage: Lenient<ClaudeUsage>,
    pub content: Lenient<Vec<Lenient<ClaudeBlock>>>,
}

/// A message to the model: a tool's result, or the echo of what Foreman sent.
#[derive(Deserialize)]
pub struct UserLine {
    pub uuid: Option<Id>,
    pub message: Lenient<UserMessage>,
    pub tool_result_meta: Lenient<Vec<ToolResultMeta>>,
}

/// What Claude Code says about a tool's result.
#[derive(Deserialize)]
pub struct ToolResultMeta {
    pub id: Id,
    /// What kept the tool from running, such as `hook`.
    pub refused_by: Option<String>,
}

/// The body of a [`UserLine`] message.
#[derive(Deserialize)]
pub struct UserMessage {
    pub content: UserContent,
}

/// The two forms of a [`UserMessage`]'s content.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum UserContent {
    Blocks(Vec<Lenient<ClaudeBlock>>),
    /// The text of a prompt.
    Other(IgnoredAny),
}

/// One block of a message to or from the model.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClaudeBlock {
    Text {
        text: String,
    },
    ToolUse {
        id: Id,
        name: String,
        #[serde(default)]
        input: ToolInput,
    },
    ToolResult {
        tool_use_id: Id,
        content: Lenient<MessageContent>,
        is_error: Option<bool>,
    },
    #[serde(rename = "thinking", alias = "redacted_thinking", alias = "image")]
    Ignored,
}

/// The `result` message, which ends a turn: the agent's work on one prompt.
#[derive(Deserialize)]
pub struct TurnEnd {
    /// Whether the turn failed. This is the only sign: an API error has the subtype `success` too.
    pub is_error: bool,
    /// The final reply, or the error's text.
    pub result: Lenient<String>,
    /// The answer as JSON, if Foreman gave a schema for it, as it does for a review of the work.
    pub structured_output: Option<Value>,
    pub errors: Lenient<Vec<String>>,
    pub terminal_reason: Lenient<TerminalReason>,
    pub api_error_status: Lenient<u64>,
    /// The cost of the whole conversation, also across `--resume`.
    pub total_cost_usd: Lenient<f64>,
    /// The tokens that each model has used, by its name.
    #[serde(rename = "modelUsage")]
    pub model_usage: Lenient<HashMap<String, ClaudeUsage>>,
}

/// The reason that a turn ended.
#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TerminalReason {
    BudgetExhausted,
    PromptTooLong,
    MaxTurns,
    #[default]
    #[serde(other)]
    Other,
}

/// Counts of tokens. A model's message has them in snake case, and a result in camel case.
#[derive(Default, Deserialize)]
pub struct ClaudeUsage {
    #[serde(alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Option<u64>,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Option<u64>,
    #[serde(alias = "outputTokens")]
    output_tokens: Option<u64>,
}

impl ClaudeUsage {
    /// All the tokens. Anthropic counts the cached ones on top of the input, so they are added.
    pub fn total(&self) -> u64 {
        let counts = [
            self.input_tokens,
            self.cache_creation_input_tokens,
            self.cache_read_input_tokens,
            self.output_tokens,
        ];
        counts.into_iter().flatten().fold(0, u64::saturating_add)
    }
}
