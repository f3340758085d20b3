//! Sends requests to GitHub's API, with retries that never make a second copy of anything.
//!
//! octocrab's own retries are not used: in 0.55 they resend even a POST after a server error, which
//! may open the same issue twice (its `service/middleware/retry.rs`). Here the caller says how to
//! look for what a lost request made.
//!
//! After a workflow is cancelled, its runner allows ten seconds in all (GitHub docs, "Workflow
//! cancellation"), so requests then get fewer tries and less time.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
    time::{Duration, Instant},
};

use anyhow::Context;
use http::Method;
use octocrab::{FromResponse, Octocrab, Page};
use secrecy::SecretString;
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::sync::CancellationToken;

use super::error::{ApiError, header_number};
use crate::clock;

const TRIES: u32 = 5;
const TRIES_AFTER_CANCEL: u32 = 2;
/// The longest wait for a rate limit. One is lifted within the hour, but the job's own timeout may
/// come first.
const MAX_WAIT: Duration = Duration::from_secs(15 * 60);
const TIMEOUT: Duration = Duration::from_secs(30);
const TIMEOUT_AFTER_CANCEL: Duration = Duration::from_secs(2);
/// A list with more pages than this is an error, and is not silently cut short.
const MAX_PAGES: usize = 50;

/// The HTTP client that all requests to GitHub share. Unlike octocrab 0.55's own, it has a timeout
/// and obeys the runner's proxy variables.
pub fn http_client() -> anyhow::Result<reqwest::Client> {
    let client = reqwest::Client::builder().timeout(TIMEOUT).build();
    client.context("cannot set up HTTPS: check the proxy variables and the CA certificates")
}

/// One HTTP request, which can be sent more than once.
pub(super) struct ApiRequest<Body> {
    method: Method,
    /// The path with its query, or the whole URL of a list's next page.
    path: String,
    body: Option<Body>,
}

impl ApiRequest<()> {
    pub fn get(path: String) -> Self {
        Self {
            method: Method::GET,
            path,
            body: None,
        }
    }
}

impl<Body> ApiRequest<Body> {
    pub fn post(path: String, body: Body) -> Self {
        Self {
            method: Method::POST,
            path,
            body: Some(body),
        }
    }

    pub fn patch(path: String, body: Body) -> Self {
        Self {
            method: Method::PATCH,
            path,
            body: Some(body),
        }
    }
}

/// A reply of which only the status matters: whether the request made something new.
pub(super) struct IsNew(pub bool);

impl FromResponse for IsNew {
    async fn from_response<B>(response: http::Response<B>) -> octocrab::Result<Self>
    where
        B: http_body::Body<Data = bytes::Bytes, Error = octocrab::Error> + Send,
    {
        Ok(Self(response.status() == http::StatusCode::CREATED))
    }
}

/// The items on the first pages of a list.
pub(super) struct FirstPages<Item> {
    pub items: Vec<Item>,
    /// Whether the list goes on after those pages.
    has_more: bool,
}

/// A connection to one base URL, with one token.
pub(super) struct Transport {
    octocrab: Octocrab,
    cancel: CancellationToken,
    is_read_only: AtomicBool,
    requests_left: AtomicU64,
}

impl Transport {
    pub fn new(
        http: &reqwest::Client,
        base_url: &str,
        token: Option<&SecretString>,
        cancel: &CancellationToken,
    ) -> anyhow::Result<Self> {
        let mut builder = Octocrab::builder()
            .base_uri(base_url)
            .with_context(|| format!("GitHub's address, {base_url}, is not a URL"))?;
        if let Some(token) = token {
            builder = builder.personal_token(token.clone());
        }
        let octocrab = builder
            .build_with_reqwest(http.clone())
            .context("cannot use the GitHub token: copy it again")?;
        Ok(Self {
            octocrab,
            cancel: cancel.clone(),
            is_read_only: AtomicBool::new(false),
            requests_left: AtomicU64::new(u64::MAX),
        })
    }

    /// Makes the transport refuse every request but a GET. This cannot be undone.
    pub fn make_read_only(&self) {
        self.is_read_only.store(true, Ordering::Relaxed);
    }

    pub fn is_read_only(&self) -> bool {
        self.is_read_only.load(Ordering::Relaxed)
    }

    /// How many of the hour's requests were left at the last reply. `u64::MAX` if that named no
    /// limit.
    pub fn requests_left(&self) -> u64 {
        self.requests_left.load(Ordering::Relaxed)
    }

    /// Every item of a list, by following the `Link` header of each page.
    pub async fn list<Item: DeserializeOwned>(&self, path: String) -> Result<Vec<Item>, ApiError> {
        let FirstPages { items, has_more } = self.pages_until(path.clone(), |_| false).await?;
        if has_more {
            return Err(ApiError::Other(format!(
                "the list at {path} has more than {} items, which is the most that Foreman reads: close some, or go on in a new issue or pull request",
                items.len()
            )));
        }
        Ok(items)
    }

