//! Classifies a model provider's error, by its wording and its HTTP status.

use crate::model::AgentError;

/// The conversation no longer fits the model's context.
const OVERFLOW_PHRASES: &[&str] = &[
    "prompt is too long",
    "prompt_too_long",
    "context_length",
    "context length",
    "context window",
    "contextwindowexceeded",
    "exceeds the maximum number of tokens",
];

/// A limit that lifts within a minute. Google words it like a spent quota.
const MINUTE_LIMIT_PHRASES: &[&str] = &["retry in", "per minute", "perminute"];

/// A limit that waiting a minute does not lift, though the message may advise a retry.
const LASTING_LIMIT_PHRASES: &[&str] = &["per day", "perday", "limit: 0"];

/// The account's quota or credit is spent.
const QUOTA_PHRASES: &[&str] = &[
    "billing",
    "credit balance",
    "insufficient_quota",
    "usage limit",
    "usagelimitexceeded",
    "exceeded your current quota",
    "quota exceeded",
    "hit your ",
    "out of usage credits",
    "weekly limit",
    "session limit",
    "daily quota",
];

/// The key or token is missing, or was rejected.
const CREDENTIALS_PHRASES: &[&str] = &[
    "authentication",
    "unauthorized",
    "unauthenticated",
    "invalid api key",
    "invalid x-api-key",
    "invalid_api_key",
    "api key not valid",
    "no api key",
    "not logged in",
];

/// The provider could not be reached, or could not serve. Used only when there is no status.
const OUTAGE_PHRASES: &[&str] = &[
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
];

/// The wording comes first: providers send a spent quota as 400 or 429, and a bad key as 400.
pub(super) fn classify(status: Option<u64>, message: &str) -> AgentError {
    let message = message.to_lowercase();
    if contains_any(&message, OVERFLOW_PHRASES) {
        return AgentError::Overflow;
    }
    if contains_any(&message, MINUTE_LIMIT_PHRASES)
        && !contains_any(&message, LASTING_LIMIT_PHRASES)
    {
        return AgentError::Outage;
    }
    if contains_any(&message, QUOTA_PHRASES) {
        return AgentError::Quota;
    }
    if contains_any(&message, CREDENTIALS_PHRASES) {
        return AgentError::Credentials;
    }
    match status {
        Some(401 | 403) => AgentError::Credentials,
        Some(402) => AgentError::Quota,
        Some(404) => AgentError::Setup,
        Some(413) => AgentError::Overflow,
        Some(408 | 409 | 429 | 500..) => AgentError::Outage,
        None if contains_any(&message, OUTAGE_PHRASES) => AgentError::Outage,
        _ => AgentError::Crash,
    }
}

fn contains_any(message: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| message.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_quota_is_told_from_a_rate_limit() {
        assert_eq!(
            classify(Some(429), r#"{"code":"insufficient_quota"}"#),
            AgentError::Quota
        );
        for limit in [
            "You've hit your 5-hour limit",
            "You've hit your Opus limit",
            "You're out of usage credits",
        ] {
            assert_eq!(classify(Some(429), limit), AgentError::Quota);
        }
        assert_eq!(
            classify(Some(400), "Your credit balance is too low"),
            AgentError::Quota
        );
        assert_eq!(
            classify(
                Some(429),
                "You exceeded your current quota. Please retry in 22s"
            ),
            AgentError::Outage
        );
        assert_eq!(
            classify(None, "Internal error: Internal server error"),
            AgentError::Outage
        );
        assert_eq!(
            classify(Some(429), "Rate limit reached"),
            AgentError::Outage
        );
    }
}
