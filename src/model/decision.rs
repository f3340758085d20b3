//! What the policy decided, and why.
//!
//! The policy is the code that takes every decision of a run. Each [`Decision`] is a line of the
//! run's timeline, with an [`Action`] for what happens next and a [`Rule`] that names the cause.
//! The worker is the supervised agent, and the judge answers questions about it with probabilities.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::Display;

/// What the policy does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Action {
    /// Lets the run go on as it is.
    Continue,
    /// Starts the run's first worker.
    StartWorker,
    /// Sends the worker a message in mid-turn.
    SteerWorker,
    /// Ends the worker's turn early.
    StopWorker,
    /// Starts a fresh worker, with a new conversation, on the same files.
    RetryWorker,
    /// Gives the same worker another turn.
    ResumeWorker,
    /// Starts a second conversation with the agent, which reviews the work.
    StartVerifier,
    /// Ends the run with the job done.
    Finish,
    /// Ends the run with a question for a person.
    Escalate,
}

/// The rule behind a decision. `docs/escalations.md` lists those that escalate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    Start,
    /// The judge's latest answers call for nothing.
    Healthy,
    /// Warnings are muted, as they are at the start of a run.
    WarmUp,
    /// A warning has had one high answer, and waits for a second.
    Unconfirmed,
    /// The judge confirmed that the worker is stuck, is off track or breaks the rules.
    Warning,
    /// The worker has been silent for too long.
    Hang,
    /// The worker repeats the same tool calls.
    Loop,
    WorkerCrashed,
    /// The model's provider is down. The run waits, or escalates if that outlasts the deadline.
    ProviderOutage,
    EmptyReply,
    /// The judge was asked about the worker's reply. Any resume for it is a separate decision.
    ReplyChecked,
    /// The reply promises more work, or admits that some is left.
    BackToWork,
    /// Some of the worker's changes are in a stash, on a branch or in another worktree.
    WorkElsewhere,
    /// The job may be done, but the work is not ready to be handed in.
    TidyUp,
    VerifierNeeded,
    /// Every condition for FINISH is met.
    #[serde(rename = "gates-open")]
    #[strum(serialize = "gates-open")]
    GatesPassed,
    Cancelled,
    /// Foreman itself failed.
    Failure,
    /// The judge's provider refused the request, as it does for a wrong key.
    JudgeRejected,
    /// A condition for FINISH is not met. The worker is sent back, or the run escalates.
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
    /// Why it was decided, in words for a person.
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
