//! GitHub's REST API, with retries that never make a second copy of anything.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use http::{HeaderMap, Method};
use octocrab::Octocrab;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::workflow::Workflow;
use crate::{secrets::Redactor, text};

const TRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A rate limit is lifted within the hour, but the job's own timeout may come first.
const MAX_WAIT: Duration = Duration::from_secs(15 * 60);
const TIMEOUT_AFTER_CANCEL: Duration = Duration::from_secs(2);
const PAGE: usize = 100;
const MAX_PAGES: usize = 50;

pub struct Api {
    client: Octocrab,
    repository: String,
    /// On GitHub Enterprise Server it is not under the REST base, which octocrab puts before any path.
    graphql: Option<Box<Api>>,
    redactor: Redactor,
    cancel: CancellationToken,
    login: OnceCell<String>,
    /// What is left of the hour's requests, as of the last reply.
    pub remaining: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// `None` when no reply came.
    pub status: Option<u16>,
    pub message: String,
    /// How long GitHub asks us to wait. The request had no effect.
    rate_limit: Option<Duration>,
}

impl Refusal {
    pub fn status_of(error: &anyhow::Error) -> Option<u16> {
        error.downcast_ref::<Self>()?.status
    }

    /// The request may or may not have taken effect.
    fn is_uncertain(&self) -> bool {
        self.status.is_none_or(|status| status >= 500)
    }
}

impl Api {
    pub fn new(
        workflow: &Workflow,
        token: Option<&str>,
        redactor: &Redactor,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let at = |url: &str| Self::at(url, &workflow.repository, token, redactor, cancel);
        let graphql = workflow
            .graphql_url
            .as_deref()
            .and_then(|url| url.strip_suffix("/graphql"))
            .map(at)
            .transpose()?;
        Ok(Self {
            graphql: graphql.map(Box::new),
            ..at(&workflow.api_url)?
        })
    }

    fn at(
        url: &str,
        repository: &str,
        token: Option<&str>,
        redactor: &Redactor,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let mut builder = Octocrab::builder()
            .base_uri(url)
            .with_context(|| format!("GitHub's address, {url}, is not a URL"))?;
        if let Some(token) = token {
            builder = builder.personal_token(token);
        }
        // reqwest, unlike octocrab's own client, goes through the runner's proxy.
        let client = reqwest::Client::builder()
            .timeout(Duration::from_secs(30))
            .build()?;
        Ok(Self {
            client: builder
                .build_with_reqwest(client)
                .context("cannot use the GitHub token: copy it again")?,
            repository: repository.into(),
            graphql: None,
            redactor: redactor.clone(),
            cancel: cancel.clone(),
            login: OnceCell::new(),
            remaining: u64::MAX.into(),
        })
    }

