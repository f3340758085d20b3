//! The lines of a timeline.

use serde::{Deserialize, Serialize};

use super::{
    Commit, Decision, Gate, Inspection, Judgement, Proof, Question, RunSummary, ToolCall, TreeState, VerifierRun,
};
use super::{CommitId, RunId, TreeId};
use crate::settings::{JudgeKind, Settings};

/// Raise it, with a migration in the reader, when an older reader would misread a timeline.
pub const FORMAT: u64 = 1;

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
        text: String,
    },
    ToolStarted {
        tool: String,
        input: String,
    },
    ToolFinished(ToolCall),
    Spent(Spend),
    SteerDelivered,
    TurnEnded {
        turn: u64,
        reply: String,
        work: TreeState,
    },
    WorkerFailed {
        turn: u64,
        fault: AgentError,
        message: String,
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
        message: String,
    },
    Decided(Decision),
    Ended(Box<RunSummary>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub format: u64,
    pub foreman_version: String,
    pub run: RunId,
    pub started_at: jiff::Timestamp,
    /// The commit that the work is measured from.
    pub base: CommitId,
    /// The base, with whatever was uncommitted at the start.
    pub start_tree: TreeId,
    /// The repository's rules for agents, as they were at the start.
    pub rules: String,
    pub judge: JudgeInfo,
    pub worker: Capabilities,
    pub mode: Mode,
    pub questions: Vec<Question>,
    pub settings: Settings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JudgeInfo {
    /// Never `auto`: this is what was picked.
    pub kind: JudgeKind,
    pub model: Option<String>,
}

impl JudgeInfo {
    pub fn reads_the_job(&self) -> bool {
        self.kind != JudgeKind::Offline
    }
}

impl std::fmt::Display for JudgeInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{} ({model})", self.kind),
            None => self.kind.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capabilities {
    /// Takes a message in mid-turn.
    pub steers: bool,
    /// Remembers earlier turns.
    #[serde(rename = "converses")]
    pub resumable: bool,
    pub reports_cost: bool,
    pub reports_tokens: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mode {
    /// A worker does the job.
    Work,
    /// A person approved saved work. A worker starts only if another gate is shut.
    Approved { work: TreeState, waiver: Waiver },
    /// Somebody else's work is put through the gates, with no worker.
    #[serde(rename = "check")]
    GatesOnly { work: TreeState },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub by: String,
    pub tree: TreeId,
    pub gates: Vec<Gate>,
}

/// Totals for the run so far, as far as the agent reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: u64,
    pub cost_usd: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentError {
    Credentials,
    Quota,
    /// The agent stopped itself at the cost limit.
    Budget,
    /// The agent cannot run as it is set up.
    Setup,
    Outage,
    Overflow,
    Crash,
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
    pub instruction: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub work: TreeState,
    pub changed_files: Vec<String>,
    pub commits: Vec<Commit>,
    /// Why the work did not get where it had to go.
    pub problem: Option<String>,
}
