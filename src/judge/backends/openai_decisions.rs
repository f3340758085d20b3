//! The `openai-decisions` judge: OpenAI's Decisions API, which gives a probability for each yes/no
//! question, or "predicate", about a text.
//!
//! The request and the reply are those of the Python SDK `openai` 3.76.1.

use http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    judge::{
        error::JudgeError, http::Endpoint, prompt, questions::QuestionPrompt, reply::ModelReply,
    },
    model::Answers,
};

/// The body of a reply. Each answer is read by itself, so that a bad one costs no other.
#[derive(Deserialize)]
struct Decisions {
    #[serde(default)]
    answers: Vec<Value>,
}

/// Asks all the `questions` about `state`, the text that describes the run, in one call.
pub async fn ask(
    endpoint: &Endpoint,
    state: &str,
    questions: &[QuestionPrompt],
) -> Result<ModelReply<Answers>, JudgeError> {
    let predicates: Vec<_> = questions
        .iter()
        .map(|question| json!({"type": "predicate", "name": question.id, "instructions": question.text}))
        .collect();
    let body = json!({
        "model": endpoint.model,
        "input": prompt::with_preamble(state),
        "questions": predicates,
    });
    let reply: ModelReply<Decisions> = endpoint.post("/decisions", HeaderMap::new(), &body).await?;
    // The API may refuse any one question and answer the rest. That answer's type is then
    // `refusal`, and it stays unknown.
    let answers = prompt::answers(questions, |id| {
        let mut given = reply.content.answers.iter();
        given
            .find(|answer| answer["name"] == id && answer["type"] == "predicate")?
            .get("probability")
    });
    Ok(reply.with_content(answers))
}
