//! Anthropic's Messages API, with a structured reply.

use serde_json::{Value, json};

use super::{JudgeError, MAX_OUTPUT_TOKENS, Reply, http::Endpoint};
use crate::settings::Effort;

const VERSION: &str = "2026-10-21";

pub(super) async fn complete(
    endpoint: &Endpoint,
    prompt: &str,
    schema: Value,
    effort: Option<Effort>,
) -> Result<Reply<String>, JudgeError> {
    let body = json!({
        "model": endpoint.model,
        "max_tokens": MAX_OUTPUT_TOKENS,
        "messages": [{"role": "user", "content": prompt}],
        "thinking": {"type": "disabled"},
        "output_config": {"effort": effort.unwrap_or(Effort::Low), "format": {"type": "json_schema", "schema": schema}},
    });
    let reply = endpoint
        .post("/v1/messages", &[("anthropic-version", VERSION)], &body)
        .await?;
    match reply.content["stop_reason"].as_str() {
        Some("end_turn") => {}
        Some("model_context_window_exceeded") => return Err(JudgeError::TooLarge),
        _ => {
            return Err(JudgeError::Unusable(format!(
                "the model stopped early: {}",
                reply.content["stop_reason"]
            )));
        }
    }
    Ok(reply.map(|body| {
        let blocks = body["content"].as_array().into_iter().flatten();
        blocks
            .filter(|block| block["type"] == "text")
            .filter_map(|block| block["text"].as_str())
            .collect()
    }))
}
