//! OpenAI's Decisions API, which may refuse any one question and answer the rest.

use serde_json::json;

use super::{JudgeError, QuestionPrompt, Reply, http::Endpoint, prompt};
use crate::model::Answers;

pub(super) async fn ask(
    endpoint: &Endpoint,
    state: &str,
    questions: &[QuestionPrompt],
) -> Result<Reply<Answers>, JudgeError> {
    let predicates: Vec<_> = questions
        .iter()
        .map(|question| json!({"type": "predicate", "name": question.id, "instructions": question.text}))
        .collect();
    let body = json!({"model": endpoint.model, "input": prompt::with_preamble(state), "questions": predicates});
    let reply = endpoint.post("/decisions", &[], &body).await?;
    Ok(reply.map(|body| {
        prompt::answers(questions, |id| {
            let mut answers = body["answers"].as_array()?.iter();
            answers
                .find(|answer| answer["name"] == id && answer["type"] == "predicate")?
                .get("probability")
        })
    }))
}
