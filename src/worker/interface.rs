//! What goes into a turn and what comes out of it, in the same form for every agent.
//!
//! A turn is one run of an agent's process, from a prompt to a final reply. The caller starts it
//! with a [`TurnRequest`], may send a [`Control`] while it runs, is told of each [`Activity`], and
//! at the end gets a [`TurnResult`]. A conversation is the history that an agent keeps from turn to
//! turn.

use std::{path::PathBuf, time::Duration};

use crate::model::{AgentError, ConversationId, NoticeKind, Spend, TurnId};

/// The part that an agent plays in a turn, which decides the tools that it gets.
#[derive(Clone, Debug, PartialEq)]
pub enum AgentRole {
    /// Does the job, in the user's checkout.
    Worker,
    /// Reads and runs the work in a copy, and answers with JSON in this schema.
    Verifier(serde_json::Value),
    /// Answers yes/no questions about the run from the prompt alone, while a worker may be running.
    Judge {
        /// The model to ask for, in place of the agent's chosen one. `None` is the agent's default.
        model: Option<String>,
    },
}

/// A request for one turn of an agent.
#[derive(Clone, Debug)]
pub struct TurnRequest {
    pub role: AgentRole,
    /// The turn's number in the run.
    pub turn: TurnId,
    pub prompt: String,
    /// The directory of the files that the prompt names, which the agent must be allowed to read.
    pub prompt_dir: Option<PathBuf>,
    /// The directory that the agent starts in.
    pub dir: PathBuf,
    /// The conversation to resume. `None` starts a new one.
    pub conversation: Option<ConversationId>,
    /// What the resumed conversation used in its earlier turns.
    pub spent: Spend,
    /// What is left of the run's cost limit.
    pub usd_left: Option<f64>,
}

/// An instruction to a turn that is running.
#[derive(Debug)]
pub enum Control {
    /// Sends the agent a message that corrects its course, and lets the turn go on.
    Steer(String),
    /// Interrupts the agent and ends the turn.
    Stop,
}

/// One thing that an agent did in a turn. It is whole and unredacted, and never holds the
/// agent's private thinking.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    /// The agent named its conversation, so that a later turn can resume it. The id is never empty.
    Conversation(ConversationId),
    /// The agent printed this. It is empty if output arrived but no line is complete, which still
    /// shows that the agent has not hung.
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
    /// The whole conversation has used this much so far, its earlier turns included.
    Spent(Spend),
    /// A steering message is no longer pending: the model has it, or the agent refused it.
    SteerDelivered,
    /// A model call failed. The agent may try it again.
    ProviderFailed {
        message: String,
        /// How long until a subscription's limit lifts.
        resets_in: Option<Duration>,
    },
    /// Something happened that may explain why the work is not done, such as a denied tool.
    Notice(NoticeKind, String),
}

/// The way that a turn ended.
#[derive(Clone, Debug, PartialEq)]
pub enum TurnResult {
    /// The agent's final message. Nothing in it has been verified.
    Replied(String),
    /// The turn failed for this cause. The text describes it, mostly in the agent's own words.
    Failed(AgentError, String),
    /// The caller ended the turn with [`Control::Stop`].
    Stopped,
}
