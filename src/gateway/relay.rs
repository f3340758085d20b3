//! Passes a provider's reply on to the agent.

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
use serde_json::Value;

use super::{
    ledger::Ledger,
    meter::{Framing, Meter},
    refusal::Refusal,
};
use crate::{
    model::{ProviderError, Role},
    providers::{Api, error_message, retry_after},
    secrets::Redactor,
    text,
};

const MAX_ERROR_BODY_BYTES: usize = 256 * 1024;
const MAX_MESSAGE_BYTES: usize = 500;
/// They describe one connection, or a body that the gateway may change.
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
pub(super) struct Call {
    pub role: Role,
    /// `None` if it uses no tokens.
    pub api: Option<Api>,
    pub ledger: Arc<Ledger>,
    pub redactor: Redactor,
    /// From [`Ledger::open_call`].
    pub _open: Option<Arc<()>>,
}

pub(super) fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
}

impl Call {
    pub async fn relay(self, reply: reqwest::Response) -> Response {
        let (status, headers) = (reply.status(), self.safe_headers(reply.headers()));
        if status.is_redirection() {
            let message = "the provider redirects the call, and a key is sent to no other address: put the final one in the base URL";
            return self.fail(StatusCode::NOT_FOUND, message).into_response();
        }
        let content_type = headers.get(header::CONTENT_TYPE);
        let content_type = content_type.and_then(|it| it.to_str().ok()).unwrap_or("");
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

    /// For a call that got no reply.
    pub fn not_answered(&self, error: reqwest::Error) -> Refusal {
        let message = format!("the provider is unavailable: {}", describe(error));
        self.fail(StatusCode::BAD_GATEWAY, &message)
    }

    fn fail(&self, status: StatusCode, message: &str) -> Refusal {
        self.report(message, None);
        Refusal::new(status, self.redactor.clean(message).to_string())
    }

    /// Only a call to the model holds an agent up.
    fn report(&self, message: &str, wait: Option<Duration>) {
        if self.api.is_some() {
            let error = ProviderError {
                message: self.redactor.clean(message).one_line(MAX_MESSAGE_BYTES),
                lifts_in_ms: wait.and_then(|wait| wait.as_millis().try_into().ok()),
            };
            self.ledger.report(self.role, error);
        }
    }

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

    /// An error may repeat the request with its key, so it is read whole and redacted.
    async fn relay_error(self, reply: reqwest::Response, mut headers: HeaderMap) -> Response {
        let status = reply.status();
        let body = Body::new(reqwest::Body::from(reply));
        let body = axum::body::to_bytes(body, MAX_ERROR_BODY_BYTES).await;
        let body = self
            .redactor
            .redact(&text::lossy(&body.unwrap_or_default()));
        let json = serde_json::from_str::<Value>(&body).ok();
        let said = json.as_ref().and_then(error_message).unwrap_or(&body);
        let message = format!("HTTP {status}. {}", text::one_line(said, MAX_MESSAGE_BYTES));
        // A page in place of a reply comes from something in front of the provider.
        let status = if status.is_success() {
            StatusCode::BAD_GATEWAY
        } else {
            status
        };
        if matches!(status.as_u16(), 408 | 429 | 500..) {
            self.report(&message, retry_after(&headers));
        }
        headers.remove(header::CONTENT_ENCODING);
        if json.is_some() {
            return (status, headers, body.to_string()).into_response();
        }
        headers.remove(header::CONTENT_TYPE);
        let refusal = Refusal::new(status, format!("the provider answered {message}"));
        (headers, refusal).into_response()
    }
}

/// The URL is left out, since it may hold a password.
fn describe(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}

/// A reply's body on its way. Its usage is recorded however it ends, also if the agent hangs up.
struct Relayed {
    upstream: reqwest::Body,
    meter: Option<Meter>,
    call: Call,
}

impl Relayed {
    fn record(&mut self) {
        let Some(mut meter) = self.meter.take() else {
            return;
        };
        meter.read_pending();
        let Call { role, ledger, .. } = &self.call;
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
