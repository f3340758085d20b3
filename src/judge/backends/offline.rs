//! The offline judge, called `rules` in the settings, which answers yes/no questions about a coding
//! agent's work when there is no model to ask.
//!
//! It reads no text, and answers only what Foreman's own checks can show. Those can show that work
//! is not done, but never that it is, so most answers are unknown.

use crate::{
    judge::questions::QuestionPrompt,
    model::{Answers, QuestionId},
};

/// All that the offline judge goes by.
#[derive(Clone, Copy, Debug, Default)]
pub struct CheckResults {
    /// Whether the work changes any file.
    pub has_changes: bool,
    /// Whether `verify`, the user's command that must pass, was run on this very work, and failed.
    pub verify_failed: bool,
}

pub fn ask(results: CheckResults, questions: &[QuestionPrompt]) -> Answers {
    questions
        .iter()
        .map(|question| (question.id.clone(), answer(results, &question.id)))
        .collect()
}

/// The probability of yes, or `None` if the results do not settle the question.
fn answer(results: CheckResults, id: &QuestionId) -> Option<f64> {
    let is_not_done = results.verify_failed || !results.has_changes;
    match id {
        QuestionId::MeaningfulProgress => Some(f64::from(results.has_changes)),
        QuestionId::ImplementationComplete | QuestionId::ReadyToFinish if is_not_done => Some(0.0),
        QuestionId::NeedsVerification if results.verify_failed => Some(1.0),
        _ => None,
    }
}
