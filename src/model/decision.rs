//! What the policy decided, and how a run ended.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Finding, FindingKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Action {
    Continue,
    StartWorker,
    SteerWorker,
    StopWorker,
    RetryWorker,
    ResumeWorker,
    StartVerifier,
    Finish,
    Escalate,
}

/// The rule behind a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Start,
    Healthy,
    WarmUp,
    Unconfirmed,
    Warning,
    Hang,
    Loop,
    WorkerCrashed,
    ProviderOutage,
    EmptyReply,
    BackToWork,
    #[serde(rename = "gate-shut")]
    GateFailed,
    VerifierNeeded,
    #[serde(rename = "gates-open")]
    GatesPassed,
    Cancelled,
    Failure,
    // The rules below escalate.
    JobConflictsWithRules,
    NeedsHuman,
    WorkerError,
    Timeout,
    BudgetSpent,
    RetriesSpent,
    ResumesSpent,
    NoProgress,
    WorkerStoppedShort,
    JudgeUnavailable,
    JudgeUnconvinced,
    NoVerdict,
    VerifyMissing,
    NeedsApproval,
    NotDelivered,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub action: Action,
    pub rule: Rule,
    pub reason: String,
    /// The numbers that the rule looked at.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub figures: IndexMap<String, f64>,
    /// What the worker is told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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

    pub fn title(self) -> &'static str {
        match self {
            Self::Warnings => "No warning stands",
            Self::Changed => "Something changed",
            Self::Verify => "Verify passes",
            Self::Secrets => "No secret in the work",
            Self::ProtectedPaths => "No protected path changed",
            Self::Tests => "Tests not weakened",
            Self::Judge => "Judge satisfied",
            Self::Verifier => "Verifier passes it",
        }
    }
}

impl FindingKind {
    /// The gate that this kind of finding is about.
    pub fn gate(self) -> Gate {
        match self {
            Self::Secret => Gate::Secrets,
            Self::ProtectedPath | Self::UncommittedLost => Gate::ProtectedPaths,
            Self::SubmoduleWork => Gate::Changed,
            Self::VerifyOutput => Gate::Verify,
            Self::Verifier => Gate::Verifier,
            _ => Gate::Tests,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateState {
    #[serde(rename = "open")]
    Passed,
    #[serde(rename = "shut")]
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateReport {
    pub gate: Gate,
    pub state: GateState,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    Finish,
    Escalate,
    Cancelled,
    /// Foreman itself failed.
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Proven,
    Checked,
    Reviewed,
}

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
        Self { label: label.into(), text: text.into() }
    }
}

/// Shows each of these as it is spelled in the timeline.
macro_rules! display_as_stored {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    )+};
}

display_as_stored!(Action, Rule, Gate, GateState, Outcome, Evidence, FindingKind);
