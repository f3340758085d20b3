//! What Foreman knows about an agent, whichever one it is.

use serde::{Deserialize, Serialize};

/// What an agent can do beyond running one turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capabilities {
    /// Takes a message in mid-turn.
    pub steers: bool,
    /// Remembers earlier turns.
    #[serde(rename = "converses")]
    pub resumable: bool,
    pub reports_cost: bool,
    pub reports_tokens: bool,
}

/// Tokens and money used, as far as the agent reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: u64,
    pub cost_usd: f64,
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
    /// Anything else.
    Crash,
}
