//! Chat completions, on OpenAI or any compatible server.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    judge::{
        error::JudgeError,
        http::Endpoint,
        reply::{MAX_OUTPUT_TOKENS, Reply},
    },
    settings::Effort,
};

/// No text has this many bytes to a token.
const MAX_BYTES_PER_TOKEN: u64 = 10;
const USUAL_BYTES_PER_TOKEN: u64 = 3;
/// No server's context is smaller.
const MIN_CONTEXT_TOKENS: u64 = 1000;

/// The body of a reply.
#[derive(Deserialize)]
struct Completion {
    #[serde(default)]
    choices: Vec<Choice>,
    usage: Option<Usage>,
}

/// One of the model's answers. Only one is asked for.
#[derive(Deserialize)]
struct Choice {
    message: Message,
    finish_reason: Option<String>,
}

/// What the model wrote.
#[derive(Deserialize)]
struct Message {
    content: Option<String>,
    refusal: Option<String>,
}

/// What the server counted.
#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u64>,
}

pub async fn complete(
    endpoint: &Endpoint,
    prompt: &str,
    schema: &Value,
    effort: Option<Effort>,
) -> Result<Reply<String>, JudgeError> {
    let mut body = json!({
        "model": endpoint.model,
        "messages": [{"role": "user", "content": prompt}],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "verdict", "strict": true, "schema": schema},
        },
        "max_completion_tokens": MAX_OUTPUT_TOKENS,
    });
    if let Some(effort) = effort {
        body["reasoning_effort"] = effort.to_string().into();
    }
    let reply: Reply<Completion> = endpoint.post("/chat/completions", &[], &body).await?;
    let tokens_read = reply
        .content
        .usage
        .as_ref()
        .and_then(|usage| usage.prompt_tokens);
    if tokens_read.is_some_and(|tokens| was_cut(prompt, tokens)) {
        return Err(JudgeError::TooLarge);
    }
    let Some(Choice {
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

/// Ollama cuts a prompt that is too long, and still answers 200. That shows in a count of tokens
/// that is too low for the prompt, all the more if the count is the usual size of a context.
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
