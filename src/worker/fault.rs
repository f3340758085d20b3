//! Tells what a model provider's error means for the run.

use crate::model::AgentError;

/// The wording comes first: providers send a spent quota as 400 or 429, and a bad key as 400.
pub(super) fn classify(status: Option<u64>, message: &str) -> AgentError {
    let message = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    if says(&[
        "prompt is too long",
        "prompt_too_long",
        "context_length",
        "context length",
        "context window",
        "contextwindowexceeded",
        "exceeds the maximum number of tokens",
    ]) {
        AgentError::Overflow
    } else if says(&["retry in", "per minute", "perminute"])
        && !says(&["per day", "perday", "limit: 0"])
    {
        // Google words a limit for the minute like a spent quota.
        AgentError::Outage
    } else if says(&[
        "billing",
        "credit balance",
        "insufficient_quota",
        "usage limit",
        "usagelimitexceeded",
        "exceeded your current quota",
        "quota exceeded",
        "hit your limit",
        "weekly limit",
        "session limit",
        "daily quota",
    ]) {
        AgentError::Quota
    } else if says(&[
        "authentication",
        "unauthorized",
        "unauthenticated",
        "invalid api key",
        "invalid x-api-key",
        "invalid_api_key",
        "api key not valid",
        "no api key",
        "not logged in",
    ]) {
        AgentError::Credentials
    } else {
        match status {
            Some(401 | 403) => AgentError::Credentials,
            Some(402) => AgentError::Quota,
            Some(404) => AgentError::Setup,
            Some(413) => AgentError::Overflow,
            Some(408 | 409 | 429 | 500..) => AgentError::Outage,
            None if says(&[
                "connect",
                "timed out",
                "timeout",
                "overloaded",
                "rate limit",
                "network",
                "fetch failed",
                "high demand",
                "internal server error",
                "too many requests",
                "bad gateway",
                "provider returned error",
                "\"api_error\"",
                "internalservererror",
                "unavailable",
            ]) =>
            {
                AgentError::Outage
            }
            _ => AgentError::Crash,
        }
    }
}
