//! The run's count of model tokens, by who used them.
//!
//! The worker does the job, the verifier reviews it, the judge answers questions about the run, and
//! the writer words the message for a worker that stopped early. The first two are agents, whose
//! calls are counted at the gateway, Foreman's proxy to the model. The count is checked against
//! `max-tokens`, and is shown in the report.

use serde::{Deserialize, Serialize};

/// Who calls a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Worker,
    Verifier,
    Judge,
    Writer,
}

/// The tokens that Foreman has counted itself: at the gateway, and in its own calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenCount {
    pub worker: u64,
    pub verifier: u64,
    pub judge: u64,
    pub writer: u64,
    /// The calls that were cut off, or never said what they used. The counts above may lack their
    /// tokens.
    pub unknown_calls: u64,
}

impl TokenCount {
    pub fn add(&mut self, role: Role, tokens: u64) {
        let count = match role {
            Role::Worker => &mut self.worker,
            Role::Verifier => &mut self.verifier,
            Role::Judge => &mut self.judge,
            Role::Writer => &mut self.writer,
        };
        *count = count.saturating_add(tokens);
    }

    /// What the gateway has counted for workers and verifiers. It is 0 if they go around it.
    pub fn by_agents(&self) -> u64 {
        self.worker.saturating_add(self.verifier)
    }

    /// The tokens of the whole run.
    ///
    /// `reported` is the agents' own figure, which stands in if the gateway counted none.
    pub fn total(&self, reported: u64) -> u64 {
        let by_agents = match self.by_agents() {
            0 => reported,
            counted => counted,
        };
        by_agents
            .saturating_add(self.judge)
            .saturating_add(self.writer)
    }
}