    /// Reads a list up to the first page that has an item which `is_far_enough`, and to
    /// [`MAX_PAGES`] at most.
    pub async fn pages_until<Item: DeserializeOwned>(
        &self,
        path: String,
        is_far_enough: impl Fn(&Item) -> bool,
    ) -> Result<FirstPages<Item>, ApiError> {
        let mut items = Vec::new();
        let mut request = ApiRequest::get(path);
        for _ in 0..MAX_PAGES {
            let page: Page<Item> = self.send(&request).await?;
            let is_last = page.items.iter().any(&is_far_enough);
            items.extend(page.items);
            match page.next.filter(|_| !is_last) {
                Some(next) => request = ApiRequest::get(next.to_string()),
                None => {
                    return Ok(FirstPages {
                        items,
                        has_more: false,
                    });
                }
            }
        }
        Ok(FirstPages {
            items,
            has_more: true,
        })
    }

    /// Sends, with retries, a request whose effect is the same however often it arrives.
    pub async fn send<Reply: FromResponse>(
        &self,
        request: &ApiRequest<impl Serialize>,
    ) -> Result<Reply, ApiError> {
        self.send_at_most_once(request, async || Ok(None)).await
    }

    /// Sends, with retries, a request that must not take effect twice.
    ///
    /// When a failure leaves open whether it did, `find_effect` looks before the next try. What it
    /// finds is returned in place of the lost reply. If it fails itself, nothing more is sent.
    pub async fn send_at_most_once<Reply: FromResponse>(
        &self,
        request: &ApiRequest<impl Serialize>,
        find_effect: impl AsyncFn() -> Result<Option<Reply>, ApiError>,
    ) -> Result<Reply, ApiError> {
        let mut tries = 0;
        loop {
            let error = match self.send_without_retry(request).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let wait = match error {
                ApiError::Unavailable(_) => clock::first_back_off() * 2u32.pow(tries),
                ApiError::RateLimited { wait, .. } if wait <= MAX_WAIT => wait,
                _ => return Err(error),
            };
            tries += 1;
            let will_retry = tries < self.max_tries();
            if will_retry {
                let ApiRequest { method, path, .. } = request;
                tracing::debug!(tries, ?wait, "will retry {method} {path}: {error}");
                let sleep = tokio::time::sleep(wait);
                self.cancel.run_until_cancelled(sleep).await;
            }
            // The look comes after the wait, because a list can lag behind a write by seconds
            // (max-sixty/tend#744). It follows the last try too, which may have succeeded.
            if matches!(error, ApiError::Unavailable(_))
                && let Some(effect) = find_effect().await?
            {
                tracing::debug!("{} {} had taken effect", request.method, request.path);
                return Ok(effect);
            }
            if !will_retry {
                return Err(error);
            }
        }
    }

    /// Sends `request` once. Every request passes through here, so this is what keeps a dry run,
    /// whose transport is read-only, from changing anything.
    pub async fn send_without_retry<Reply: FromResponse>(
        &self,
        request: &ApiRequest<impl Serialize>,
    ) -> Result<Reply, ApiError> {
        let ApiRequest { method, path, .. } = request;
        if self.is_read_only() && method != Method::GET {
            tracing::debug!("{method} {path} was not sent: the client is read-only");
            return Err(ApiError::ReadOnly);
        }
        tokio::select! {
            reply = self.exchange(request) => Ok(reply?),
            () = self.out_of_time() => {
                tracing::debug!("{method} {path} was given up after the cancel");
                Err(ApiError::no_answer("the run was cancelled"))
            }
        }
    }

    /// Sends `request` and reads its reply. These are the steps of octocrab's `get` and `post`,
    /// taken one by one to see the status and headers.
    async fn exchange<Reply: FromResponse>(
        &self,
        request: &ApiRequest<impl Serialize>,
    ) -> octocrab::Result<Reply> {
        let ApiRequest { method, path, body } = request;
        let head = http::Request::builder().method(method).uri(path);
        let built = self.octocrab.build_request(head, body.as_ref())?;
        let began = Instant::now();
        let response = self.octocrab.execute(built).await;
        let ms = began.elapsed().as_millis();
        let response = response
            .inspect_err(|error| tracing::debug!(ms, "{method} {path} got no reply: {error}"))?;
        tracing::debug!(status = response.status().as_u16(), ms, "{method} {path}");

        // GitHub Enterprise Server has no rate limit by default, so the header may be absent.
        let left = header_number(response.headers(), "x-ratelimit-remaining");
        self.requests_left
            .store(left.unwrap_or(u64::MAX), Ordering::Relaxed);
        Reply::from_response(octocrab::map_github_error(response).await?).await
    }

    fn max_tries(&self) -> u32 {
        if self.cancel.is_cancelled() {
            TRIES_AFTER_CANCEL
        } else {
            TRIES
        }
    }

    /// Completes when a request has had all the time that is left for it after a cancel.
    async fn out_of_time(&self) {
        self.cancel.cancelled().await;
        tokio::time::sleep(TIMEOUT_AFTER_CANCEL).await;
    }
}
