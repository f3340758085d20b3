//! TypeSafe's System One, which OpenRouter and local servers also speak.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    judge::{error::JudgeError, http::Endpoint, prompt, questions::QuestionPrompt, reply::Reply},
    model::Answers,
};

/// The body of a reply. Each answer is read by itself, so that a bad one costs no other.
#[derive(Deserialize)]
struct Response {
    #[serde(default)]
    answers: Map<String, Value>,
}

pub async fn ask(
    endpoint: &Endpoint,
    state: &str,
    questions: &[QuestionPrompt],
) -> Result<Reply<Answers>, JudgeError> {
    // A "noul" is this API's yes/no question, and its answer is a probability.
    let nouls: Map<_, _> = questions
        .iter()
        .map(|question| {
            (
                question.id.to_string(),
                json!({"type": "noul", "instructions": question.text}),
            )
        })
        .collect();
    let body = json!({
        "model": endpoint.model,
        "state": prompt::with_preamble(state),
        "questions": nouls,
    });
    let reply: Reply<Response> = endpoint.post("/v1/systemone", &[], &body).await?;
    let answers = prompt::answers(questions, |id| reply.content.answers.get(id)?.get("noul"));
    Ok(reply.with_content(answers))
}
