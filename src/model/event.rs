//! The lines of a timeline.

use serde::{Deserialize, Serialize};

use super::{
    agent::{AgentError, Spend},
    checks::{Inspection, Proof, VerifierRun},
    decision::Decision,
    question::Judgement,
    start::Start,
    step::ToolCall,
    summary::RunSummary,
    work::{Saved, TreeState},
};
use crate::secrets::Redacted;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Since the start of the run.
    pub at_ms: u64,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Started(Box<Start>),
    /// The judge's view of the job, before any worker.
    #[serde(rename = "screened")]
    JobChecked(Judgement),
    /// The worker said or printed something. A flood is sampled.
    Output {
        text: Redacted,
    },
    ToolStarted {
        tool: Redacted,
        input: Redacted,
    },
    ToolFinished(ToolCall),
    Spent(Spend),
    SteerDelivered,
    TurnEnded {
        turn: u64,
        reply: Redacted,
        work: TreeState,
    },
    WorkerFailed {
        turn: u64,
        fault: AgentError,
        message: Redacted,
    },
    WorkerStopped {
        turn: u64,
    },
    Assessed(Assessment),
    /// The snapshot was the same as the last one, so the judge was not called.
    Unchanged {
        ask: u64,
    },
    #[serde(rename = "reviewed")]
    ReplyChecked(ReplyCheck),
    Inspected(Inspection),
    Proved(Proof),
    #[serde(rename = "verified")]
    VerifierEnded(VerifierRun),
    Saved(Saved),
    /// A time that the policy asked for has come.
    Woke,
    Cancelled,
    /// Foreman itself could not go on.
    Failed {
        message: Redacted,
    },
    Decided(Decision),
    Ended(Box<RunSummary>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    /// Which of the policy's requests this answers.
    pub ask: u64,
    pub turn: u64,
    pub work: TreeState,
    #[serde(flatten)]
    pub judgement: Judgement,
}

/// Back to Work's look at a final reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplyCheck {
    pub turn: u64,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub reason: String,
    pub instruction: Option<Redacted>,
}
