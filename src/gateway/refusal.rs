//! The gateway's own error replies.

use axum::response::{IntoResponse, Response};
use http::{StatusCode, header::CONTENT_TYPE};
use serde_json::json;

/// Why a call got no answer from a model.
pub(super) struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }
}

/// In a form in which the SDKs of all four APIs find the message.
impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = json!({
            "type": "gateway_error",
            "code": self.status.as_u16(),
            "message": format!("Foreman's gateway: {}", self.message),
        });
        let body = json!({"type": "error", "error": error}).to_string();
        (self.status, [(CONTENT_TYPE, "application/json")], body).into_response()
    }
}
