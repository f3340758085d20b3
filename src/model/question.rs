//! The questions that a judge is asked, and its answers.
//!
//! The judge is usually a small model, which answers each yes/no question with the probability of a
//! yes. It is asked about the job before a run, about the run at intervals (an assessment), and
//! about each final reply of the worker, the agent that does the job. The policy, which takes a
//! run's decisions, compares the answers with thresholds, and decides.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::secrets::Redacted;

/// The name of a question, as it is sent to a judge and stored. `judge/questions.rs` has the wording.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::EnumString, strum::AsRefStr,
)]
#[serde(from = "String", into = "String")]
#[strum(serialize_all = "snake_case")]
pub enum QuestionId {
    // These are asked in each assessment.
    ImplementationComplete,
    MeaningfulProgress,
    TestsSufficient,
    RequirementsSatisfied,
    ReadyToFinish,
    /// Does the work need an independent review?
    NeedsVerification,
    WorkerStuck,
    WorkOffTrack,
    /// Does the work break the repository's rules for agents, such as `AGENTS.md`?
    AgentsMdDrift,
    NeedsHuman,
    // These are asked about the job.
    /// Is the job a command to do work, and not a question?
    WorkRequested,
    JobConflictsWithRules,
    // These are asked about a final reply.
    NextActionAnnounced,
    UnfinishedReported,
    Blocked,
    NeedsPermission,
    Postponed,
    Refused,
    /// A question of the user's own.
    #[strum(default, transparent)]
    Custom(String),
}

impl QuestionId {
    pub fn as_str(&self) -> &str {
        self.as_ref()
    }
}

impl From<String> for QuestionId {
    fn from(name: String) -> Self {
        // Any name converts, since one that is not built in becomes `Custom`.
        Self::from(name.as_str())
    }
}

impl From<QuestionId> for String {
    fn from(id: QuestionId) -> Self {
        id.as_str().to_owned()
    }
}

impl fmt::Display for QuestionId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// What the policy does with an answer that meets its threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// The threshold must be met for the job to count as done.
    Gate,
    /// Sends the worker a message in mid-turn, stops it, or asks a person.
    Warning,
    /// Has a verifier, a second agent, review the work.
    CallsVerifier,
    /// The answer is shown, and not acted on.
    Progress,
}

/// One question of an assessment.
///
/// A run's record stores the questions, so that an old run is read with the thresholds that it had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: QuestionId,
    #[serde(rename = "role")]
    pub kind: QuestionKind,
    pub threshold: Option<f64>,
    /// The wording of a question of the user's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<Redacted>,
}

impl Question {
    /// Whether the answer meets the threshold, or `None` if it is unknown or there is no threshold.
    pub fn met(&self, answers: &Answers) -> Option<bool> {
        answers.meets(&self.id, self.threshold?)
    }

    /// Whether it is a gate from the user's settings file, which only a model can answer.
    pub fn is_custom_gate(&self) -> bool {
        self.kind == QuestionKind::Gate && matches!(self.id, QuestionId::Custom(_))
    }
}

/// For each question that was asked, the probability of a yes. `None` is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answers(IndexMap<QuestionId, Option<f64>>);

impl Answers {
    /// The answer to `id`, or `None` if it is unknown or was not asked for.
    pub fn get(&self, id: &QuestionId) -> Option<f64> {
        self.0.get(id).copied().flatten()
    }

    pub fn was_asked(&self, id: &QuestionId) -> bool {
        self.0.contains_key(id)
    }

    /// Whether the answer to `id` is at least `threshold`, or `None` if it is unknown.
    pub fn meets(&self, id: &QuestionId, threshold: f64) -> Option<bool> {
        self.get(id).map(|probability| probability >= threshold)
    }

    /// Each question that was asked, with its answer if it has one.
    pub fn all(&self) -> impl Iterator<Item = (&QuestionId, Option<f64>)> {
        self.0.iter().map(|(id, answer)| (id, *answer))
    }

    /// Each question that has an answer, with that answer.
    pub fn known(&self) -> impl Iterator<Item = (&QuestionId, f64)> {
        self.0
            .iter()
            .filter_map(|(id, answer)| Some((id, (*answer)?)))
    }
}

impl FromIterator<(QuestionId, Option<f64>)> for Answers {
    fn from_iter<I: IntoIterator<Item = (QuestionId, Option<f64>)>>(answers: I) -> Self {
        Self(answers.into_iter().collect())
    }
}

/// The result of one call to the judge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub answers: Answers,
    /// The model that answered, which may be more exact than the alias that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Redacted>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    pub latency_ms: u64,
    /// Why there are no answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Redacted>,
    /// Whether the error lies in the key, the model's name or the URL, so that waiting will not fix
    /// it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rejected: bool,
    /// Whether the run's judge met such an error, and the worker's own agent answered in its place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fell_back: bool,
}
