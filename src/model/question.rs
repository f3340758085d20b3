//! The questions that a judge is asked, by the ids that go on the wire, and its answers.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::secrets::Redacted;

pub const IMPLEMENTATION_COMPLETE: &str = "implementation_complete";
pub const TESTS_SUFFICIENT: &str = "tests_sufficient";
pub const REQUIREMENTS_SATISFIED: &str = "requirements_satisfied";
pub const NEEDS_VERIFICATION: &str = "needs_verification";
pub const READY_TO_FINISH: &str = "ready_to_finish";
pub const MEANINGFUL_PROGRESS: &str = "meaningful_progress";
pub const WORKER_STUCK: &str = "worker_stuck";
pub const WORK_OFF_TRACK: &str = "work_off_track";
pub const AGENTS_MD_DRIFT: &str = "agents_md_drift";
pub const NEEDS_HUMAN: &str = "needs_human";

pub const WORK_REQUESTED: &str = "work_requested";
pub const JOB_CONFLICTS_WITH_RULES: &str = "job_conflicts_with_rules";

pub const NEXT_ACTION_ANNOUNCED: &str = "next_action_announced";
pub const UNFINISHED_REPORTED: &str = "unfinished_reported";
pub const BLOCKED: &str = "blocked";
pub const NEEDS_PERMISSION: &str = "needs_permission";
pub const POSTPONED: &str = "postponed";
pub const REFUSED: &str = "refused";

/// What the policy does with an answer that meets its threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// Must be met for FINISH.
    Gate,
    Warning,
    CallsVerifier,
    /// Shown, and not acted on.
    Progress,
}

/// One question of an assessment. The timeline stores them, so it is read with its own thresholds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub role: QuestionKind,
    pub threshold: Option<f64>,
    /// The wording of a question of the user's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<Redacted>,
}

impl Question {
    pub fn is_built_in_warning(id: &str) -> bool {
        [WORKER_STUCK, WORK_OFF_TRACK, AGENTS_MD_DRIFT, NEEDS_HUMAN].contains(&id)
    }

    /// Whether the answer meets the threshold, or `None` when it is unknown.
    pub fn met(&self, answers: &Answers) -> Option<bool> {
        answers.meets(&self.id, self.threshold?)
    }
}

/// A probability for each question that was asked; `None` is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answers(pub IndexMap<String, Option<f64>>);

impl Answers {
    pub fn get(&self, id: &str) -> Option<f64> {
        self.0.get(id).copied().flatten()
    }

    pub fn meets(&self, id: &str, threshold: f64) -> Option<bool> {
        self.get(id).map(|probability| probability >= threshold)
    }

    pub fn known(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0
            .iter()
            .filter_map(|(id, answer)| Some((id.as_str(), (*answer)?)))
    }
}

impl<S: Into<String>> FromIterator<(S, Option<f64>)> for Answers {
    fn from_iter<I: IntoIterator<Item = (S, Option<f64>)>>(answers: I) -> Self {
        Self(
            answers
                .into_iter()
                .map(|(id, answer)| (id.into(), answer))
                .collect(),
        )
    }
}

/// The result of one call to the judge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub answers: Answers,
    /// The model that answered, which an alias hides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Redacted>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    pub latency_ms: u64,
    /// Why there are no answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Redacted>,
}
