//! Sorts a failed request to GitHub's API into the cases that callers act on.
//!
//! Some cases share a status, and differ only in the text of the reply. No other file reads
//! GitHub's messages, so a change of wording is corrected here alone.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header::CONTENT_TYPE};
use octocrab::GitHubError;
use serde::Deserialize;

/// The wait after a rate limit that names none (GitHub docs, "Rate limits for the REST API").
const DEFAULT_RATE_LIMIT_WAIT_SECONDS: u64 = 60;

/// Why a request to GitHub failed. The text of each case is for people, and is not redacted.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// A server error, or no usable reply. The request may have taken effect all the same.
    #[error("{0}")]
    Unavailable(String),
    /// The request had no effect, and can be sent again after `wait`.
    #[error("{message}")]
    RateLimited { message: String, wait: Duration },
    /// The token is wrong, or has expired.
    #[error("{0}")]
    TokenRejected(String),
    /// The token lacks a permission.
    #[error("{0}")]
    Forbidden(String),
    /// The repository's settings do not let workflows open pull requests.
    #[error("{0}")]
    PullsNotAllowed(String),
    /// There is no such thing, or the token may not see it (GitHub docs, "Troubleshooting the REST
    /// API").
    #[error("{0}")]
    NotFound(String),
    /// The repository has issues turned off.
    #[error("{0}")]
    IssuesDisabled(String),
    /// The issue has been deleted, or transferred to another repository.
    #[error("{0}")]
    IssueGone(String),
    /// The issue or the pull request is locked, and takes no comment from this account.
    #[error("{0}")]
    IssueLocked(String),
    /// The branch has an open pull request already.
    #[error("{0}")]
    PullExists(String),
    /// A branch of that name exists already.
    #[error("{0}")]
    BranchExists(String),
    /// The branch has commits that its new tip lacks.
    #[error("{0}")]
    NotFastForward(String),
    /// GitHub did not accept a field, such as an unknown assignee or a name that is taken.
    #[error("{0}")]
    Invalid(String),
    /// The client is read-only, so the request was not sent.
    #[error("a dry run sends no changes to GitHub")]
    ReadOnly,
    #[error("{0}")]
    Other(String),
}

/// One entry of a reply's `errors`.
#[derive(Deserialize)]
struct ErrorDetail {
    message: String,
}

impl ApiError {
    /// Whether the same request may succeed later, with nothing changed by the user.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::RateLimited { .. })
    }

    /// The error for a request that got no reply, and so may have taken effect.
    pub(super) fn no_answer(cause: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!("GitHub did not answer: {cause}"))
    }

    /// Sorts a reply with an error status. `said` is GitHub's explanation.
    fn from_reply(status: StatusCode, headers: &HeaderMap, said: &str) -> Self {
        let message = format!("HTTP {}: {said}", status.as_u16());
        if let Some(wait) = rate_limit_wait(status, headers, said) {
            return Self::RateLimited { message, wait };
        }
        match status.as_u16() {
            401 => Self::TokenRejected(message),
            // This phrase is in the README of peter-evans/create-pull-request.
            403 if said.contains("not permitted to create") => Self::PullsNotAllowed(message),
            // This one is quoted in probot/stale#25.
            403 if said.contains("is locked") => Self::IssueLocked(message),
            403 => Self::Forbidden(message),
            404 => Self::NotFound(message),
            // GitHub says "This issue was deleted".
            410 if said.contains("deleted") => Self::IssueGone(message),
            410 => Self::IssuesDisabled(message),
            // peter-evans/create-pull-request matches this one too, in `github-helper.ts`.
            422 if said.contains("pull request already exists") => Self::PullExists(message),
            422 if said.starts_with("Reference already exists") => Self::BranchExists(message),
            422 if said.starts_with("Update is not a fast") => Self::NotFastForward(message),
            422 => Self::Invalid(message),
            500.. => Self::Unavailable(message),
            _ => Self::Other(message),
        }
    }
}

impl From<octocrab::Error> for ApiError {
    fn from(error: octocrab::Error) -> Self {
        match error {
            octocrab::Error::GitHub { source, .. } => {
                let headers = source.headers.clone().unwrap_or_default();
                Self::from_reply(
                    source.status_code,
                    &headers,
                    &explanation(&source, &headers),
                )
            }
            // The request may well have succeeded, so this counts as a lost reply.
            octocrab::Error::Json { .. } | octocrab::Error::Serde { .. } => {
                Self::Unavailable(format!("GitHub's reply cannot be read: {error}"))
            }
            other => Self::no_answer(anyhow::Error::new(other).root_cause()),
        }
    }
}