    /// A path that does not start with `/` is under this repository.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.repeatable(Method::GET, path, None).await
    }

    /// For a change that is the same however often it is made.
    pub async fn patch(&self, path: &str, body: &Value) -> Result<Value> {
        self.repeatable(Method::PATCH, path, Some(body)).await
    }

    pub async fn repeatable(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        self.once(method, path, body, || std::future::ready(Ok(None)))
            .await
    }

    /// Every item of a list. `path` has a query already.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let items: Vec<Value> = serde_json::from_value(
                self.get(&format!("{path}&per_page={PAGE}&page={page}"))
                    .await?,
            )?;
            let is_last = items.len() < PAGE;
            all.extend(items);
            if is_last {
                return Ok(all);
            }
        }
        bail!(
            "the list at {path} has more than {} items: close some",
            PAGE * MAX_PAGES
        )
    }

    /// Takes effect at most once. After an uncertain failure, `find` looks for the effect.
    pub async fn once<F>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        find: impl Fn() -> F,
    ) -> Result<Value>
    where
        F: Future<Output = Result<Option<Value>>>,
    {
        let mut tries = 0;
        loop {
            let refusal = match self.send(method.clone(), path, body).await {
                Ok(reply) => return Ok(reply),
                Err(refusal) => refusal,
            };
            let wait = refusal
                .rate_limit
                .or(refusal.is_uncertain().then(|| FIRST_WAIT * 2u32.pow(tries)));
            tries += 1;
            let most = if self.cancel.is_cancelled() { 2 } else { TRIES };
            let Some(wait) = wait.filter(|wait| *wait <= MAX_WAIT) else {
                return Err(refusal.into());
            };
            if tries < most {
                self.cancel
                    .run_until_cancelled(tokio::time::sleep(wait))
                    .await;
            }
            if refusal.is_uncertain()
                && let Some(found) = Box::pin(find()).await?
            {
                return Ok(found);
            }
            if tries >= most {
                return Err(refusal.into());
            }
        }
    }

    /// One try.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Refusal> {
        let uri = if path.starts_with('/') {
            path.to_owned()
        } else {
            format!("/repos/{}/{path}", self.repository)
        };
        let mut body = body.cloned();
        for field in ["/title", "/body", "/output/title", "/output/summary"] {
            if let Some(Value::String(text)) =
                body.as_mut().and_then(|body| body.pointer_mut(field))
            {
                *text = self.redactor.redact(text).into();
            }
        }
        let exchange = async {
            let request = self.client.build_request(
                http::Request::builder().method(method).uri(uri),
                body.as_ref(),
            )?;
            let response = self.client.execute(request).await?;
            let (status, headers) = (response.status(), response.headers().clone());
            anyhow::Ok((status, headers, self.client.body_to_string(response).await?))
        };
        let too_late = async {
            self.cancel.cancelled().await;
            tokio::time::sleep(TIMEOUT_AFTER_CANCEL).await;
        };
        let lost = |cause: String| Refusal {
            status: None,
            message: format!("GitHub did not answer: {cause}"),
            rate_limit: None,
        };
        let (status, headers, text) = tokio::select! {
            reply = exchange => reply.map_err(|error| lost(text::one_line(&error.root_cause().to_string(), 200)))?,
            () = too_late => return Err(lost("the run was cancelled".into())),
        };
        self.remaining.store(
            number(&headers, "x-ratelimit-remaining").unwrap_or(u64::MAX),
            Ordering::Relaxed,
        );
        let reply: Option<Value> = serde_json::from_str(&text).ok();
        if status.is_success() {
            return reply.ok_or_else(|| lost("the reply is not JSON".into()));
        }
        let reply = reply.unwrap_or_default();
        let details = reply["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|error| {
                error["message"]
                    .as_str()
                    .map_or_else(|| error.to_string(), String::from)
            });
        let said = details.fold(
            reply["message"].as_str().unwrap_or_default().to_owned(),
            |all, detail| format!("{all}: {detail}"),
        );
        let rate_limit = matches!(status.as_u16(), 403 | 429)
            .then(|| rate_limit(&headers, status == 429 || said.contains("rate limit")))
            .flatten();
        Err(Refusal {
            status: Some(status.as_u16()),
            message: format!("HTTP {}: {}", status.as_u16(), text::one_line(&said, 300)),
            rate_limit,
        })
    }

    /// The account that this token writes as.
    pub async fn login(&self) -> Result<&str> {
        let is_denied = |error: &anyhow::Error| {
            Refusal::status_of(error).is_some_and(|status| (401..=404).contains(&status))
        };
        let ask = async || {
            // An app's token has no user, and only GraphQL tells which app it is.
            let mut user = self.get("/user").await;
            if let Some(graphql) = self
                .graphql
                .as_ref()
                .filter(|_| user.as_ref().is_err_and(is_denied))
            {
                let query = json!({"query": "{viewer{login}}"});
                let as_app = |login: &str| format!("{}[bot]", login.trim_end_matches("[bot]"));
                let reply = graphql
                    .repeatable(Method::POST, "/graphql", Some(&query))
                    .await;
                user = reply.map(
                    |reply| json!({"login": reply["data"]["viewer"]["login"].as_str().map(as_app)}),
                );
            }
            let user = user.or_else(|error| {
                if is_denied(&error) {
                    Ok(Value::Null)
                } else {
                    Err(error)
                }
            })?;
            anyhow::Ok(
                user["login"]
                    .as_str()
                    .unwrap_or("github-actions[bot]")
                    .to_owned(),
            )
        };
        self.login.get_or_try_init(ask).await.map(String::as_str)
    }
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

fn rate_limit(headers: &HeaderMap, says_so: bool) -> Option<Duration> {
    let now = jiff::Timestamp::now().as_second().cast_unsigned();
    let reset = number(headers, "x-ratelimit-reset")
        .filter(|_| number(headers, "x-ratelimit-remaining") == Some(0));
    number(headers, "retry-after")
        .or(reset.map(|reset| reset.saturating_sub(now) + 1))
        .or(says_so.then_some(60))
        .map(Duration::from_secs)
}

/// Adds the fix to an error that a missing permission explains.
pub fn needs<T>(permission: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| match Refusal::status_of(&error) {
        Some(401) => {
            error.context("the token was rejected, so check `github-token` and `push-token`")
        }
        Some(403 | 404)
            if error
                .downcast_ref::<Refusal>()
                .is_some_and(|refusal| refusal.rate_limit.is_none()) =>
        {
            error.context(format!(
                "add `{permission}` to the workflow's `permissions`"
            ))
        }
        Some(410) => {
            error.context("issues are turned off, so turn them on in the repository's settings")
        }
        _ => error,
    })
}

pub fn query(value: &str) -> String {
    url::form_urlencoded::byte_serialize(value.as_bytes()).collect()
}
