//! How Foreman's own calls to a model fail, and which failures are tried again. The calls are those
//! of the judge, which answers yes/no questions about a run, and of the writer, which words the
//! message that sends an agent back to work.
//!
//! Every kind of judge reports its failures as a [`JudgeError`]. Only an unavailable provider is
//! worth the same call again, which [`with_retries`] makes. A state that is too large, the state
//! being the text that the questions are about, is left to the caller to shorten.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use super::reply::MAX_REPLY_BYTES;
use crate::clock;

/// A server that asks for a longer wait is not tried again.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

/// Why a call gave no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum JudgeError {
    /// The key, the model's name or the URL is wrong.
    #[error("{0}")]
    Rejected(String),
    /// An outage, a rate limit or a timeout.
    #[error("{message}")]
    Unavailable {
        message: String,
        retry_after: Option<Duration>,
    },
    /// The input does not fit the model's context.
    #[error("the state is too large for this model")]
    TooLarge,
    /// There was a reply, but no answer in it.
    #[error("{0}")]
    Unusable(String),
}

impl JudgeError {
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::Unavailable {
            message: message.into(),
            retry_after: None,
        }
    }

    /// The error for a reply that the model did not finish. `reason` is the provider's word for
    /// why.
    pub fn stopped_early(reason: Option<&str>) -> Self {
        Self::Unusable(format!(
            "the model stopped early: {}",
            reason.unwrap_or("no reason was given")
        ))
    }

    /// Whether the provider rejected the request for its option `name`.
    pub fn rejects(&self, name: &str) -> bool {
        matches!(self, Self::Rejected(message) if message.contains(name))
    }

    pub fn reply_too_long() -> Self {
        Self::Unusable(format!(
            "the reply is over the limit of {} KiB",
            MAX_REPLY_BYTES / 1024
        ))
    }
}

/// Makes `call` up to `attempts` times, for as long as its provider is unavailable. `attempts` must
/// be at least 1.
pub(super) async fn with_retries<T, F>(
    attempts: usize,
    call: impl FnMut() -> F,
) -> Result<T, JudgeError>
where
    F: Future<Output = Result<T, JudgeError>>,
{
    let back_off = ExponentialBuilder::new()
        .with_min_delay(clock::first_back_off())
        .with_max_delay(Duration::from_secs(8))
        .with_max_times(attempts - 1);
    call.retry(back_off)
        .when(|error| matches!(error, JudgeError::Unavailable { .. }))
        .adjust(wait_before_retry)
        .notify(|error, wait| tracing::debug!("retrying in {wait:?}: {error}"))
        .await
}

/// How long to wait before the next attempt, or `None` to give up.
///
/// `planned` is the back-off's own wait, and `None` when no attempt is left. A wait that the server
/// asks for replaces it, since asking sooner is pointless.
fn wait_before_retry(error: &JudgeError, planned: Option<Duration>) -> Option<Duration> {
    let planned = planned?;
    match error {
        JudgeError::Unavailable {
            retry_after: Some(wanted),
            ..
        } => (*wanted <= MAX_RETRY_AFTER).then_some(*wanted),
        _ => Some(planned),
    }
}
