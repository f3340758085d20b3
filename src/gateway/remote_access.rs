//! A provider can reach the network for its caller. On a restricted network that is a way out.

use serde_json::Value;

/// How the `type` of a tool begins that the provider runs with access to the web.
const TOOL_TYPES: [&str; 6] = [
    "web_search",
    "web_fetch",
    "mcp",
    "code_execution",
    "code_interpreter",
    "openrouter:",
];
/// Gemini names a tool by a key.
const TOOL_KEYS: [&str; 6] = [
    "googleSearch",
    "google_search",
    "googleSearchRetrieval",
    "google_search_retrieval",
    "urlContext",
    "url_context",
];
const OPTIONS: [&str; 3] = ["mcp_servers", "web_search_options", "plugins"];

/// Takes those tools out of `request`. It is not refused, since some agents offer them in every call.
pub(super) fn remove_tools(request: &mut Value) {
    let Some(request) = request.as_object_mut() else {
        return;
    };
    request.retain(|name, _| !OPTIONS.contains(&name.as_str()));
    let Some(Value::Array(tools)) = request.get_mut("tools") else {
        return;
    };
    tools.retain(|tool| !reaches_the_web(tool));
    if tools.is_empty() {
        request.retain(|name, _| name != "tools" && name != "tool_choice");
    }
}

fn reaches_the_web(tool: &Value) -> bool {
    let kind = tool["type"].as_str().unwrap_or_default();
    TOOL_TYPES.iter().any(|start| kind.starts_with(start))
        || TOOL_KEYS.iter().any(|key| tool.get(key).is_some())
        || tool["environment"]["network_policy"].is_object()
}

/// Whether `value` holds an image or a file that the provider would download.
pub(super) fn names_a_url(value: &Value) -> bool {
    let place = match value["type"].as_str() {
        Some("image" | "document") => &value["source"]["url"],
        Some("input_image") => &value["image_url"],
        Some("input_file") => &value["file_url"],
        Some("image_url") => &value["image_url"]["url"],
        _ => &value["fileData"]["fileUri"],
    };
    if place.as_str().is_some_and(|url| !url.starts_with("data:")) {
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
        remove_tools(&mut request);
        assert_eq!(request, json!({"tools": own}));

        let mut request = json!({"tools": [{"type": "web_search"}], "tool_choice": "required"});
        remove_tools(&mut request);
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
}
