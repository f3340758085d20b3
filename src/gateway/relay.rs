//! What an agent gets back from the gateway, Foreman's proxy that holds the model keys: its
//! provider's reply, or a [`Refusal`] in place of one.
//!
//! A good reply is streamed on as it comes, and its tokens are counted on the way. An error is read
//! whole and redacted first, since it may repeat the real key, which the agent must not see. The
//! counts and the provider's failures go to the [`Ledger`], the run's account of its model calls.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};
use http_body::Frame;
use serde_json::{Value, json};

use super::{
    ledger::Ledger,
    meter::{Framing, Meter},
};
use crate::{
    model::{ProviderError, Role},
    providers::{Api, error_message, retry_after},
    secrets::Redactor,
    text,
};

/// The longest body of an error that is read. Of a longer one, only the status is passed on.
const MAX_ERROR_BODY_BYTES: usize = 256 * 1024;
/// How much of a provider's error is quoted.
const MAX_MESSAGE_BYTES: usize = 500;
/// The headers that a proxy does not pass on. They describe one connection (RFC 9110, section
/// 7.6.1), or the length of a body that the gateway may change.
const HOP_HEADERS: [&str; 9] = [
    "connection",
    "content-length",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// One call that has been let through.
pub(super) struct ForwardedCall {
    /// Whose call it is, and so whose tokens.
    pub role: Role,
    /// The API whose reply gives the count of tokens. `None` for a call that spends no tokens.
    pub api: Option<Api>,
    pub ledger: Arc<Ledger>,
    pub redactor: Redactor,
    /// While this lives, the ledger knows that the agent is waiting for its model and has not hung.
    /// `None` for a role that is not watched for a hang.
    pub _open: Option<Arc<()>>,
}

pub(super) fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
}

impl ForwardedCall {
    /// Turns the provider's reply into the response for the agent.
    pub async fn relay(self, reply: reqwest::Response) -> Response {
        let (status, headers) = (reply.status(), self.safe_headers(reply.headers()));
        if status.is_redirection() {
            let message = "the provider redirects the call, and a key is sent to no other address: put the final one in the base URL";
            return self.fail(StatusCode::NOT_FOUND, message).into_response();
        }
        let content_type = headers.get(header::CONTENT_TYPE);
        let content_type = content_type.and_then(|it| it.to_str().ok()).unwrap_or("");
        // A web page is an error whatever its status.
        if !status.is_success() || content_type.contains("html") {
            return self.relay_error(reply, headers).await;
        }
        let framing = if content_type.contains("event-stream") {
            Framing::Events
        } else {
            Framing::OneDocument
        };
        let body = Relayed {
            upstream: reply.into(),
            meter: self.api.map(|api| Meter::new(api, framing)),
            call: self,
        };
        (status, headers, Body::new(body)).into_response()
    }

    /// Reports a call that got no reply, and returns the refusal for the agent.
    pub fn not_answered(&self, error: reqwest::Error) -> Refusal {
        let message = format!("the provider is unavailable: {}", describe(error));
        self.fail(StatusCode::BAD_GATEWAY, &message)
    }

    /// Reports `message` as the provider's failure, and returns it as a refusal for the agent.
    fn fail(&self, status: StatusCode, message: &str) -> Refusal {
        self.report(message, None);
        Refusal::new(status, self.redactor.clean(message).to_string())
    }

    /// Tells the run that the provider failed, and any `wait` that it asked for. A call that only
    /// counts tokens does not hold an agent up, so its failure is not reported.
    fn report(&self, message: &str, wait: Option<Duration>) {
        if self.api.is_some() {
            let error = ProviderError {
                message: self.redactor.clean(message).one_line(MAX_MESSAGE_BYTES),
                lifts_in_ms: wait.and_then(|wait| wait.as_millis().try_into().ok()),
            };
            self.ledger.report(self.role, error);
        }
    }

    /// The provider's headers that the agent may see: no cookie, and none that holds a secret.
    fn safe_headers(&self, headers: &HeaderMap) -> HeaderMap {
        let safe = headers.iter().filter(|(name, value)| {
            *name != header::SET_COOKIE && self.redactor.find(value.as_bytes()).is_empty()
        });
        let mut safe = safe
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        remove_hop_headers(&mut safe);
        safe
    }

