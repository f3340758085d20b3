//! What the policy asks the supervisor to do. The policy only decides, and has no I/O of its own.
//!
//! The *worker* is the agent that does the job, and the *verifier* an agent that reviews its work.
//! The *judge* answers yes/no questions about the run, and one set of its answers is an
//! *assessment*. `verify` is the user's command that must pass, and the *base* is the code as it
//! was before any work.
//!
//! A *tree* is one state of the files, and a *finding* is something suspect in the change, such as
//! a skipped test. The *timeline* is the record of the run. Times are in milliseconds.

use std::sync::Arc;

use super::{
    recent_activity::RecentActivity, reply_class::WorkLeft, standing_probes::StandingProbe,
};
use crate::{
    model::{
        Actor, BaselineRun, ConversationId, Decision, Gate, Inspection, Outcome, Probe, Proof,
        QuestionId, RequestId, RunSummary, Spend, TreeId, TreeState, TurnId, VerifierVerdict,
    },
    secrets::Redacted,
};

/// One thing that the policy wants done.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Add the decision to the timeline. What it calls for follows as effects of its own.
    Record(Decision),
    /// Begin this task, and pass its result to the policy when it comes.
    Start(Task),
    /// Send `Woke` at this time since the start. It replaces any earlier time.
    WakeAt(u64),
    /// The event decided nothing, because the run is in this phase. It is only for the debug log.
    Ignored { phase: &'static str },
    /// Add the summary to the timeline. It is the last effect of a run.
    End(Box<RunSummary>),
}

/// Work for the executor, the part of the supervisor that does the I/O. The results come back as
/// the events that are named here.
///
/// A task names the agent, the turn or the tree that it is about, and never means "the latest".
/// The job and the base are not named, since a run has one of each.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Task {
    /// Make a clean copy of the project, and run `verify` on the base there. Gives `BaselineEnded`.
    RunBaseline { within_ms: u64 },
    /// Ask the judge about the job. Gives `JobChecked`.
    CheckJob,
    /// Ask the verifier's agent for one word, to see that it works. Gives `VerifierTried`.
    TryVerifier { turn: TurnId, allowance: Allowance },
    /// Run one turn of the worker. Gives its activity, and then `TurnEnded`, `WorkerFailed` or
    /// `WorkerStopped`.
    RunWorker(WorkerOrder),
    /// Send a message to an agent in mid-turn. Gives `SteerDelivered` once its model has it.
    Steer { agent: Actor, message: String },
    /// End an agent's turn early. The result comes from the task that started the turn.
    Stop(Actor),
    /// Ask the judge about the state of the run, in place of any assessment that is under way.
    /// Gives `Assessed`, `Unchanged` or `SnapshotFailed`.
    Assess(AssessmentOrder),
    /// Ask the judge about a final reply. Gives `ReplyChecked`.
    CheckReply {
        turn: TurnId,
        reply: Redacted,
        /// A question about the job that is still unanswered.
        also_ask: Option<QuestionId>,
    },
    /// Have a model or a template word the message for a worker that stopped early. Gives
    /// `InstructionWritten`.
    WriteInstruction(InstructionOrder),
    /// Run `verify` and look for findings. Gives `Inspected`.
    Inspect {
        turn: TurnId,
        work: TreeState,
        /// The time for any runs of `verify` after the first. The first is needed in any case.
        within_ms: u64,
    },
    /// Run the tests of a tree that has been inspected on the old code, and on copies of the tree
    /// with a deliberate fault. Gives `Proved`.
    Prove { tree: TreeId, within_ms: u64 },
    /// Run one turn of the verifier. Gives `VerifierEnded`.
    RunVerifier(Box<VerifierOrder>),
    /// Run scripts of the verifier's on a tree that has been inspected, and on the old code. Gives
    /// `Probed`, in which each has its results.
    RunProbes {
        turn: TurnId,
        tree: TreeId,
        probes: Vec<Probe>,
        within_ms: u64,
    },
    /// Stop every other task, and save the work. Gives `Saved`.
    Save(SaveOrder),
}

