//! The built-in judge. It reads no text, and answers only what facts can show.

use super::QuestionPrompt;
use crate::model::{
    Answers,
    question::{IMPLEMENTATION_COMPLETE, MEANINGFUL_PROGRESS, NEEDS_VERIFICATION, READY_TO_FINISH},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub changed: bool,
    /// About this very tree, if it was run.
    pub verify_passed: Option<bool>,
}

pub(super) fn answer(facts: Facts, questions: &[QuestionPrompt]) -> Answers {
    let failing = facts.verify_passed == Some(false);
    let answer = |id: &str| match id {
        MEANINGFUL_PROGRESS => Some(f64::from(facts.changed)),
        IMPLEMENTATION_COMPLETE | READY_TO_FINISH if failing || !facts.changed => Some(0.0),
        NEEDS_VERIFICATION if failing => Some(1.0),
        _ => None,
    };
    questions
        .iter()
        .map(|question| (&question.id, answer(&question.id)))
        .collect()
}
