//! The first line of a timeline: all that is fixed for the length of a run.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    agent::{Capabilities, KeyHolders, Spend},
    config::{JudgeKind, RunConfig},
    gate::Gate,
    ids::{CommitId, ConversationId, RunId, TreeId},
    question::{Question, QuestionKind},
    work::TreeState,
};
use crate::secrets::Redacted;

/// The version of the timeline's format that this Foreman writes.
///
/// Raise it when an older reader would misread a timeline, or when a line gains a required field,
/// and add a step to `timeline/migration.rs`.
pub const FORMAT: u64 = 3;

/// What a run starts from, and the terms that it runs on.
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
    pub rules: Redacted,
    pub judge: JudgeInfo,
    pub worker: Capabilities,
    #[serde(default)]
    pub keys: KeyHolders,
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<Continues>,
    pub questions: Vec<Question>,
    pub settings: RunConfig,
}

impl Start {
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
    /// That of its worker, if this run's is to resume it.
    pub conversation: Option<Conversation>,
}

impl Continues {
    /// With a new conversation.
    pub fn run(run: &RunId) -> Self {
        Self {
            run: run.clone(),
            conversation: None,
        }
    }
}

/// A worker's conversation, with all that it has used so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: ConversationId,
    pub spent: Spend,
}

/// The judge that a run uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JudgeInfo {
    /// Never `auto`: this is what was picked.
    pub kind: JudgeKind,
    pub model: Option<Redacted>,
}

impl JudgeInfo {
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
    /// A person approved saved work. A worker starts only if another gate fails.
    Approved { work: TreeState, waiver: Waiver },
    /// Somebody else's work, such as a pull request, is put through the gates with no worker.
    #[serde(rename = "check")]
    GatesOnly { work: TreeState },
    /// One request of a person to their own agent, which Foreman sees through hooks.
    Attached {
        /// Whether changed files get `verify` and the findings.
        has_checks: bool,
    },
}

impl Mode {
    /// Whether an agent may be started, as a worker or as a verifier.
    pub fn allows_worker(&self) -> bool {
        !matches!(self, Self::GatesOnly { .. })
    }

    pub fn is_attached(&self) -> bool {
        matches!(self, Self::Attached { .. })
    }
}

/// A person's approval of some gates, for exactly one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    /// The person's login.
    pub by: String,
    pub tree: TreeId,
    pub gates: Vec<Gate>,
}
