//! The gates, which are the conditions for FINISH (the job is done), and how each came out.
//!
//! `policy/gates.rs` evaluates them after each turn of the worker, the agent that does the job. A
//! run's summary stores a [`GateReport`] for each, and a person can waive most of them by approving
//! the work. The judge is usually a small model, which answers yes/no questions about a run with
//! probabilities.

use serde::{Deserialize, Serialize};
use strum::Display;

/// One condition for FINISH. Reports list them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Gate {
    /// The judge does not suspect that the worker is stuck, is off track or needs a person.
    Warnings,
    /// There is a change, and it can be delivered.
    Changed,
    /// The user's test command, `verify`, passes.
    Verify,
    /// No known secret is in the files or the commits.
    Secrets,
    /// Nothing changed that needs a person's approval.
    ProtectedPaths,
    /// Each finding about the tests or the source, such as a skipped test or a stub, is gone or has
    /// been cleared as no fault by the agent that reviews the work.
    Tests,
    /// The judge's answers about the work reach their thresholds.
    Judge,
    /// A fresh review by the agent passes the work.
    Verifier,
}

impl Gate {
    /// Whether a person's approval can waive the gate. No approval can let a secret through, or
    /// make up for a change that is missing or cannot be delivered.
    pub fn can_be_waived(self) -> bool {
        !matches!(self, Self::Secrets | Self::Changed)
    }

    /// The titles of `gates` for use in a sentence, each in quotes and joined by "and".
    pub fn quoted_titles(gates: &[Self]) -> String {
        let titles: Vec<_> = gates.iter().map(|it| format!("“{}”", it.title())).collect();
        titles.join(" and ")
    }

    /// The gate's name in reports.
    pub fn title(self) -> &'static str {
        match self {
            Self::Warnings => "No warning",
            Self::Changed => "Something changed",
            Self::Verify => "Verify passes",
            Self::Secrets => "No secret in the work",
            Self::ProtectedPaths => "Nothing protected changed",
            Self::Tests => "No open finding",
            Self::Judge => "Judge satisfied",
            Self::Verifier => "Verifier passes it",
        }
    }
}

/// How a gate came out. Stored runs and users' scripts know the first two as `open` and `shut`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum GateState {
    #[serde(rename = "open")]
    #[strum(serialize = "open")]
    Passed,
    #[serde(rename = "shut")]
    #[strum(serialize = "shut")]
    Failed,
    /// A person approved exactly this state of the files, in spite of the gate.
    Waived,
    /// The gate does not apply to this work.
    NotNeeded,
    /// The gate applies, but the facts to decide it are missing.
    NotChecked,
}

impl GateState {
    pub fn allows_finish(self) -> bool {
        !matches!(self, Self::Failed | Self::NotChecked)
    }
}

/// A gate's line in a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateReport {
    pub gate: Gate,
    pub state: GateState,
    /// Why the gate came out so, in words for a person.
    pub detail: String,
}
