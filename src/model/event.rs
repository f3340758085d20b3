//! The events of a run, each of which is one line of its timeline, `timeline.jsonl`.
//!
//! The policy, the code that decides what a run does, goes by these events and nothing else, so a
//! stored run can be replayed. The *worker* is the agent that does the job, and a *turn* lasts from
//! a prompt to its reply. The *verifier* is an agent that reviews the work. The *judge* answers
//! yes/no questions about the run, and the *writer* words the message for a worker that stopped
//! early.
//!
//! The stored names are a public format, which `docs/commands.md` lists. Where the code has another
//! name, `#[serde(rename)]` keeps the stored one.

use serde::{Deserialize, Serialize};

use super::{
    agent::{AgentError, AgentFailure, NoticeKind, ProviderError, Spend, ToolCall},
    checks::{BaselineRun, Inspection, Proof},
    decision::Decision,
    ids::{ConversationId, RequestId, TurnId},
    probe::ProbeResults,
    question::Judgement,
    start::Start,
    summary::RunSummary,
    tokens::{Role, TokenCount},
    verdict::VerifierRun,
    work::{Saved, TreeState},
};
use crate::secrets::Redacted;

/// One line of a timeline: an event, and when it happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The milliseconds since the start of the run.
    pub at_ms: u64,
    #[serde(flatten)]
    pub event: Event,
}

/// The agent that an event comes from, or that a task is for: its role, and its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    pub role: Role,
    /// A verifier has the number of the worker's turn that it reviews.
    pub turn: TurnId,
}

impl Actor {
    pub fn worker(turn: TurnId) -> Self {
        let role = Role::Worker;
        Self { role, turn }
    }

    pub fn verifier(turn: TurnId) -> Self {
        let role = Role::Verifier;
        Self { role, turn }
    }

    pub fn is_worker(self) -> bool {
        self.role == Role::Worker
    }
}

/// The most refused hosts that a run records, so that a program which tries many names fills neither
/// memory nor the report.
pub const MAX_REFUSED_HOSTS: usize = 50;

/// Something that happened in a run. The last two are the policy's output, and the rest its input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The run began. This is always the first line.
    Started(Box<Start>),
    /// The user's test command, `verify`, has run on the code as it was before any work.
    #[serde(rename = "baseline")]
    BaselineEnded(Box<BaselineRun>),
    /// The judge answered the questions about the job itself.
    #[serde(rename = "screened")]
    JobChecked(Judgement),
    /// A verifier with settings of its own was asked for one word, before any worker was started.
    VerifierTried { failure: Option<AgentFailure> },

    /// An agent named its conversation, so a later turn can resume it.
    #[serde(rename = "conversation")]
    ConversationOpened {
        #[serde(flatten)]
        by: Actor,
        id: ConversationId,
    },
    /// An agent said or printed something. Of a flood of output only samples are recorded, and an
    /// empty text is only a sign of life.
    Output {
        #[serde(flatten)]
        by: Actor,
        text: Redacted,
    },
    ToolStarted {
        #[serde(flatten)]
        by: Actor,
        tool: Redacted,
        input: Redacted,
    },
    ToolFinished {
        #[serde(flatten)]
        by: Actor,
        #[serde(flatten)]
        call: ToolCall,
    },
    /// An agent reported that it has used more tokens or money.
    Spent {
        #[serde(flatten)]
        by: Actor,
        /// What all the run's agents have reported so far, and not this one alone.
        #[serde(flatten)]
        total: Spend,
    },
    /// A model call ended. These are Foreman's own totals of tokens so far, for each role.
    TokensCounted(TokenCount),
    /// One of an agent's model calls failed. The agent may try it again by itself.
    ProviderFailed {
        #[serde(flatten)]
        by: Actor,
        #[serde(flatten)]
        error: ProviderError,
    },
    /// The run's network is restricted to allowed hosts, and this one was refused for the first
    /// time.
    HostRefused { host: Redacted },
    /// Something held an agent back, such as a denied tool.
    Notice {
        #[serde(flatten)]
        by: Actor,
        kind: NoticeKind,
        text: Redacted,
    },
    /// An agent has passed Foreman's mid-turn messages on to its model.
    SteerDelivered {
        #[serde(flatten)]
        by: Actor,
    },

    /// The worker replied, and left the checkout in the state `work`.
    TurnEnded {
        turn: TurnId,
        reply: Redacted,
        work: TreeState,
    },
    /// The worker's turn ended in an error, with no reply.
    WorkerFailed {
        turn: TurnId,
        fault: AgentError,
        message: Redacted,
    },
    /// The worker's turn ended because Foreman stopped it.
    WorkerStopped { turn: TurnId },

    /// The judge answered the questions about the state of the run.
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
    /// The judge answered the questions about the worker's reply.
    #[serde(rename = "reviewed")]
    ReplyChecked(ReplyCheck),
    /// The writer was asked for a message to a worker that stopped early.
    #[serde(rename = "instructed")]
    InstructionWritten {
        turn: TurnId,
        /// `None` if the writer found nothing to order.
        instruction: Option<Redacted>,
    },
    /// `verify` has run on the work, and the change has been searched for findings, such as a
    /// skipped test.
    Inspected(Box<Inspection>),
    /// Foreman has looked for a test that fails on the old code and passes on the work.
    Proved(Box<Proof>),
    /// The verifier's turn ended, with or without a verdict.
    #[serde(rename = "verified")]
    VerifierEnded(VerifierRun),
    /// Foreman has run scripts of the verifier's on the work and on the old code.
    Probed(ProbeResults),

    /// The work was saved, as far as it could be.
    Saved(Saved),
    /// A time that the policy asked for has come.
    Woke,
    /// A person or a signal cancelled the run.
    Cancelled,
    /// Foreman itself could not go on.
    Failed { message: Redacted },

    /// The policy took a decision.
    Decided(Decision),
    /// The run is over. This is the last line, unless Foreman was killed before it.
    Ended(Box<RunSummary>),
}

/// The judge's answers about one snapshot of the run: its recent activity and its diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    /// The policy's request that this answers.
    #[serde(rename = "ask")]
    pub request: RequestId,
    pub turn: TurnId,
    /// The state of the checkout that the judge was shown.
    pub work: TreeState,
    #[serde(flatten)]
    pub judgement: Judgement,
}

/// The judge's answers about the reply with which a worker ended its turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplyCheck {
    pub turn: TurnId,
    #[serde(flatten)]
    pub judgement: Judgement,
}
