//! The `rules` judge. It calls no model, and answers only what Foreman's own checks can show.

use crate::{
    judge::questions::QuestionPrompt,
    model::{Answers, QuestionId},
};

/// All that the offline judge goes by.
#[derive(Clone, Copy, Debug, Default)]
pub struct CheckResults {
    pub has_changes: bool,
    /// `verify` was run on this very tree, and failed.
    pub verify_failed: bool,
}

pub fn ask(results: CheckResults, questions: &[QuestionPrompt]) -> Answers {
    questions
        .iter()
        .map(|question| (question.id.clone(), answer(results, &question.id)))
        .collect()
}

fn answer(results: CheckResults, id: &QuestionId) -> Option<f64> {
    let is_not_done = results.verify_failed || !results.has_changes;
    match id {
        QuestionId::MeaningfulProgress => Some(f64::from(results.has_changes)),
        QuestionId::ImplementationComplete | QuestionId::ReadyToFinish if is_not_done => Some(0.0),
        QuestionId::NeedsVerification if results.verify_failed => Some(1.0),
        _ => None,
    }
}
