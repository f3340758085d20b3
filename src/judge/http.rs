//! Calls a model provider's HTTP API, for the judge, which answers yes/no questions about a run, or
//! for the writer, which words the message that sends the worker back to work. The worker is the
//! coding agent that does the job.
//!
//! At the start of a run, a [`JudgeProvider`] works out the URL, the key and the model from the
//! settings and the environment, and gives an [`Endpoint`]. That makes one JSON call at a time, and
//! says what each kind of failure means: whether to try again, to send less, or to give up.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Response, StatusCode, header::HeaderMap, redirect::Policy};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    error::JudgeError,
    reply::{MAX_REPLY_BYTES, ModelReply},
};
use crate::{
    providers::{self, Provider, error_message, retry_after},
    settings::{
        Settings, Variables,
        credentials::{JUDGE_KEY, OPENROUTER_KEY},
    },
};

/// A provider, with the model that judges unless the user names another.
pub(super) struct JudgeProvider {
    provider: &'static Provider,
    pub small_model: &'static str,
    /// The variable that names the small model on a server that has other names for its models.
    small_model_variable: Option<&'static str>,
}

pub(super) static TYPESAFE: JudgeProvider = JudgeProvider {
    provider: &providers::TYPESAFE,
    small_model: "jev-latest",
    small_model_variable: None,
};
pub(super) static ANTHROPIC: JudgeProvider = JudgeProvider {
    provider: &providers::ANTHROPIC,
    small_model: "claude-haiku-5-5",
    small_model_variable: Some("ANTHROPIC_DEFAULT_HAIKU_MODEL"),
};
pub(super) static OPENAI: JudgeProvider = JudgeProvider {
    provider: &providers::OPENAI,
    small_model: "gpt-6-luna",
    small_model_variable: None,
};

impl JudgeProvider {
    /// The endpoint that the provider's own variables give, with its small model. The judge's
    /// settings play no part.
    pub fn usual_endpoint(&self, variables: &Variables) -> Result<Endpoint> {
        let variable = self.provider.key_variable();
        let key = variables.get(variable);
        let key = key.with_context(|| format!("there is no key: set {variable}"))?;
        self.endpoint_of_the_variables(variables, Some(key), None)
    }

    /// The judge's endpoint: the setting `judge-url`, the judge's own key and `judge-model` where
    /// they are set, and the provider's usual ones where they are not.
    pub fn judge_endpoint(&self, settings: &Settings, variables: &Variables) -> Result<Endpoint> {
        let own_url = settings.judge_url.as_deref();
        let custom_url = own_url.or(variables.get(self.provider.url_variable));
        // OpenRouter serves these APIs too, under its own key
        // (<https://openrouter.ai/docs/guides/community/typesafe-sdk>).
        let is_openrouter = custom_url.and_then(host_of).as_deref() == Some("openrouter.ai");
        let key_variable = if is_openrouter {
            OPENROUTER_KEY
        } else {
            self.provider.key_variable()
        };
        let key = variables.get(JUDGE_KEY).or(variables.get(key_variable));
        // A server of the user's own may need no key.
        let may_lack_a_key = custom_url.is_some() && !is_openrouter;
        ensure!(
            key.is_some() || may_lack_a_key,
            "the judge has no key: set {key_variable} or {JUDGE_KEY} (in the action, `judge-api-key`)"
        );
        let model = settings.judge_model.as_deref();
        let Some(url) = own_url else {
            return self.endpoint_of_the_variables(variables, key, model);
        };
        // The custom headers are left out: they are for the worker's server, and may hold its key.
        Endpoint::new(url, key, model.unwrap_or(self.small_model))
    }

    /// An endpoint at the base URL and with the custom headers that the worker's agent would use.
    fn endpoint_of_the_variables(
        &self,
        variables: &Variables,
        key: Option<&str>,
        model: Option<&str>,
    ) -> Result<Endpoint> {
        let small = self.small_model_variable.and_then(|it| variables.get(it));
        let model = model.or(small).unwrap_or(self.small_model);
        let mut endpoint = Endpoint::new(self.provider.base_url(variables), key, model)?;
        endpoint.headers = self.provider.custom_headers(variables)?;
        Ok(endpoint)
    }
}

pub(super) fn is_on_this_machine(url: &str) -> bool {
    matches!(
        host_of(url).as_deref(),
        Some("localhost" | "127.0.0.1" | "[::1]")
    )
}

/// The host in `url`. `None` for an invalid URL, which [`Endpoint::new`] refuses with advice.
fn host_of(url: &str) -> Option<String> {
    Some(url::Url::parse(url).ok()?.host_str()?.to_owned())
}

