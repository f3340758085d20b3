//! Classifies a model provider's error, by its wording and its HTTP status.
//!
//! It is used when a coding agent fails. The class decides what the run does next: an outage is
//! waited out, a crash gets a fresh agent, and a bad key or a spent quota needs a person. Agents
//! pass errors on as free text, and not always with a status, so most of this file is lists of
//! phrases, all in lower case.

use crate::model::AgentError;

/// Phrases which say that the conversation does not fit the model's context.
const OVERFLOW_PHRASES: &[&str] = &[
    "prompt is too long",
    "prompt_too_long",
    "context_length",
    "context length",
    "context window",
    "contextwindowexceeded",
    "exceeds the maximum number of tokens",
];

/// Phrases for a limit that lifts within a minute.
///
/// Google words such a limit like a spent quota, and only the quota's id says `PerMinute` (see the
/// reply quoted in RooCodeInc/Roo-Code#3883).
const MINUTE_LIMIT_PHRASES: &[&str] = &["retry in", "per minute", "perminute"];

/// Phrases for a limit that waiting a minute does not lift.
///
/// Google says "Please retry in 58s" of a daily quota too (see the reply quoted in
/// ogkalu2/comic-translate#403).
const LASTING_LIMIT_PHRASES: &[&str] = &["per day", "perday", "limit: 0"];

/// Phrases which say that the account's quota or credit is spent.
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

/// Phrases which say that the key or token is missing, or was rejected.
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

/// How Google says that there is no such model (see google-gemini/gemini-cli#24131). Gemini CLI
/// 0.72.0 passes that on with the status 500, which would be waited out as an outage.
const UNKNOWN_MODEL_PHRASE: &str = "is not found for api version";

/// Phrases which say that the provider could not be reached, or could not serve. They are used only
/// when there is no status.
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

/// The cause of an error. One that is not recognised counts as a crash.
///
/// The wording comes before the status, because providers send a spent quota as 400 or 429, and a
/// bad key as 400.
pub(super) fn classify(status: Option<u64>, message: &str) -> AgentError {
    let message = message.to_lowercase();
    if contains_any(&message, OVERFLOW_PHRASES) {
        return AgentError::Overflow;
    }
    // This comes before the quota, whose phrases such a message has too.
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
    if message.contains(UNKNOWN_MODEL_PHRASE) {
        return AgentError::Setup;
    }
    match status {
        Some(401 | 403) => AgentError::Credentials,
        Some(402) => AgentError::Quota,
        // The model's name or the base URL is wrong.
        Some(404) => AgentError::Setup,
        Some(413) => AgentError::Overflow,
        // These are the statuses that the providers' own SDKs retry (Python's `anthropic` 2.25.0
        // and `openai` 3.76.1).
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
            assert_eq!(classify(Some(429), limit), AgentError::Quota, "{limit}");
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
