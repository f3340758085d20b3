//! Chat completions, on OpenAI or any compatible server.

use serde_json::{Value, json};

use super::{JudgeError, MAX_OUTPUT_TOKENS, Reply, http::Endpoint};
use crate::settings::Effort;

/// No text has this many bytes to a token. A server that counted so few did not read it all.
const MAX_BYTES_PER_TOKEN: u64 = 10;
const USUAL_BYTES_PER_TOKEN: u64 = 3;
/// Below this a count says nothing: no server's context is smaller.
const SMALLEST_CONTEXT: u64 = 1000;

pub(super) async fn complete(
    endpoint: &Endpoint,
    prompt: &str,
    schema: Value,
    effort: Option<Effort>,
) -> Result<Reply<String>, JudgeError> {
    let mut body = json!({
        "model": endpoint.model,
        "messages": [{"role": "user", "content": prompt}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "verdict", "strict": true, "schema": schema}},
        "max_completion_tokens": MAX_OUTPUT_TOKENS,
    });
    if let Some(effort) = effort {
        body["reasoning_effort"] = effort.to_string().into();
    }
    let reply = endpoint.post("/chat/completions", &[], &body).await?;
    // Ollama cuts a prompt that is too long, and still answers 200.
    let read = reply.content["usage"]["prompt_tokens"]
        .as_u64()
        .filter(|tokens| *tokens >= SMALLEST_CONTEXT);
    let fills_a_context =
        |tokens: u64| tokens.is_power_of_two() || tokens.saturating_add(1).is_power_of_two();
    let most_bytes = |tokens| {
        if fills_a_context(tokens) {
            USUAL_BYTES_PER_TOKEN
        } else {
            MAX_BYTES_PER_TOKEN
        }
    };
    if read.is_some_and(|tokens| tokens.saturating_mul(most_bytes(tokens)) < prompt.len() as u64) {
        return Err(JudgeError::TooLarge);
    }
    let choice = &reply.content["choices"][0];
    if choice["message"]["refusal"]
        .as_str()
        .is_some_and(|refusal| !refusal.is_empty())
    {
        return Err(JudgeError::Unusable("the model refused".into()));
    }
    if choice["finish_reason"] != "stop" {
        return Err(JudgeError::Unusable(format!(
            "the model stopped early: {}",
            choice["finish_reason"]
        )));
    }
    Ok(reply.map(|body| {
        body["choices"][0]["message"]["content"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }))
}
