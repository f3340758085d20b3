//! Stated probabilities: the prompt for a judge that writes text, and the reading of its reply.

use serde_json::{Map, Value, json};

use super::{JudgeError, QuestionPrompt, Reply, questions::PREAMBLE};
use crate::{model::Answers, text};

pub(super) fn with_preamble(state: &str) -> String {
    format!("{PREAMBLE}\n\n{state}")
}

pub fn prompt(state: &str, questions: &[QuestionPrompt]) -> String {
    let listed: String = questions
        .iter()
        .map(|question| format!("- {}: {}\n", question.id, question.text))
        .collect();
    format!(
        "{}\nAnswer each question with the probability, from 0 to 1, that its answer is yes. \
         Reply with one JSON object that maps each id to a number, and nothing else.\n\n{listed}",
        with_preamble(state)
    )
}

/// Has no bounds on the numbers, because not every provider takes them.
pub(super) fn schema(questions: &[QuestionPrompt]) -> Value {
    object_schema(
        questions
            .iter()
            .map(|question| (question.id.clone(), json!({"type": "number"})))
            .collect(),
    )
}

pub(super) fn object_schema(properties: Map<String, Value>) -> Value {
    let required: Vec<_> = properties.keys().cloned().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// Anything but a number from 0 to 1 is unknown. Nothing is repaired.
pub(super) fn answers<'a>(
    questions: &[QuestionPrompt],
    given: impl Fn(&str) -> Option<&'a Value>,
) -> Answers {
    let probability = |id| {
        given(id)?
            .as_f64()
            .filter(|number| (0.0..=1.0).contains(number))
    };
    questions
        .iter()
        .map(|question| (&question.id, probability(&question.id)))
        .collect()
}

/// Reads the JSON object in a reply, which may have prose around it.
pub(super) fn read(
    reply: Reply<String>,
    questions: &[QuestionPrompt],
) -> Result<Reply<Answers>, JudgeError> {
    let stated: Map<String, Value> = text::last_json(&reply.content)
        .ok_or_else(|| JudgeError::Unusable("the reply holds no JSON object".into()))?;
    Ok(Reply {
        content: answers(questions, |id| stated.get(id)),
        model: reply.model,
        tokens: reply.tokens,
    })
}
