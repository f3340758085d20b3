//! The conditions for FINISH, and how each came out. `policy/gates.rs` evaluates them.

use serde::{Deserialize, Serialize};
use strum::Display;

/// One condition for FINISH. Reports list them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Gate {
    Warnings,
    Changed,
    Verify,
    Secrets,
    ProtectedPaths,
    Tests,
    Judge,
    Verifier,
}

impl Gate {
    /// No approval publishes a secret, or turns nothing into work.
    pub fn can_be_waived(self) -> bool {
        !matches!(self, Self::Secrets | Self::Changed)
    }

    /// For a sentence.
    pub fn quoted_titles(gates: &[Self]) -> String {
        let titles: Vec<_> = gates.iter().map(|it| format!("“{}”", it.title())).collect();
        titles.join(" and ")
    }

    /// Its name in reports.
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

/// How a gate came out. Users' timelines and scripts know the first two as `open` and `shut`.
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
    /// A person approved this tree.
    Waived,
    NotNeeded,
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
    pub detail: String,
}
