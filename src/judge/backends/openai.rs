//! Calls the chat completions API for a reply that is JSON in a given schema.
//!
//! It serves the judge, which answers yes/no questions about a run, and the writer, which words the
//! message that sends an agent back to work. The server may be OpenAI or any compatible one, such
//! as Ollama on this machine. So the call adapts to a model that does or does not reason, and looks
//! for signs that the prompt was cut. The request and the reply are those of the Python SDK
//! `openai` 3.76.1.

use http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    judge::{
        error::JudgeError,
        http::{Endpoint, OPENAI},
        reply::{FEW_OUTPUT_TOKENS, MANY_OUTPUT_TOKENS, ModelReply},
    },
    settings::Effort,
};

/// More bytes to a token than any text has.
const MAX_BYTES_PER_TOKEN: u64 = 10;
/// A cautious figure for the bytes to a token of ordinary text and code.
const USUAL_BYTES_PER_TOKEN: u64 = 3;
/// A size that no server's context is below, so that a smaller count of tokens is no sign of a cut.
const MIN_CONTEXT_TOKENS: u64 = 1000;

/// The body of a reply.
#[derive(Deserialize)]
struct ChatCompletion {
    #[serde(default)]
    choices: Vec<CompletionChoice>,
    usage: Option<CompletionUsage>,
}

/// One of the model's answers. Only one is asked for.
#[derive(Deserialize)]
struct CompletionChoice {
    message: CompletionMessage,
    finish_reason: Option<String>,
}

/// What the model wrote.
#[derive(Deserialize)]
struct CompletionMessage {
    content: Option<String>,
    refusal: Option<String>,
}

/// What the server counted.
#[derive(Deserialize)]
struct CompletionUsage {
    prompt_tokens: Option<u64>,
}

/// The model's text in reply to `prompt`. `effort` is how hard it is to reason. With none,
/// Foreman's default model is asked for a low one, and any other is left to itself.
pub async fn complete(
    endpoint: &Endpoint,
    prompt: &str,
    schema: &Value,
    effort: Option<Effort>,
) -> Result<ModelReply<String>, JudgeError> {
    let mut body = json!({
        "model": endpoint.model,
        "messages": [{"role": "user", "content": prompt}],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "verdict", "strict": true, "schema": schema},
        },
        "max_completion_tokens": FEW_OUTPUT_TOKENS,
    });
    // The default model is known to reason, and its reasoning counts as output.
    if endpoint.model == OPENAI.small_model {
        body["max_completion_tokens"] = MANY_OUTPUT_TOKENS.into();
        body["reasoning_effort"] = Effort::Low.to_string().into();
    }
    if let Some(effort) = effort {
        body["reasoning_effort"] = effort.to_string().into();
    }
    let reply = post_as_the_model_needs(endpoint, body).await?;
    let tokens_read = reply
        .content
        .usage
        .as_ref()
        .and_then(|usage| usage.prompt_tokens);
    if tokens_read.is_some_and(|tokens| was_cut(prompt, tokens)) {
        return Err(JudgeError::TooLarge);
    }
    let Some(CompletionChoice {
        message,
        finish_reason,
    }) = reply.content.choices.first()
    else {
        return Err(JudgeError::stopped_early(None));
    };
    if message
        .refusal
        .as_ref()
        .is_some_and(|refusal| !refusal.is_empty())
    {
        return Err(JudgeError::Unusable("the model refused".into()));
    }
    if finish_reason.as_deref() != Some("stop") {
        return Err(JudgeError::stopped_early(finish_reason.as_deref()));
    }
    Ok(reply.with_content(message.content.clone().unwrap_or_default()))
}

/// Posts `body`, and posts it again with other options if the reply calls for that.
///
/// Only its reply shows whether a model reasons. One that does not may reject `reasoning_effort`,
/// and one that does may use up its output before it answers.
async fn post_as_the_model_needs(
    endpoint: &Endpoint,
    mut body: Value,
) -> Result<ModelReply<ChatCompletion>, JudgeError> {
    const PATH: &str = "/chat/completions";
    let first: ModelReply<ChatCompletion> = match endpoint.post(PATH, HeaderMap::new(), &body).await
    {
        Err(error) if error.rejects("reasoning_effort") => {
            if let Some(options) = body.as_object_mut() {
                options.remove("reasoning_effort");
            }
            endpoint.post(PATH, HeaderMap::new(), &body).await?
        }
        reply => reply?,
    };
    let choice = first.content.choices.first();
    let ran_out = choice.is_some_and(|it| it.finish_reason.as_deref() == Some("length"));
    if !ran_out || body["max_completion_tokens"] == MANY_OUTPUT_TOKENS {
        return Ok(first);
    }
    body["max_completion_tokens"] = MANY_OUTPUT_TOKENS.into();
    let mut second: ModelReply<ChatCompletion> =
        endpoint.post(PATH, HeaderMap::new(), &body).await?;
    // Both calls were paid for.
    let counts = first.tokens.into_iter().chain(second.tokens);
    second.tokens = counts.reduce(u64::saturating_add);
    Ok(second)
}

/// Whether the server read only a part of `prompt`.
///
/// Ollama 0.24.0 cuts a prompt that is too long, and still answers 200. That shows in a count of
/// tokens that is too low for the prompt, all the more if the count is a power of two, the usual
/// size of a context, or one less.
fn was_cut(prompt: &str, tokens_read: u64) -> bool {
    let fills_a_context =
        tokens_read.is_power_of_two() || tokens_read.saturating_add(1).is_power_of_two();
    let bytes_per_token = if fills_a_context {
        USUAL_BYTES_PER_TOKEN
    } else {
        MAX_BYTES_PER_TOKEN
    };
    tokens_read >= MIN_CONTEXT_TOKENS
        && tokens_read.saturating_mul(bytes_per_token) < prompt.len() as u64
}
