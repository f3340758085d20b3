//! Anthropic's Messages API, with a structured reply.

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

const VERSION: &str = "2026-10-21";

/// The body of a reply.
#[derive(Deserialize)]
struct Message {
    stop_reason: Option<String>,
    #[serde(default)]
    content: Vec<Block>,
}

/// One part of a message.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    #[serde(other)]
    Other,
}

pub async fn complete(
    endpoint: &Endpoint,
    prompt: &str,
    schema: &Value,
    effort: Option<Effort>,
) -> Result<Reply<String>, JudgeError> {
    let body = json!({
        "model": endpoint.model,
        "max_tokens": MAX_OUTPUT_TOKENS,
        "messages": [{"role": "user", "content": prompt}],
        "thinking": {"type": "disabled"},
        "output_config": {
            "effort": effort.unwrap_or(Effort::Low),
            "format": {"type": "json_schema", "schema": schema},
        },
    });
    let reply: Reply<Message> = endpoint
        .post("/v1/messages", &[("anthropic-version", VERSION)], &body)
        .await?;
    match reply.content.stop_reason.as_deref() {
        Some("end_turn") => {}
        Some("model_context_window_exceeded") => return Err(JudgeError::TooLarge),
        reason => return Err(JudgeError::stopped_early(reason)),
    }
    let texts = reply
        .content
        .content
        .iter()
        .filter_map(|block| match block {
            Block::Text { text } => Some(text.as_str()),
            Block::Other => None,
        });
    Ok(reply.with_content(texts.collect()))
}
