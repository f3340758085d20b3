//! One JSON call to a model provider, and what each kind of failure means.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, StatusCode, header::HeaderMap};
use serde_json::Value;

use super::{JudgeError, REPLY_LIMIT, Reply};

/// Long enough for a local model to read a snapshot.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub(super) struct Endpoint {
    client: Client,
    base: String,
    key: Option<String>,
    pub model: String,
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
            .connect_timeout(Duration::from_secs(15))
            .timeout(TIMEOUT);
        let client = client
            .user_agent(concat!("foreman/", env!("CARGO_PKG_VERSION")))
            .build();
        Ok(Self {
            client: client.context("cannot set up HTTPS: install the system's CA certificates")?,
            base: base.trim_end_matches('/').into(),
            key: key.map(String::from),
            model: model.into(),
        })
    }

    pub async fn post(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: &Value,
    ) -> Result<Reply<Value>, JudgeError> {
        let mut request = self
            .client
            .post(format!("{}{path}", self.base))
            .json(body)
            .header("accept", "application/json");
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let away = |error: reqwest::Error| {
            JudgeError::Away(
                format!("{:#}", anyhow::Error::from(error.without_url())),
                None,
            )
        };
        let mut response = request.send().await.map_err(away)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(away)? {
            bytes.extend(chunk);
            if bytes.len() > REPLY_LIMIT {
                return Err(JudgeError::Unusable(format!(
                    "the reply is over the limit of {} KiB",
                    REPLY_LIMIT / 1024
                )));
            }
        }
        let json: Option<Value> = serde_json::from_slice(&bytes).ok();
        if !response.status().is_success() {
            return Err(fault(response.status(), response.headers(), json.as_ref()));
        }
        let content = json.ok_or_else(|| JudgeError::Unusable("the reply is not JSON".into()))?;
        let kinds = [
            "input_tokens",
            "output_tokens",
            "prompt_tokens",
            "completion_tokens",
        ];
        let tokens = kinds
            .iter()
            .filter_map(|kind| content["usage"][kind].as_u64())
            .reduce(u64::saturating_add);
        Ok(Reply {
            model: content["model"].as_str().map(String::from),
            tokens,
            content,
        })
    }
}

fn fault(status: StatusCode, headers: &HeaderMap, body: Option<&Value>) -> JudgeError {
    let places = [
        "/error/message",
        "/error",
        "/message",
        "/detail/message",
        "/detail/0/msg",
        "/detail",
    ];
    let said = places
        .iter()
        .find_map(|place| body?.pointer(place)?.as_str())
        .unwrap_or_default();
    let message = format!("HTTP {status}. {said}").trim_end().to_owned();
    let whole = body
        .map(Value::to_string)
        .unwrap_or_default()
        .to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| whole.contains(phrase));
    match status.as_u16() {
        413 => JudgeError::TooLarge,
        400 | 422 if says(&["max_tokens_exceeded", "context", "too long", "too large"]) => {
            JudgeError::TooLarge
        }
        429 if says(&["insufficient_quota"]) => JudgeError::Rejected(message),
        408 | 409 | 429 | 500.. => JudgeError::Away(message, retry_after(headers)),
        // A firewall in front of the API turns away some content, such as shell commands.
        403 if body.is_none() => JudgeError::Unusable(
            "this snapshot was rejected by the provider's firewall (HTTP 403)".into(),
        ),
        _ => JudgeError::Rejected(message),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str, per_unit: f64| {
        Duration::try_from_secs_f64(text.parse::<f64>().ok()? * per_unit).ok()
    };
    let until = |date| {
        let time = jiff::fmt::rfc2822::parse(date).ok()?.timestamp();
        Duration::try_from(time.duration_since(jiff::Timestamp::now())).ok()
    };
    let precise = header("retry-after-ms").and_then(|text| seconds(text, 0.001));
    precise.or_else(|| {
        header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| until(text)))
    })
}
