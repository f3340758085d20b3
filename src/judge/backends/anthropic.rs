//! Anthropic's Messages API, with a structured reply.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    judge::{
        error::JudgeError,
        http::Endpoint,
        providers::ANTHROPIC,
        reply::{MANY_OUTPUT_TOKENS, Reply},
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
    let mut body = json!({
        "model": endpoint.model,
        "max_tokens": MANY_OUTPUT_TOKENS,
        "messages": [{"role": "user", "content": prompt}],
        "output_config": {
            "effort": effort.unwrap_or(Effort::Low),
            "format": {"type": "json_schema", "schema": schema},
        },
    });
    // The larger models always think, and reject this.
    if endpoint.model == ANTHROPIC.small_model {
        body["thinking"] = json!({"type": "disabled"});
    }
    let reply = match post(endpoint, &body).await {
        // Some older models have no such setting.
        Err(error) if error.rejects("effort") => {
            body["output_config"] = json!({"format": body["output_config"]["format"]});
            post(endpoint, &body).await?
        }
        reply => reply?,
    };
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

async fn post(endpoint: &Endpoint, body: &Value) -> Result<Reply<Message>, JudgeError> {
    let headers = [("anthropic-version", VERSION)];
    endpoint.post("/v1/messages", &headers, body).await
}
