//! The first line of a timeline: all that is fixed for the length of a run.
//!
//! A timeline is the file that records a run. With this line and the events after it, the run can
//! be replayed and reported on without its checkout or its settings file. The *worker* is the agent
//! that does the job, the *judge* is the model that answers yes/no questions about it, and a *gate*
//! is a condition for the job to count as done.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    agent::{Capabilities, KeyHolders, Spend},
    config::{JudgeKind, RunConfig, WorkerKind},
    gate::Gate,
    ids::{CommitId, ConversationId, RunId, TreeId},
    probe::Probe,
    question::{Question, QuestionKind},
    tokens::Role,
    work::TreeState,
};
use crate::secrets::Redacted;

/// The version of the timeline's format that this Foreman writes.
///
/// Raise it when an older reader would misread a timeline, or when a line gains a required field,
/// and add a step to `timeline/migration.rs`.
pub const FORMAT: u64 = 3;

/// What a run starts from, and the settings that it runs with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The format in which the timeline was begun. It keeps that value when an older one is read.
    pub format: u64,
    pub foreman_version: String,
    pub run: RunId,
    pub started_at: jiff::Timestamp,
    /// The commit that the work is measured from.
    pub base: CommitId,
    /// The git tree of all the files at the start: the base, with whatever was uncommitted.
    pub start_tree: TreeId,
    /// The repository's rules for agents, as they were at the start.
    pub rules: Redacted,
    pub judge: JudgeInfo,
    /// What the worker's agent can do, such as take a message in mid-turn.
    pub worker: Capabilities,
    /// Which of the model's credentials the worker had, and which were kept from it.
    #[serde(default)]
    pub keys: KeyHolders,
    /// The agent that reviews the work. `None` if there is none, or if it is the worker's, set up as
    /// the worker is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verifier: Option<VerifierInfo>,
    pub mode: Mode,
    /// The earlier run that this one goes on from, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<Continues>,
    /// Whether the run is to end at once unless `verify`, the user's test command, passes on the
    /// base. An earlier run of the job has shown that no work finishes without that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_a_green_base: bool,
    /// For a repair of a pull request's CI: the tree on which that fails, and which so cannot finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ci_fails_on: Option<TreeId>,
    /// The questions that the judge is asked each time that it assesses the run, with their
    /// thresholds.
    pub questions: Vec<Question>,
    pub settings: RunConfig,
}

impl Start {
    /// What the agent in `role` can do.
    pub fn capabilities_of(&self, role: Role) -> Capabilities {
        match &self.verifier {
            Some(verifier) if role == Role::Verifier => verifier.capabilities,
            _ => self.worker,
        }
    }

    pub fn questions_of(&self, kind: QuestionKind) -> impl Iterator<Item = &Question> {
        self.questions
            .iter()
            .filter(move |question| question.kind == kind)
    }
}

/// The run that this one goes on from, on the same base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Continues {
    pub run: RunId,
    /// The conversation of that run's worker, if this run's worker is to resume it.
    pub conversation: Option<Conversation>,
    /// The scripts with which earlier verifiers tested the work. This run runs them again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<Probe>,
}

impl Continues {
    /// Goes on from `run`, with a new conversation.
    pub fn run(run: &RunId) -> Self {
        Self {
            run: run.clone(),
            conversation: None,
            probes: Vec::new(),
        }
    }
}

/// A worker's conversation, with the tokens and money that it has used so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: ConversationId,
    pub spent: Spend,
}

/// A verifier that has an agent, a model, arguments or a command of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifierInfo {
    pub agent: WorkerKind,
    /// `None` if the choice was left to the agent.
    pub model: Option<Redacted>,
    pub capabilities: Capabilities,
    pub keys: KeyHolders,
}

impl fmt::Display for VerifierInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{} ({model})", self.agent),
            None => self.agent.fmt(f),
        }
    }
}

/// The judge that a run uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JudgeInfo {
    /// The kind of judge that was picked, and so never `auto`, the setting that leaves the pick to
    /// Foreman.
    pub kind: JudgeKind,
    pub model: Option<Redacted>,
}

impl JudgeInfo {
    /// Whether the judge has a model. The `Offline` judge, which users know as `rules`, has none,
    /// and cannot read any text.
    pub fn reads_the_job(&self) -> bool {
        self.kind != JudgeKind::Offline
    }
}

impl fmt::Display for JudgeInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{} ({model})", self.kind),
            None => self.kind.fmt(f),
        }
    }
}

/// Whose work a run judges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mode {
    /// A worker does the job.
    Work,
    /// A person approved saved work. A worker starts only if a gate fails that `waiver` does not
    /// cover.
    Approved { work: TreeState, waiver: Waiver },
    /// Somebody else's work, such as a pull request, is put through the gates with no worker.
    #[serde(rename = "check")]
    GatesOnly {
        work: TreeState,
        /// Whether an agent may review it.
        #[serde(default)]
        has_verifier: bool,
    },
    /// One request of a person to their own agent, which Foreman sees through hooks.
    Attached {
        /// Whether Foreman runs the user's test command and looks for suspect changes when files
        /// have changed. It does so only in a repository that the person has trusted.
        has_checks: bool,
    },
}

impl Mode {
    /// Whether an agent may be started to do the job.
    pub fn allows_worker(&self) -> bool {
        !matches!(self, Self::GatesOnly { .. })
    }

    /// Whether an agent may be started to review the work.
    pub fn allows_verifier(&self) -> bool {
        match self {
            Self::GatesOnly { has_verifier, .. } => *has_verifier,
            Self::Work | Self::Approved { .. } | Self::Attached { .. } => true,
        }
    }

    pub fn is_attached(&self) -> bool {
        matches!(self, Self::Attached { .. })
    }
}

/// A person's approval of work that fails some gates. It holds for exactly one git tree, so any
/// further change has to pass them again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    /// The person's login.
    pub by: String,
    pub tree: TreeId,
    pub gates: Vec<Gate>,
}
