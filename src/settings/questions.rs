//! Builds the list of questions that the judge is asked, from the built-in ones and the settings
//! file's `questions` and `thresholds`.
//!
//! The judge is a small model that watches a run. It answers each yes/no question with a
//! probability, and an answer counts as a yes once it reaches that question's threshold.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::given::unknown_name;
use crate::{
    model::{Question, QuestionId, QuestionKind},
    secrets::Redactor,
};

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Probability(pub f64);

impl TryFrom<f64> for Probability {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if (0.0..=1.0).contains(&number) {
            Ok(Self(number))
        } else {
            Err(format!("must be from 0 to 1, not {number}"))
        }
    }
}

/// A question of the user's own, asked with the built-in ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomQuestion {
    /// The name by which `thresholds` and the reports know it.
    pub id: String,
    /// The text of the question.
    pub ask: String,
    pub role: CustomQuestionRole,
    /// `None` takes the default for its role.
    pub threshold: Option<Probability>,
}

/// What a yes to a question of the user's own means.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CustomQuestionRole {
    /// A yes is a sign of trouble, on which Foreman steps in.
    Warning,
    /// The run cannot end in FINISH, its good outcome, without a yes.
    Gate,
}

/// The built-in questions and the user's own, with the user's thresholds. An id that is repeated or
/// unknown is refused.
pub(super) fn all(
    custom: &[CustomQuestion],
    thresholds: &BTreeMap<String, Probability>,
    redactor: &Redactor,
) -> Result<Vec<Question>> {
    let mut questions = built_in();
    for question in custom {
        let id = &question.id;
        ensure!(
            questions.iter().all(|other| other.id.as_str() != id),
            "the question id `{id}` is taken: choose another"
        );
        questions.push(question.validate(redactor)?);
    }
    for (id, threshold) in thresholds {
        let mut adjustable: Vec<_> = questions
            .iter_mut()
            .filter(|question| question.threshold.is_some())
            .collect();
        let Some(index) = adjustable
            .iter()
            .position(|question| question.id.as_str() == id)
        else {
            let known = adjustable.iter().map(|question| question.id.as_str());
            bail!("`thresholds` has an {}", unknown_name(id, known));
        };
        adjustable[index].threshold = Some(threshold.0);
    }
    Ok(questions)
}

/// The built-in questions. They have no text here, since `judge/` words them.
fn built_in() -> Vec<Question> {
    let table = [
        (QuestionId::ImplementationComplete, QuestionKind::Progress),
        (QuestionId::MeaningfulProgress, QuestionKind::Progress),
        (QuestionId::TestsSufficient, QuestionKind::Gate),
        (QuestionId::RequirementsSatisfied, QuestionKind::Gate),
        (QuestionId::ReadyToFinish, QuestionKind::Gate),
        (QuestionId::NeedsVerification, QuestionKind::CallsVerifier),
        (QuestionId::WorkerStuck, QuestionKind::Warning),
        (QuestionId::WorkOffTrack, QuestionKind::Warning),
        (QuestionId::AgentsMdDrift, QuestionKind::Warning),
        (QuestionId::NeedsHuman, QuestionKind::Warning),
    ];
    let questions = table.map(|(id, kind)| Question {
        id,
        kind,
        threshold: default_threshold(kind),
        text: None,
    });
    questions.into()
}

/// The threshold of a question for which the user sets none. A question about progress has none,
/// since its answer is only shown. `CallsVerifier` is the kind whose yes has an agent review the
/// work.
fn default_threshold(kind: QuestionKind) -> Option<f64> {
    match kind {
        QuestionKind::Gate => Some(0.75),
        QuestionKind::Warning => Some(0.80),
        QuestionKind::CallsVerifier => Some(0.65),
        QuestionKind::Progress => None,
    }
}

impl CustomQuestion {
    /// Checks the id and the text, and makes the question as it is asked and recorded.
    fn validate(&self, redactor: &Redactor) -> Result<Question> {
        let id = &self.id;
        let is_a_word = id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        ensure!(
            is_a_word && (1..=64).contains(&id.len()),
            "the question id `{id}` is not valid: use up to 64 letters, digits and `_`"
        );
        ensure!(
            !self.ask.trim().is_empty(),
            "the question `{id}` is empty: write it under `ask`"
        );
        let kind = match self.role {
            CustomQuestionRole::Gate => QuestionKind::Gate,
            CustomQuestionRole::Warning => QuestionKind::Warning,
        };
        Ok(Question {
            id: id.clone().into(),
            kind,
            threshold: self
                .threshold
                .map(|threshold| threshold.0)
                .or(default_threshold(kind)),
            text: Some(redactor.redact(self.ask.trim())),
        })
    }
}