/// One turn for the worker.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkerOrder {
    pub turn: TurnId,
    pub prompt: Prompt,
    /// The conversation to go on with. `None` starts a new one.
    pub conversation: Option<ConversationId>,
    pub allowance: Allowance,
    pub time_left_ms: u64,
    /// How `verify` failed at the base, or why it could not be run there.
    pub failing_baseline: Option<Box<BaselineRun>>,
}

/// What the worker is told at the start of a turn. The job's text is left to the executor, because
/// the policy knows it only with its secrets masked.
#[derive(Clone, Debug, PartialEq)]
pub enum Prompt {
    /// The job alone, for a run's first worker.
    Job,
    /// The job, and that an earlier run has worked on the checkout.
    Continued,
    /// The job and then this instruction, for a worker that remembers no earlier turn.
    JobAndInstruction(String),
    /// The job, why the last worker was stopped, and what that one tried.
    Handover { why: String, tried: String },
    /// This instruction alone, in a conversation that already has the job.
    Instruction(String),
}

/// What has been spent before an agent's turn, and what is left for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    /// What this agent's conversation has used. An agent reports the total of its conversation.
    pub spent_here: Spend,
    /// The part of `spent_here` that earlier runs used, which does not count against this one.
    pub inherited: Spend,
    /// What the run's other conversations have used.
    pub spent_elsewhere: Spend,
    /// What is left of the run's cost limit. `None` if it has no such limit.
    pub usd_left: Option<f64>,
}

impl Allowance {
    /// The run's total, given that the agent reports `conversation` as the total of its own
    /// conversation.
    pub fn run_total(&self, conversation: Spend) -> Spend {
        let mut own = conversation - self.inherited;
        // An agent that was killed may have forgotten its last costs.
        own.cost_usd = own.cost_usd.max(0.0);
        self.spent_elsewhere + own
    }
}

/// One assessment for the judge.
#[derive(Clone, Debug, PartialEq)]
pub struct AssessmentOrder {
    pub request: RequestId,
    pub turn: TurnId,
    /// The work at the end of the turn. `None` in mid-turn, when the checkout is to be captured.
    pub work: Option<TreeState>,
    /// If the checkout is still in this state, the judge would see nothing new and is not called.
    pub skip_if_work_is: Option<TreeState>,
    /// The latest events and decisions, which the judge is shown.
    pub recent: Arc<RecentActivity>,
}

/// What the writer, a model or a template, needs to word the message that sends a worker back.
#[derive(Clone, Debug, PartialEq)]
pub struct InstructionOrder {
    pub turn: TurnId,
    pub reply: Redacted,
    /// How the reply shows that the job is not done.
    pub work_left: WorkLeft,
    /// What the worker has recently said and done.
    pub activity: String,
}

/// One turn for the verifier, with the facts that it is shown.
#[derive(Clone, Debug, PartialEq)]
pub struct VerifierOrder {
    pub turn: TurnId,
    pub work: TreeState,
    pub reply: Redacted,
    /// The result of `verify`, and the findings.
    pub inspection: Inspection,
    /// Whether some test fails on the base and passes on the work, if that was tried.
    pub proof: Option<Proof>,
    /// The conditions for finishing the run that a person's approval has waived for this work.
    pub waived: Vec<Gate>,
    /// Why the verifier's last verdict on this work could not be used, if it gave one.
    pub last_error: Option<Redacted>,
    /// That verdict, if its own probes contradicted it.
    pub refused: Option<VerifierVerdict>,
    pub earlier: Option<EarlierReview>,
    /// The probes of earlier reviews, with their results on this work.
    pub probes: Vec<StandingProbe>,
    pub allowance: Allowance,
}

/// The latest verdict that counted, and the tree that it was about.
#[derive(Clone, Debug, PartialEq)]
pub struct EarlierReview {
    pub tree: TreeId,
    pub verdict: VerifierVerdict,
}

/// What to save at the end of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct SaveOrder {
    /// The work that was checked. `None` if the run ends in mid-turn, when the checkout is saved as
    /// it is.
    pub work: Option<TreeState>,
    pub outcome: Outcome,
    /// The verifier's one-line summary of the change, for a commit or a pull request.
    pub title: Option<Redacted>,
}
