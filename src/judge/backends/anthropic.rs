//! Calls Anthropic's Messages API for a reply that is JSON in a given schema.
//!
//! It serves the judge, which answers yes/no questions about a run, and the writer, which words the
//! message that sends an agent back to work. The request and the reply are those of the Python SDK
//! `anthropic` 2.25.0.

use http::{HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    judge::{
        error::JudgeError,
        http::{ANTHROPIC, Endpoint},
        reply::{MANY_OUTPUT_TOKENS, ModelReply},
    },
    settings::Effort,
};

/// The version of the API, which every call has to name.
const VERSION: &str = "2026-10-21";

/// The body of a reply.
#[derive(Deserialize)]
struct AnthropicMessage {
    stop_reason: Option<String>,
    #[serde(default)]
    content: Vec<AnthropicBlock>,
}

/// One part of a message.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum AnthropicBlock {
    Text {
        text: String,
    },
    #[serde(other)]
    Other,
}

/// The model's text in reply to `prompt`. `effort` is how hard it is to reason, and is low if none
/// is given.
pub async fn complete(
    endpoint: &Endpoint,
    prompt: &str,
    schema: &Value,
    effort: Option<Effort>,
) -> Result<ModelReply<String>, JudgeError> {
    let mut body = json!({
        "model": endpoint.model,
        "max_tokens": MANY_OUTPUT_TOKENS,
        "messages": [{"role": "user", "content": prompt}],
        "output_config": {
            "effort": effort.unwrap_or(Effort::Low),
            "format": {"type": "json_schema", "schema": schema},
        },
    });
    // The small model, which is the default, thinks unless it is told not to. The larger ones
    // always think, and reject this.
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
    // A block of thinking may come before the text.
    let texts = reply
        .content
        .content
        .iter()
        .filter_map(|block| match block {
            AnthropicBlock::Text { text } => Some(text.as_str()),
            AnthropicBlock::Other => None,
        });
    Ok(reply.with_content(texts.collect()))
}

async fn post(
    endpoint: &Endpoint,
    body: &Value,
) -> Result<ModelReply<AnthropicMessage>, JudgeError> {
    let mut headers = HeaderMap::new();
    headers.insert("anthropic-version", HeaderValue::from_static(VERSION));
    endpoint.post("/v1/messages", headers, body).await
}
