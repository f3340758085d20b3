//! How a run ended.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{decision::Rule, finding::Finding, gate::GateReport};

/// The four ways in which a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    Finish,
    Escalate,
    Cancelled,
    /// Foreman itself failed.
    Error,
}

/// What a FINISH rests on, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Evidence {
    /// `verify` passes, and fails without the change.
    Proven,
    /// `verify` passes.
    Checked,
    /// Only a verifier passed the work.
    Reviewed,
}

/// The last line of a timeline: all that a report says about the result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    pub outcome: Outcome,
    pub rule: Rule,
    /// In Foreman's own words: what others wrote is in `quotes` and `findings`.
    pub reason: String,
    pub evidence: Option<Evidence>,
    /// For a person, after an escalation.
    pub question: Option<String>,
    pub quotes: Vec<Quote>,
    /// Empty if the run ended in mid-turn.
    pub gates: Vec<GateReport>,
    pub findings: Vec<Finding>,
    /// What nobody checked.
    pub unchecked: Vec<String>,
}

/// Text that Foreman did not write, under a label that it did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub label: String,
    pub text: String,
}

impl Quote {
    pub fn new(label: &str, text: &str) -> Self {
        Self {
            label: label.into(),
            text: text.into(),
        }
    }
}
