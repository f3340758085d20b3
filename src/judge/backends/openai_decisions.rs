//! OpenAI's Decisions API, which may refuse any one question and answer the rest.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    judge::{error::JudgeError, http::Endpoint, prompt, questions::QuestionPrompt, reply::Reply},
    model::Answers,
};

/// The body of a reply. Each answer is read by itself, so that a bad one costs no other.
#[derive(Deserialize)]
struct Decisions {
    #[serde(default)]
    answers: Vec<Value>,
}

pub async fn ask(
    endpoint: &Endpoint,
    state: &str,
    questions: &[QuestionPrompt],
) -> Result<Reply<Answers>, JudgeError> {
    let predicates: Vec<_> = questions
        .iter()
        .map(|question| json!({"type": "predicate", "name": question.id, "instructions": question.text}))
        .collect();
    let body = json!({
        "model": endpoint.model,
        "input": prompt::with_preamble(state),
        "questions": predicates,
    });
    let reply: Reply<Decisions> = endpoint.post("/decisions", &[], &body).await?;
    let answers = prompt::answers(questions, |id| {
        let mut given = reply.content.answers.iter();
        given
            .find(|answer| answer["name"] == id && answer["type"] == "predicate")?
            .get("probability")
    });
    Ok(reply.with_content(answers))
}
