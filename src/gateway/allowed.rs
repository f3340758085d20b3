//! What an agent may ask of its model's provider through the gateway, Foreman's proxy that holds
//! the model keys.
//!
//! The gateway adds the real key to whatever it forwards, and a key can do much besides call a
//! model, such as read stored files. So only the paths in [`model_path`] pass.
//!
//! A provider can also reach the web for its caller, by a tool that it runs or a URL that it
//! downloads. On a restricted network, where the agent may reach only listed hosts, that would be a
//! way out, so the gateway then uses [`remove_web_tools`] and [`names_a_url`] on each request.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::providers::{ANTHROPIC, Api, GEMINI, OPENAI, OPENROUTER, Provider};

/// The path of a call to a Gemini model. Its group is the method, such as `generateContent`.
static GEMINI_CALL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^/v1(?:beta|alpha)?/models/[A-Za-z0-9][A-Za-z0-9._-]*:([A-Za-z]+)$")
        .expect("the pattern is valid")
});

/// A path that may be called.
#[derive(Debug, PartialEq)]
pub(super) struct ModelPath<'a> {
    /// What follows the provider's base URL.
    pub upstream: &'a str,
    /// The API whose reply gives the count of tokens. `None` for a call that spends no tokens.
    pub api: Option<Api>,
}

/// Where `path` goes at `provider`, or `None` if it may not be called.
///
/// `path` is what follows the base URL that the agent was given. The list covers what Claude Code
/// 2.1.358, Codex 0.177.4, Pi 1.11.0, OpenCode 1.19.5 and Gemini CLI 0.72.0 need to call a model.
pub(super) fn model_path<'a>(provider: &Provider, path: &'a str) -> Option<ModelPath<'a>> {
    let is_like_openai = *provider == OPENAI || *provider == OPENROUTER;
    let (upstream, api) = match path {
        "/v1/messages" if *provider == ANTHROPIC => (path, Some(Api::Messages)),
        "/v1/messages/count_tokens" if *provider == ANTHROPIC => (path, None),
        // Pi calls some of OpenRouter's models by Anthropic's API, and that base URL has the
        // version already.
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

/// The beginnings of the `type` of each tool that a provider runs with access to the web.
const TOOL_TYPES: [&str; 6] = [
    "web_search",
    "web_fetch",
    "mcp",
    "code_execution",
    "code_interpreter",
    "openrouter:",
];
/// Gemini's tools of that kind. It names a tool by a key, in camel case or in snake case.
const TOOL_KEYS: [&str; 6] = [
    "googleSearch",
    "google_search",
    "googleSearchRetrieval",
    "google_search_retrieval",
    "urlContext",
    "url_context",
];
/// The options of a request that reach the web without being among its tools.
const OPTIONS: [&str; 3] = ["mcp_servers", "web_search_options", "plugins"];

/// Takes the tools and options that reach the web out of `request`.
///
/// The request is not refused, since some agents offer them in every call.
pub(super) fn remove_web_tools(request: &mut Value) {
    let Some(request) = request.as_object_mut() else {
        return;
    };
    request.retain(|name, _| !OPTIONS.contains(&name.as_str()));
    let Some(Value::Array(tools)) = request.get_mut("tools") else {
        return;
    };
    tools.retain(|tool| !reaches_the_web(tool));
    // A `tool_choice` would ask for a tool that is gone.
    if tools.is_empty() {
        request.retain(|name, _| name != "tools" && name != "tool_choice");
    }
}

/// Whether the provider would run `tool` with access to the web. An agent's own tools run here,
/// whatever their names.
fn reaches_the_web(tool: &Value) -> bool {
    let kind = tool["type"].as_str().unwrap_or_default();
    TOOL_TYPES.iter().any(|start| kind.starts_with(start))
        || TOOL_KEYS.iter().any(|key| tool.get(key).is_some())
        // A tool's environment with a network policy may be allowed to reach other hosts.
        || tool["environment"]["network_policy"].is_object()
}

/// Whether `value` holds an image or a file that the provider would download.
pub(super) fn names_a_url(value: &Value) -> bool {
    // The arms are the forms of Anthropic's Messages, OpenAI's Responses (two) and chat
    // completions.
    let place = match value["type"].as_str() {
        Some("image" | "document") => &value["source"]["url"],
        Some("input_image") => &value["image_url"],
        Some("input_file") => &value["file_url"],
        Some("image_url") => &value["image_url"]["url"],
        _ => &Value::Null,
    };
    // Gemini's parts have no `type`, and it takes each key in camel case or in snake case.
    let files = [&value["fileData"], &value["file_data"]].into_iter();
    let uris = files.flat_map(|file| [&file["fileUri"], &file["file_uri"]]);
    let mut urls = uris.chain([place]).filter_map(Value::as_str);
    // A `data:` URL holds the content itself, so nothing is downloaded.
    if urls.any(|url| !url.starts_with("data:")) {
        return true;
    }
    match value {
        Value::Array(items) => items.iter().any(names_a_url),
        // The arguments of an agent's own tool are only data.
        Value::Object(fields) if value["type"] != "tool_use" => fields
            .iter()
            .any(|(name, field)| name != "functionCall" && names_a_url(field)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_agents_own_tools_stay_whatever_their_names() {
        let own = json!([{"name": "web_search"}, {"type": "function", "name": "mcp__a"}, {"functionDeclarations": []}]);
        let mut tools = own.as_array().unwrap().clone();
        tools.extend([
            json!({"type": "web_fetch_20260209"}),
            json!({"type": "mcp"}),
            json!({"urlContext": {}}),
        ]);
        let mut request = json!({"tools": tools, "mcp_servers": []});
        remove_web_tools(&mut request);
        assert_eq!(request, json!({"tools": own}));

        let mut request = json!({"tools": [{"type": "web_search"}], "tool_choice": "required"});
        remove_web_tools(&mut request);
        assert_eq!(request, json!({}));
    }

    #[test]
    fn only_a_url_that_the_provider_would_fetch_counts() {
        let linked = json!({"type": "image", "source": {"type": "url", "url": "https://a.test"}});
        for (block, expected) in [
            (json!({"type": "tool_result", "content": [linked]}), true),
            (
                json!({"type": "input_file", "file_url": "https://a.test"}),
                true,
            ),
            (
                json!({"type": "input_image", "image_url": "data:image/png;base64,AA"}),
                false,
            ),
            (json!({"type": "tool_use", "input": linked}), false),
            (json!({"type": "text", "text": linked.to_string()}), false),
        ] {
            assert_eq!(
                names_a_url(&json!({"messages": [block]})),
                expected,
                "{block}"
            );
        }
    }

    #[test]
    fn a_file_for_gemini_counts_in_every_spelling() {
        for file in ["fileData", "file_data"] {
            for uri in ["fileUri", "file_uri"] {
                let part = json!({file: {uri: "https://a.test"}});
                assert!(names_a_url(&json!({"parts": [part]})), "{part}");
            }
        }
    }
}
