//! What comes out of a turn, in the same form from every agent.

use crate::model::{AgentError, ConversationId, Spend};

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
}

/// The way that a turn ended.
#[derive(Clone, Debug, PartialEq)]
pub enum TurnResult {
    /// The agent's final message. Nothing in it has been verified.
    Replied(String),
    Failed(AgentError, String),
    Stopped,
}
