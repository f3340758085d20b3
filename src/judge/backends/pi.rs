//! Pi's own models, on Pi's own credentials. Its extension has started this process, and makes
//! each call that it reads on stdout.

use std::{io::Write, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    clock,
    judge::{error::JudgeError, prompt, questions::QuestionPrompt, reply::Reply},
    model::Answers,
    util::blocking,
};

const TIMEOUT: Duration = Duration::from_secs(120);

/// The line that the extension answers a call with.
#[derive(Deserialize)]
struct Response {
    error: Option<String>,
    #[serde(default)]
    probabilities: Map<String, Value>,
    #[serde(default)]
    text: String,
    tokens: Option<u64>,
}

pub async fn classify(
    state: &str,
    questions: &[QuestionPrompt],
) -> Result<Reply<Answers>, JudgeError> {
    let texts = questions
        .iter()
        .map(|it| (it.id.to_string(), json!(it.text)));
    let state = prompt::with_preamble(state);
    let reply =
        call(json!({"call": "classify", "state": state, "questions": Map::from_iter(texts)}))
            .await?;
    let answers = prompt::answers(questions, |id| reply.content.probabilities.get(id));
    Ok(reply.with_content(answers))
}

pub async fn complete(prompt: &str) -> Result<Reply<String>, JudgeError> {
    let reply = call(json!({"call": "complete", "prompt": prompt})).await?;
    let text = reply.content.text.clone();
    Ok(reply.with_content(text))
}

/// Pi has tried a failed call again already, so no error is one to retry.
async fn call(request: Value) -> Result<Reply<Response>, JudgeError> {
    let exchange = blocking(move || {
        writeln!(std::io::stdout(), "{request}")?;
        let mut line = String::new();
        std::io::stdin().read_line(&mut line)?;
        Ok(serde_json::from_str::<Response>(&line)?)
    });
    let response = clock::timeout(TIMEOUT, exchange).await;
    let response =
        response.ok_or_else(|| JudgeError::Unusable("Pi gave no answer in time".into()))?;
    match response.map_err(|error| JudgeError::Unusable(format!("Pi gave no answer: {error}")))? {
        Response {
            error: Some(error), ..
        } => Err(JudgeError::Unusable(error)),
        response => Ok(Reply {
            tokens: response.tokens,
            ..Reply::bare(response)
        }),
    }
}
