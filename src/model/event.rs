//! The lines of a timeline.

use serde::{Deserialize, Serialize};

use super::{
    agent::{AgentError, NoticeKind, ProviderError, Spend, ToolCall},
    checks::{BaselineRun, Inspection},
    decision::Decision,
    ids::{ConversationId, RequestId, TurnId},
    proof::Proof,
    question::Judgement,
    start::Start,
    summary::RunSummary,
    tokens::TokenCount,
    verdict::VerifierRun,
    work::{Saved, TreeState},
};
use crate::secrets::Redacted;

/// One line of a timeline: an event, and when it happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Since the start of the run.
    pub at_ms: u64,
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened in a run. The last two are the policy's output, and the rest its input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Started(Box<Start>),
    #[serde(rename = "baseline")]
    BaselineEnded(Box<BaselineRun>),
    /// The judge's answers about the job, before any worker.
    #[serde(rename = "screened")]
    JobChecked(Judgement),

    /// The worker's agent named its conversation, so a later turn can resume it.
    #[serde(rename = "conversation")]
    ConversationOpened {
        turn: TurnId,
        id: ConversationId,
    },
    /// The worker said or printed something. A flood is sampled.
    Output {
        text: Redacted,
    },
    ToolStarted {
        tool: Redacted,
        input: Redacted,
    },
    ToolFinished(ToolCall),
    /// The total of all workers and verifiers so far, by their own account.
    Spent(Spend),
    /// The totals so far, after a model call.
    TokensCounted(TokenCount),
    ProviderFailed(ProviderError),
    /// The first time that a restricted network refused this host.
    HostRefused {
        host: Redacted,
    },
    Notice {
        kind: NoticeKind,
        text: Redacted,
    },
    /// The worker's model has been given the queued steering messages.
    SteerDelivered,
    TurnEnded {
        turn: TurnId,
        reply: Redacted,
        work: TreeState,
    },
    WorkerFailed {
        turn: TurnId,
        fault: AgentError,
        message: Redacted,
    },
    WorkerStopped {
        turn: TurnId,
    },

    Assessed(Assessment),
    /// The judge would have seen nothing new, so it was not called.
    Unchanged {
        #[serde(rename = "ask")]
        request: RequestId,
    },
    /// The checkout could not be read in mid-turn, so the judge was not called.
    SnapshotFailed {
        #[serde(rename = "ask")]
        request: RequestId,
        message: Redacted,
    },
    #[serde(rename = "reviewed")]
    ReplyChecked(ReplyCheck),
    /// The writer's message for a worker that stopped early. `None` if it declined to write one.
    #[serde(rename = "instructed")]
    InstructionWritten {
        turn: TurnId,
        instruction: Option<Redacted>,
    },
    Inspected(Box<Inspection>),
    Proved(Box<Proof>),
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

/// The judge's answers about one snapshot of the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    #[serde(rename = "ask")]
    pub request: RequestId,
    pub turn: TurnId,
    pub work: TreeState,
    #[serde(flatten)]
    pub judgement: Judgement,
}

/// The judge's answers about a worker's final reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplyCheck {
    pub turn: TurnId,
    #[serde(flatten)]
    pub judgement: Judgement,
}
