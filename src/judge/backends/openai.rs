//! Chat completions, on OpenAI or any compatible server.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    judge::{
        error::JudgeError,
        http::Endpoint,
        providers::OPENAI,
        reply::{FEW_OUTPUT_TOKENS, MANY_OUTPUT_TOKENS, Reply},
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
        "max_completion_tokens": FEW_OUTPUT_TOKENS,
    });
    let is_the_default = endpoint.model == OPENAI.small_model;
    if is_the_default {
        body["max_completion_tokens"] = MANY_OUTPUT_TOKENS.into();
    }
    if let Some(effort) = effort.or(is_the_default.then_some(Effort::Low)) {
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

/// Only its reply shows whether a model reasons.
async fn post_as_the_model_needs(
    endpoint: &Endpoint,
    mut body: Value,
) -> Result<Reply<Completion>, JudgeError> {
    const PATH: &str = "/chat/completions";
    let first: Reply<Completion> = match endpoint.post(PATH, &[], &body).await {
        Err(error) if error.rejects("reasoning_effort") => {
            if let Some(options) = body.as_object_mut() {
                options.remove("reasoning_effort");
            }
            endpoint.post(PATH, &[], &body).await?
        }
        reply => reply?,
    };
    let choice = first.content.choices.first();
    let ran_out = choice.is_some_and(|it| it.finish_reason.as_deref() == Some("length"));
    if !ran_out || body["max_completion_tokens"] == MANY_OUTPUT_TOKENS {
        return Ok(first);
    }
    body["max_completion_tokens"] = MANY_OUTPUT_TOKENS.into();
    let mut second: Reply<Completion> = endpoint.post(PATH, &[], &body).await?;
    let counts = first.tokens.into_iter().chain(second.tokens);
    second.tokens = counts.reduce(u64::saturating_add);
    Ok(second)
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
