//! What comes out of a turn, in the same form from every agent.

use std::time::Duration;

use crate::model::{AgentError, ConversationId, NoticeKind, Spend};

/// One thing that an agent did in a turn. It is whole and unredacted, and never holds the
/// agent's private thinking.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    /// The id is never empty.
    Conversation(ConversationId),
    /// Empty when output arrived but no line is complete.
    Text(String),
    ToolStarted {
        tool: String,
        input: String,
    },
    ToolFinished {
        tool: String,
        input: String,
        output: String,
        failed: bool,
    },
    /// The conversation's total.
    Spent(Spend),
    /// A steering message is no longer pending: the model has it, or the agent refused it.
    SteerDelivered,
    /// A model call failed. The agent may try it again.
    ProviderFailed {
        message: String,
        /// How long until a subscription's limit lifts.
        resets_in: Option<Duration>,
    },
    Notice(NoticeKind, String),
}

/// The way that a turn ended.
#[derive(Clone, Debug, PartialEq)]
pub enum TurnResult {
    /// The agent's final message. Nothing in it has been verified.
    Replied(String),
    Failed(AgentError, String),
    Stopped,
}
