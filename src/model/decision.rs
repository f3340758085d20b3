//! What the policy decided, and why.
//!
//! The policy is the code that takes every decision of a run. Each [`Decision`] is a line of the
//! run's timeline (its record), with an [`Action`] for what happens next and a [`Rule`] that names
//! the cause. The worker is the supervised agent, and the judge answers questions about it with
//! probabilities. A warning is a high answer to a question such as "is it stuck?". The verifier is
//! an agent that reviews the work, and `verify` is the user's test command.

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
    /// Sends the verifier a message in mid-turn.
    SteerVerifier,
    /// Ends the verifier's turn early.
    StopVerifier,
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
    /// The worker or the verifier has been silent for too long.
    Hang,
    /// The worker or the verifier repeats the same tool calls.
    Loop,
    WorkerCrashed,
    /// The model's provider is down. The run waits, or escalates if that outlasts the deadline.
    ProviderOutage,
    EmptyReply,
    /// The judge was asked about the worker's reply. Any further turn for it is a separate
    /// decision.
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
    // The rules below always escalate, except in a person's own agent, where the run just ends.
    /// The job demands what the repository's instructions for agents forbid.
    JobConflictsWithRules,
    NeedsHuman,
    /// The agent's key was rejected, its quota is spent, or it cannot start.
    WorkerError,
    Timeout,
    /// The limit on money or tokens was reached.
    BudgetSpent,
    /// Every allowed worker was stopped or crashed.
    RetriesSpent,
    /// The worker has had every further turn that is allowed.
    ResumesSpent,
    /// The worker was sent back, and changed nothing.
    NoProgress,
    /// Work is left, and the worker refuses, is blocked or otherwise may not be sent back.
    WorkerStoppedShort,
    JudgeUnavailable,
    /// The verifier passed the work, and the judge did not.
    JudgeUnconvinced,
    /// The verifier neither passed nor rejected the work.
    NoVerdict,
    /// `verify` needs a command that does not exist.
    VerifyMissing,
    /// The copy of the project in which `verify` runs, or its services, could not be prepared.
    VerifyNotRun,
    /// A scheduled job waits for `verify` to pass on the base, and it does not yet.
    BaseStillFails,
    /// A run that was to repair a pull request's CI has changed nothing, or has undone all of it.
    NotRepaired,
    /// Only what a person can approve, such as a change to a protected path, is in the way.
    NeedsApproval,
    /// The work met every condition, but could not be saved or pushed.
    NotDelivered,
}

/// One decision of the policy. Its text is Foreman's own, or has had its secrets masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub action: Action,
    pub rule: Rule,
    /// Why it was decided, in words for a person.
    pub reason: String,
    /// The numbers that the rule looked at.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub figures: IndexMap<String, f64>,
    /// What the agent is told.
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
