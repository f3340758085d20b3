//! What the policy decided, and why.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::Display;

/// What the policy does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Action {
    /// Nothing.
    Continue,
    /// Starts the run's first worker.
    StartWorker,
    /// Sends the worker a message in mid-turn.
    SteerWorker,
    StopWorker,
    /// Starts a fresh worker, with a new conversation, on the same files.
    RetryWorker,
    /// Gives the same worker another turn.
    ResumeWorker,
    StartVerifier,
    Finish,
    Escalate,
}

/// The rule behind a decision. `docs/escalations.md` lists those that escalate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    Start,
    Healthy,
    WarmUp,
    Unconfirmed,
    Warning,
    Hang,
    Loop,
    WorkerCrashed,
    /// Waits, or escalates if the outage outlasts the deadline.
    ProviderOutage,
    EmptyReply,
    ReplyChecked,
    BackToWork,
    WorkElsewhere,
    /// The job may be done, but the work is not ready to be handed in.
    TidyUp,
    VerifierNeeded,
    #[serde(rename = "gates-open")]
    #[strum(serialize = "gates-open")]
    GatesPassed,
    Cancelled,
    Failure,
    JudgeRejected,
    /// Sends the worker back, or escalates if the run has no worker.
    #[serde(rename = "gate-shut")]
    #[strum(serialize = "gate-shut")]
    GateFailed,
    // The rules below always escalate.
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
    VerifyNotRun,
    NeedsApproval,
    NotDelivered,
}

/// One decision of the policy. Its text is made of Foreman's own words and of redacted events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub action: Action,
    pub rule: Rule,
    /// For a person.
    pub reason: String,
    /// The numbers that the rule looked at.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub figures: IndexMap<String, f64>,
    /// What the worker is told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Decision {
    #[must_use]
    pub fn with_message(self, message: &str) -> Self {
        Self {
            message: Some(message.into()),
            ..self
        }
    }
}
