//! One JSON call to a model provider, and what each kind of failure means.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Response, StatusCode, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    error::JudgeError,
    reply::{MAX_REPLY_BYTES, Reply},
};
use crate::providers::{error_message, retry_after};

/// Long enough for a local model to read a snapshot.
const TIMEOUT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Providers name these differently.
const TOKEN_COUNTS: [&str; 4] = [
    "input_tokens",
    "output_tokens",
    "prompt_tokens",
    "completion_tokens",
];
const TOO_LARGE_PHRASES: [&str; 4] = ["max_tokens_exceeded", "context", "too long", "too large"];

/// A provider's base URL, with the key and the model to use there.
#[derive(Clone)]
pub(super) struct Endpoint {
    client: Client,
    base: String,
    key: Option<SecretString>,
    pub model: String,
    /// The user's own, for every call.
    pub headers: HeaderMap,
}

impl Endpoint {
    pub fn new(base: &str, key: Option<&str>, model: &str) -> Result<Self> {
        let is_http =
            url::Url::parse(base).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        ensure!(
            is_http,
            "the judge's URL is not valid: give `judge-url` one that starts with https:// or http://"
        );
        ensure!(
            key.is_none_or(|key| key.bytes().all(|byte| byte.is_ascii_graphic())),
            "the judge's key holds a space or a character that no key has: copy it again"
        );
        let client = Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT)
            .user_agent(concat!("foreman/", env!("CARGO_PKG_VERSION")))
            .build()
            .context("cannot set up HTTPS: install the system's CA certificates")?;
        Ok(Self {
            client,
            base: base.trim_end_matches('/').into(),
            key: key.map(SecretString::from),
            model: model.into(),
            headers: HeaderMap::new(),
        })
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: &Value,
    ) -> Result<Reply<T>, JudgeError> {
        let mut request = self
            .client
            .post(format!("{}{path}", self.base))
            .json(body)
            .header("accept", "application/json");
        if let Some(key) = &self.key {
            request = request.bearer_auth(key.expose_secret());
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let began = Instant::now();
        let request = request.headers(self.headers.clone());
        let sent = request.send().await.map_err(unavailable);
        // The base URL is left out, since it may hold a password.
        let mut response = sent.inspect_err(|error| tracing::debug!("POST {path}: {error}"))?;
        tracing::debug!(
            ms = began.elapsed().as_millis(),
            "POST {path}: {}",
            response.status()
        );

        let json: Option<Value> = serde_json::from_slice(&read_body(&mut response).await?).ok();
        if !response.status().is_success() {
            return Err(classify(
                response.status(),
                response.headers(),
                json.as_ref(),
            ));
        }
        let json = json.ok_or_else(|| JudgeError::Unusable("the reply is not JSON".into()))?;
        let counts = TOKEN_COUNTS
            .iter()
            .filter_map(|name| json["usage"][name].as_u64());
        Ok(Reply {
            tokens: counts.reduce(u64::saturating_add),
            model: json["model"].as_str().map(String::from),
            content: serde_json::from_value(json).map_err(|error| {
                JudgeError::Unusable(format!("the reply is not of this API's shape: {error}"))
            })?,
        })
    }
}

async fn read_body(response: &mut Response) -> Result<Vec<u8>, JudgeError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unavailable)? {
        body.extend(chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(JudgeError::reply_too_long());
        }
    }
    Ok(body)
}

fn unavailable(error: reqwest::Error) -> JudgeError {
    JudgeError::unavailable(format!("{:#}", anyhow::Error::from(error.without_url())))
}

/// What a reply with an error status means.
fn classify(status: StatusCode, headers: &HeaderMap, body: Option<&Value>) -> JudgeError {
    let said = body.and_then(error_message);
    let message = format!("HTTP {status}. {}", said.unwrap_or_default())
        .trim_end()
        .to_owned();
    let whole = body
        .map(Value::to_string)
        .unwrap_or_default()
        .to_lowercase();
    match status.as_u16() {
        413 => JudgeError::TooLarge,
        400 | 422
            if TOO_LARGE_PHRASES
                .iter()
                .any(|phrase| whole.contains(phrase)) =>
        {
            JudgeError::TooLarge
        }
        429 if whole.contains("insufficient_quota") => JudgeError::Rejected(message),
        408 | 409 | 429 | 500.. => JudgeError::Unavailable {
            message,
            retry_after: retry_after(headers),
        },
        // A firewall in front of the API turns away some content, such as shell commands.
        403 if body.is_none() => JudgeError::Unusable(
            "this snapshot was rejected by the provider's firewall (HTTP 403)".into(),
        ),
        _ => JudgeError::Rejected(message),
    }
}
