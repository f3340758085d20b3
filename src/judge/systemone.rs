//! TypeSafe's System One, which OpenRouter and local servers also speak.

use serde_json::{Map, json};

use super::{JudgeError, QuestionPrompt, Reply, http::Endpoint, prompt};
use crate::model::Answers;

pub(super) async fn ask(
    endpoint: &Endpoint,
    state: &str,
    questions: &[QuestionPrompt],
) -> Result<Reply<Answers>, JudgeError> {
    let nouls: Map<_, _> = questions
        .iter()
        .map(|question| {
            (
                question.id.clone(),
                json!({"type": "noul", "instructions": question.text}),
            )
        })
        .collect();
    let body =
        json!({"model": endpoint.model, "state": prompt::with_preamble(state), "questions": nouls});
    let reply = endpoint.post("/v1/systemone", &[], &body).await?;
    Ok(reply.map(|body| prompt::answers(questions, |id| body["answers"][id].get("noul"))))
}
