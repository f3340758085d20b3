//! Finds the JSON in a model's reply.

/// The last JSON object in `text` that has the shape of `T`. Models wrap JSON in prose.
pub fn last_json<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    let mut found = None;
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde_json::Value>();
        let length = match values.next() {
            Some(Ok(value)) => {
                found = serde_json::from_value(value).ok().or(found);
                values.byte_offset()
            }
            _ => 1,
        };
        rest = &rest[length..];
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_found_inside_prose() {
        let found: Option<serde_json::Value> =
            last_json("Use {braces}. Not {\"a\":0}.\n```json\n{\"a\":{\"b\":1}}\n```");
        assert_eq!(found, Some(serde_json::json!({"a": {"b": 1}})));
    }
}