/// GitHub's message, followed by its details.
fn explanation(error: &GitHubError, headers: &HeaderMap) -> String {
    let content_type = headers.get(CONTENT_TYPE);
    if content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/html")) {
        // A gateway's error page is long, and says no more than its status.
        let reason = error.status_code.canonical_reason();
        return reason.unwrap_or_default().to_owned();
    }
    let mut parts = vec![error.message.clone()];
    for entry in error.errors.iter().flatten() {
        match ErrorDetail::deserialize(entry) {
            Ok(detail) => parts.push(detail.message),
            Err(_) => parts.push(entry.to_string()),
        }
    }
    parts.join(": ")
}

/// How long to wait, if the reply is a rate limit.
///
/// A limit answers 403 or 429, and a 403 may also be a missing permission. The headers are tried in
/// the order that GitHub's docs give, in "Rate limits for the REST API".
fn rate_limit_wait(status: StatusCode, headers: &HeaderMap, said: &str) -> Option<Duration> {
    if status != StatusCode::FORBIDDEN && status != StatusCode::TOO_MANY_REQUESTS {
        return None;
    }
    if let Some(seconds) = header_number(headers, "retry-after") {
        return Some(Duration::from_secs(seconds));
    }
    if header_number(headers, "x-ratelimit-remaining") == Some(0)
        && let Some(reset) = header_number(headers, "x-ratelimit-reset")
    {
        // `reset` is a Unix time in whole seconds, and one second more is sure to be past it.
        let now = jiff::Timestamp::now().as_second().cast_unsigned();
        return Some(Duration::from_secs(reset.saturating_sub(now) + 1));
    }
    let is_rate_limit = status == StatusCode::TOO_MANY_REQUESTS || said.contains("rate limit");
    is_rate_limit.then_some(Duration::from_secs(DEFAULT_RATE_LIMIT_WAIT_SECONDS))
}

/// The value of the header `name`, if it is present and is a number.
pub(super) fn header_number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, headers: &[(&'static str, &str)], said: &str) -> ApiError {
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            map.insert(*name, value.parse().unwrap());
        }
        ApiError::from_reply(StatusCode::from_u16(status).unwrap(), &map, said)
    }

    fn wait_in_seconds(error: ApiError) -> Option<u64> {
        match error {
            ApiError::RateLimited { wait, .. } => Some(wait.as_secs()),
            _ => None,
        }
    }

    #[test]
    fn a_rate_limit_says_how_long_to_wait() {
        let named = reply(403, &[("retry-after", "7")], "");
        assert_eq!(wait_in_seconds(named), Some(7));
        let past_reset = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1")];
        assert_eq!(wait_in_seconds(reply(403, &past_reset, "")), Some(1));
        let unnamed = reply(403, &[], "You have exceeded a secondary rate limit");
        assert_eq!(wait_in_seconds(unnamed), Some(60));
        assert_eq!(wait_in_seconds(reply(429, &[], "")), Some(60));
    }

    #[test]
    fn a_missing_permission_is_no_rate_limit() {
        let headers = [("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1")];
        let error = reply(403, &headers, "Resource not accessible by integration");
        assert!(matches!(error, ApiError::Forbidden(_)));
    }

    #[test]
    fn a_deleted_or_locked_issue_is_told_from_the_repositorys_settings() {
        let deleted = reply(410, &[], "This issue was deleted");
        assert!(matches!(deleted, ApiError::IssueGone(_)));
        let off = reply(410, &[], "Issues are disabled for this repo");
        assert!(matches!(off, ApiError::IssuesDisabled(_)));
        let locked = reply(
            403,
            &[],
            "Unable to create comment because issue is locked.",
        );
        assert!(matches!(locked, ApiError::IssueLocked(_)));
    }

    #[test]
    fn only_server_errors_and_rate_limits_are_outages() {
        let outages: Vec<u16> = [400, 401, 403, 404, 410, 422, 429, 500, 503]
            .into_iter()
            .filter(|status| reply(*status, &[], "").is_outage())
            .collect();
        assert_eq!(outages, [429, 500, 503]);
    }
}