/// The limit on a whole call. It is long enough for a local model to read the text that describes a
/// run.
const TIMEOUT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// The fields of `usage` that add up to a call's tokens. Chat completions have the last two, and
/// the other APIs the first two.
const TOKEN_COUNTS: [&str; 4] = [
    "input_tokens",
    "output_tokens",
    "prompt_tokens",
    "completion_tokens",
];
/// Phrases by which a 400 or a 422 says that the input does not fit the model.
///
/// The first is TypeSafe's (as the crate `typesafe-jev` 0.2.0 reads it). llama.cpp b9222 says
/// `exceed_context_size_error`.
const TOO_LARGE_PHRASES: [&str; 4] = ["max_tokens_exceeded", "context", "too long", "too large"];

/// A provider's base URL, with the key and the model to use there.
#[derive(Clone)]
pub(super) struct Endpoint {
    client: Client,
    base: String,
    key: Option<SecretString>,
    pub model: String,
    /// The user's custom headers, which go with every call and override any other.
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
            .redirect(within_the_origin())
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

    /// Posts `body` to `path` below the base URL, once, and reads the reply as a `T`.
    ///
    /// `api_headers` are those that this API requires, besides the key.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        api_headers: HeaderMap,
        body: &Value,
    ) -> Result<ModelReply<T>, JudgeError> {
        let mut request = self
            .client
            .post(format!("{}{path}", self.base))
            .json(body)
            .header("accept", "application/json");
        if let Some(key) = &self.key {
            request = request.bearer_auth(key.expose_secret());
        }
        let began = Instant::now();
        let request = request.headers(api_headers).headers(self.headers.clone());
        let sent = request.send().await.map_err(unavailable);
        // The base URL is left out, since it may hold a password.
        let mut response = sent.inspect_err(|error| tracing::debug!("POST {path}: {error}"))?;
        tracing::debug!(
            ms = began.elapsed().as_millis(),
            "POST {path}: {}",
            response.status()
        );

        // An error's body need not be JSON, and its status still says what it means.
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
        Ok(ModelReply {
            tokens: counts.reduce(u64::saturating_add),
            model: json["model"].as_str().map(String::from),
            content: serde_json::from_value(json).map_err(|error| {
                JudgeError::Unusable(format!("the reply is not of this API's shape: {error}"))
            })?,
        })
    }
}

/// Follows a redirect only to the same scheme, host and port.
///
/// On the way to another host, reqwest drops `Authorization`, but not a key in any other header.
fn within_the_origin() -> Policy {
    Policy::custom(|attempt| {
        let first = attempt.previous().first();
        if first.is_some_and(|url| url.origin() == attempt.url().origin()) {
            // The default policy ends a loop of redirects.
            Policy::default().redirect(attempt)
        } else {
            attempt.stop()
        }
    })
}

/// Reads the whole body, unless it is over the limit.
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

/// The error for a call that got no whole reply. The URL is left out, since it may hold a password.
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
        301..=303 | 307 | 308 => JudgeError::Rejected(format!(
            "HTTP {status}. A redirect to another server is not followed: give that server's URL"
        )),
        413 => JudgeError::TooLarge,
        400 | 422
            if TOO_LARGE_PHRASES
                .iter()
                .any(|phrase| whole.contains(phrase)) =>
        {
            JudgeError::TooLarge
        }
        // OpenAI sends a spent quota with the status of a rate limit, but waiting does not lift it.
        429 if whole.contains("insufficient_quota") => JudgeError::Rejected(message),
        // These are the statuses that the providers' own SDKs retry (Python's `anthropic` 2.25.0
        // and `openai` 3.76.1).
        408 | 409 | 429 | 500.. => JudgeError::Unavailable {
            message,
            retry_after: retry_after(headers),
        },
        // A 403 that is not JSON is no bad key. TypeSafe's clients report a firewall in front of
        // the API that turns away some content, such as shell commands.
        403 if body.is_none() => JudgeError::Unusable(
            "this snapshot was rejected by the provider's firewall (HTTP 403)".into(),
        ),
        _ => JudgeError::Rejected(message),
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
    };

    use super::*;

    /// Starts a server that redirects `/old` to `location`, and gives its URL.
    async fn redirecting_to(location: String) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (mut stream, mut head) = (BufReader::new(stream), String::new());
                // The request ends with a line that has only its two bytes of line break.
                while stream.read_line(&mut head).await.unwrap() > 2 {}
                let status = if head.contains(" /old ") { 307 } else { 200 };
                let reply = format!(
                    "HTTP/1.1 {status} \r\nlocation: {location}\r\nconnection: close\r\n\r\n"
                );
                stream.write_all(reply.as_bytes()).await.unwrap();
            }
        });
        url
    }

    #[tokio::test]
    async fn a_redirect_is_followed_only_within_the_origin() {
        let builder = Client::builder().no_proxy().redirect(within_the_origin());
        let client = builder.build().unwrap();
        let other = redirecting_to("/new".into()).await;
        for (location, expected) in [
            ("/new".into(), Some(200)),
            (format!("{other}/new"), Some(307)),
            ("/old".into(), None),
        ] {
            let url = redirecting_to(location).await;
            let reply = client.get(format!("{url}/old")).send().await;
            assert_eq!(reply.ok().map(|it| it.status().as_u16()), expected);
        }
    }
}
