//! The paths that the gateway forwards. A key could do much else, such as read stored files.

use std::sync::LazyLock;

use regex::Regex;

use crate::providers::{ANTHROPIC, Api, GEMINI, OPENAI, OPENROUTER, Provider};

static GEMINI_CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^/v1(?:beta|alpha)?/models/[A-Za-z0-9][A-Za-z0-9._-]*:([A-Za-z]+)$")
        .expect("the pattern is valid")
});

/// A path that may be called.
#[derive(Debug, PartialEq)]
pub(super) struct ModelPath<'a> {
    /// What follows the provider's base URL.
    pub upstream: &'a str,
    /// `None` for a call that uses no tokens.
    pub api: Option<Api>,
}

/// `path` is what follows the base URL that the agent was given.
pub(super) fn allowed<'a>(provider: &Provider, path: &'a str) -> Option<ModelPath<'a>> {
    let is_like_openai = *provider == OPENAI || *provider == OPENROUTER;
    let (upstream, api) = match path {
        "/v1/messages" if *provider == ANTHROPIC => (path, Some(Api::Messages)),
        "/v1/messages/count_tokens" if *provider == ANTHROPIC => (path, None),
        // Pi calls some of its models so, and OpenRouter's base URL has the version already.
        "/v1/messages" if *provider == OPENROUTER => ("/messages", Some(Api::Messages)),
        "/responses" | "/responses/compact" if is_like_openai => (path, Some(Api::Responses)),
        "/chat/completions" if is_like_openai => (path, Some(Api::Chat)),
        _ if *provider == GEMINI => match &GEMINI_CALL.captures(path)?[1] {
            "generateContent" | "streamGenerateContent" => (path, Some(Api::Gemini)),
            "countTokens" => (path, None),
            _ => return None,
        },
        _ => return None,
    };
    Some(ModelPath { upstream, api })
}
