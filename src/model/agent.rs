//! What Foreman knows about a coding agent, whichever one it is.
//!
//! Each agent's adapter in `worker/` turns its output into these types, so that the code that
//! decides and reports is the same for every agent. A turn is the time from a prompt to the agent
//! until its reply. The *worker* is the agent that does the job, and the *verifier* one that
//! reviews the work.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

use crate::secrets::Redacted;

/// What an agent can do beyond running one turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capabilities {
    /// Whether it takes a message in mid-turn.
    pub steers: bool,
    /// Whether it remembers earlier turns.
    #[serde(rename = "converses")]
    pub resumable: bool,
    pub reports_cost: bool,
    pub reports_tokens: bool,
}

/// Who had the credentials for the agent's model, by the names of their variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyHolders {
    /// The variables that Foreman's proxy, the gateway, held. The agent had a dummy for each.
    pub gateway: Vec<String>,
    /// The variables whose real values the agent had.
    #[serde(rename = "worker")]
    pub agent: Vec<String>,
}

/// How an agent failed, with its own account of that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentFailure {
    pub fault: AgentError,
    pub message: Redacted,
}

/// A model call of the worker's or the verifier's that failed. The agent may try it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProviderError {
    pub message: Redacted,
    /// How long until a limit on the rate or the quota lifts, if the provider says.
    pub lifts_in_ms: Option<u64>,
}

/// Something in a turn that a person needs to know if the run ends by asking for help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    /// The agent asked a question through a tool, and nobody answered.
    Question,
    DeniedTool,
    /// A hook in the agent's settings blocked a tool, the prompt or the end of the turn.
    Hook,
    /// The agent stopped at its own limit of steps.
    MaxTurns,
}

/// Tokens and money used, as far as the agent reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: u64,
    pub cost_usd: f64,
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            cost_usd: self.cost_usd + other.cost_usd,
        }
    }
}

impl Sub for Spend {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_sub(other.tokens),
            cost_usd: self.cost_usd - other.cost_usd,
        }
    }
}

/// One finished tool call.
///
/// Its text is shortened, so the rules that detect loops compare the digests instead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: Redacted,
    pub input: Redacted,
    pub output: Redacted,
    pub failed: bool,
    pub effect: ToolEffect,
    /// A digest of the tool and its whole input, without timestamps.
    #[serde(rename = "action")]
    pub input_digest: u64,
    /// A digest of the whole output, without timestamps and durations.
    #[serde(rename = "result")]
    pub output_digest: u64,
}

/// What a tool call is for, as far as the rules that detect loops care.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolEffect {
    /// It edits a file.
    Edits,
    /// It runs a command that writes a file, which may be only a log.
    Writes,
    /// It sleeps or polls.
    Waits,
    /// It keeps the agent's to-do list.
    Plans,
    Other,
}

/// Why an agent's turn failed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentError {
    /// Its key or token is missing, or was rejected.
    Credentials,
    /// The account's quota or credit is spent.
    Quota,
    /// The agent stopped itself at the cost limit.
    Budget,
    /// The agent cannot run as it is set up.
    Setup,
    /// Its provider is unavailable, or limits the rate.
    Outage,
    /// The conversation no longer fits the model's context.
    Overflow,
    /// The turn failed for any other reason.
    Crash,
}
