//! What goes into a turn: the request that starts it, and the controls that reach it later.

use std::path::PathBuf;

use crate::model::{ConversationId, Spend, TurnId};

/// The part that an agent plays in a turn, which decides the tools that it gets.
#[derive(Clone, Debug, PartialEq)]
pub enum AgentRole {
    Worker,
    /// Reads and runs the work in a copy, and answers with JSON in this schema.
    Verifier(serde_json::Value),
    /// Answers from the prompt alone, while a worker may be running.
    Judge {
        model: Option<String>,
    },
}

/// A request for one turn of an agent.
#[derive(Clone, Debug)]
pub struct TurnRequest {
    pub role: AgentRole,
    pub turn: TurnId,
    pub prompt: String,
    pub dir: PathBuf,
    /// The conversation to resume.
    pub conversation: Option<ConversationId>,
    /// What that conversation has used so far.
    pub spent: Spend,
    /// What is left of the run's cost limit.
    pub usd_left: Option<f64>,
}

/// An instruction to a turn that is running.
#[derive(Debug)]
pub enum Control {
    Steer(String),
    Stop,
}
