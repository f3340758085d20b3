//! Calls models through the coding agent Pi, on Pi's own credentials: for the judge, which answers
//! yes/no questions about a run, and for the writer, which words the message that sends the agent
//! back to work.
//!
//! This serves a person who runs Pi with Foreman's extension. The extension has started this
//! process, and makes each call for it: Foreman writes the request to stdout as a line of JSON, and
//! reads the reply from stdin.

use std::{io::Write, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    clock,
    judge::{error::JudgeError, prompt, questions::QuestionPrompt, reply::ModelReply},
    model::Answers,
    util::blocking,
};

const TIMEOUT: Duration = Duration::from_secs(120);

/// The line that the extension answers a call with.
#[derive(Deserialize)]
struct ExtensionReply {
    /// Why the call failed, if it did.
    error: Option<String>,
    /// The answer to `classify`, by each question's id.
    #[serde(default)]
    probabilities: Map<String, Value>,
    /// The answer to `complete`.
    #[serde(default)]
    text: String,
    tokens: Option<u64>,
}

/// Asks Pi's classifier, a model that gives probabilities, for that of yes to each of the
/// `questions` about `state`, the text that describes the run.
pub async fn classify(
    state: &str,
    questions: &[QuestionPrompt],
) -> Result<ModelReply<Answers>, JudgeError> {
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

/// The text that Pi's model writes in reply to `prompt`.
pub async fn complete(prompt: &str) -> Result<ModelReply<String>, JudgeError> {
    let reply = call(json!({"call": "complete", "prompt": prompt})).await?;
    let text = reply.content.text.clone();
    Ok(reply.with_content(text))
}

/// Makes one call through the extension. Pi has tried a failed call again already, so no error is
/// one to retry.
async fn call(request: Value) -> Result<ModelReply<ExtensionReply>, JudgeError> {
    let exchange = blocking(move || {
        writeln!(std::io::stdout(), "{request}")?;
        let mut line = String::new();
        std::io::stdin().read_line(&mut line)?;
        Ok(serde_json::from_str::<ExtensionReply>(&line)?)
    });
    let response = match clock::timeout(TIMEOUT, exchange).await {
        Some(Ok(response)) => response,
        Some(Err(error)) => {
            return Err(JudgeError::Unusable(format!("Pi gave no answer: {error}")));
        }
        None => return Err(JudgeError::Unusable("Pi gave no answer in time".into())),
    };
    if let Some(error) = response.error {
        return Err(JudgeError::Unusable(error));
    }
    Ok(ModelReply {
        tokens: response.tokens,
        ..ModelReply::bare(response)
    })
}