    /// Passes an error on. It may repeat the request with its key, so it is read whole and
    /// redacted.
    async fn relay_error(self, reply: reqwest::Response, mut headers: HeaderMap) -> Response {
        let status = reply.status();
        let body = Body::new(reqwest::Body::from(reply));
        let body = match axum::body::to_bytes(body, MAX_ERROR_BODY_BYTES).await {
            Ok(bytes) => bytes,
            // The status alone still tells the agent what to do. The cause is not logged, since it
            // may name the URL, with a password.
            Err(_) => {
                tracing::debug!("the body of the provider's {status} was cut off or too long");
                Bytes::new()
            }
        };
        let body = self.redactor.redact(&text::lossy(&body));
        let json = serde_json::from_str::<Value>(&body).ok();
        let said = json.as_ref().and_then(error_message).unwrap_or(&body);
        let message = format!("HTTP {status}. {}", text::one_line(said, MAX_MESSAGE_BYTES));
        // A page in place of a reply comes from something in front of the provider.
        let status = if status.is_success() {
            StatusCode::BAD_GATEWAY
        } else {
            status
        };
        // Only a failure that waiting may cure is reported. The agent ends its turn on any other.
        if matches!(status.as_u16(), 408 | 429 | 500..) {
            self.report(&message, retry_after(&headers));
        }
        // The body goes on as plain text, whatever it came as.
        headers.remove(header::CONTENT_ENCODING);
        if json.is_some() {
            return (status, headers, body.to_string()).into_response();
        }
        // What is not JSON is wrapped, so that the agent's SDK can show it.
        headers.remove(header::CONTENT_TYPE);
        let refusal = Refusal::new(status, format!("the provider answered {message}"));
        (headers, refusal).into_response()
    }
}

/// The error with its causes. The URL is left out, since it may hold a password.
fn describe(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}

/// A reply's body on its way. Its usage is recorded however it ends, also if the agent hangs up.
struct Relayed {
    upstream: reqwest::Body,
    /// Reads the usage. `None` once that is recorded, and for a call that uses no tokens.
    meter: Option<Meter>,
    call: ForwardedCall,
}

impl Relayed {
    /// Adds the reply's tokens to the ledger, and reports an error in its stream. Only the first
    /// call does anything.
    fn record(&mut self) {
        let Some(mut meter) = self.meter.take() else {
            return;
        };
        meter.read_pending();
        let ForwardedCall { role, ledger, .. } = &self.call;
        if meter.usage.is_final() {
            ledger.add(*role, meter.usage.tokens());
        } else {
            ledger.add_at_least(*role, meter.usage.tokens());
        }
        if let Some(message) = meter.error {
            self.call.report(&message, None);
        }
    }
}

impl http_body::Body for Relayed {
    type Data = Bytes;
    type Error = String;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, String>>> {
        Poll::Ready(
            match ready!(Pin::new(&mut self.upstream).poll_frame(context)) {
                Some(Ok(frame)) => {
                    if let (Some(meter), Some(bytes)) = (&mut self.meter, frame.data_ref()) {
                        meter.push(bytes);
                    }
                    Some(Ok(frame))
                }
                // The agent's connection is cut too, so that it cannot take a part for the whole.
                Some(Err(error)) => {
                    self.record();
                    let message = format!("The reply was cut off: {}", describe(error));
                    self.call.report(&message, None);
                    Some(Err(message))
                }
                None => {
                    self.record();
                    None
                }
            },
        )
    }
}

impl Drop for Relayed {
    fn drop(&mut self) {
        self.record();
    }
}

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

/// A refusal is sent in a form in which the SDKs of all four model APIs find the message.
impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = json!({
            "type": "gateway_error",
            "code": self.status.as_u16(),
            "message": format!("Foreman's gateway: {}", self.message),
        });
        let body = json!({"type": "error", "error": error}).to_string();
        (
            self.status,
            [(header::CONTENT_TYPE, "application/json")],
            body,
        )
            .into_response()
    }
}
