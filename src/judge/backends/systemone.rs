//! The `systemone` judge: TypeSafe's System One API, which gives a probability for each yes/no
//! question about a text.
//!
//! OpenRouter and some local servers speak it too. The request and the reply are those of the
//! Python SDK `typesafe-sdk` 0.7.6.

use http::HeaderMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    judge::{
        error::JudgeError, http::Endpoint, prompt, questions::QuestionPrompt, reply::ModelReply,
    },
    model::Answers,
};

/// The body of a reply. Each answer is read by itself, so that a bad one costs no other.
#[derive(Deserialize)]
struct SystemOneReply {
    #[serde(default)]
    answers: Map<String, Value>,
}

/// Asks all the `questions` about `state`, the text that describes the run, in one call.
pub async fn ask(
    endpoint: &Endpoint,
    state: &str,
    questions: &[QuestionPrompt],
) -> Result<ModelReply<Answers>, JudgeError> {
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
    let reply: ModelReply<SystemOneReply> = endpoint
        .post("/v1/systemone", HeaderMap::new(), &body)
        .await?;
    let answers = prompt::answers(questions, |id| reply.content.answers.get(id)?.get("noul"));
    Ok(reply.with_content(answers))
}
