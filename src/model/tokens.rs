//! The run's count of model tokens, by who used them.
//!
//! The worker does the job, the verifier reviews it, the judge answers questions about the run, and
//! the writer words the message for a worker that stopped early. The first two are agents, whose
//! calls are counted at the gateway, Foreman's proxy to the model. The count is checked against
//! `max-tokens`, and is shown in the report.

use serde::{Deserialize, Serialize};

/// Who calls a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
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

    /// The tokens of workers and verifiers together.
    pub fn by_agents(&self) -> u64 {
        self.worker.saturating_add(self.verifier)
    }

    /// This count, with an agent's own figure for each role of which the gateway counted nothing.
    /// One role's calls may go around the gateway while the other's pass through it.
    #[must_use]
    pub fn or_reported(mut self, reported: ReportedTokens) -> Self {
        if self.worker == 0 {
            self.worker = reported.worker;
        }
        if self.verifier == 0 {
            self.verifier = reported.verifier;
        }
        self
    }

    /// The tokens of all roles together.
    pub fn total(&self) -> u64 {
        self.by_agents()
            .saturating_add(self.judge)
            .saturating_add(self.writer)
    }
}

/// The tokens that the workers and the verifiers of a run have used, by their own reports.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReportedTokens {
    worker: u64,
    verifier: u64,
}

impl ReportedTokens {
    /// Takes the new `total` of both. What has changed in it is due to the agent in `role`.
    pub fn record(&mut self, role: Role, total: u64) {
        if role == Role::Worker {
            self.worker = total.saturating_sub(self.verifier);
        } else {
            self.verifier = total.saturating_sub(self.worker);
        }
    }
}
