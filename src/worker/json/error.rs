//! Describes a parse error without quoting the message.

use std::fmt;

use serde_json::error::Category;

const MAX_NAME_LENGTH: usize = 80;

/// The reason that a message could not be read, in words that are safe to log.
///
/// serde's own errors quote the value that they reject, which may be private thinking. This keeps
/// only the category, and the names of fields and types.
#[derive(Clone, Debug, PartialEq)]
pub struct ParseError(String);

impl ParseError {
    pub fn missing_field(name: &'static str) -> Self {
        Self(format!("missing field `{name}`"))
    }
}

impl From<serde_json::Error> for ParseError {
    fn from(error: serde_json::Error) -> Self {
        Self(match error.classify() {
            Category::Data => describe_mismatch(&error.to_string()),
            Category::Eof => "incomplete JSON".into(),
            Category::Syntax | Category::Io => "invalid JSON".into(),
        })
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// serde gives the details only as text: `PROBLEM, expected TYPE at line 1 column 9`. What is
/// expected comes from Foreman's own types, and so does the name of a missing field.
fn describe_mismatch(error: &str) -> String {
    let error = strip_position(error);
    if error.starts_with("missing field") || error.starts_with("duplicate field") {
        return error.into();
    }
    let Some((problem, expected)) = error.rsplit_once(", expected ") else {
        return "a value has an unexpected form".into();
    };
    match problem.strip_prefix("unknown variant ") {
        Some(name) => format!("unknown type `{}`", loggable_name(name.trim_matches('`'))),
        None => format!("invalid value, expected {expected}"),
    }
}

fn strip_position(error: &str) -> &str {
    match error.rsplit_once(" at line ") {
        // An error in a nested value has no position, and the match may be in the quoted value.
        Some((text, position)) if !position.contains(", expected ") => text,
        _ => error,
    }
}

/// A name from the agent, whole or not at all: the log's writer cannot redact part of a secret.
pub(super) fn loggable_name(name: &str) -> &str {
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-./$".contains(c));
    if is_plain && name.len() <= MAX_NAME_LENGTH {
        name
    } else {
        "(not a name)"
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;

    /// A message to fail on.
    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(tag = "type")]
    enum Sample {
        Usage { tokens: u64 },
    }

    /// The description, which must be the same from text as from a nested value.
    fn describe(message: &Value) -> String {
        let from_text = serde_json::from_str::<Sample>(&message.to_string()).unwrap_err();
        let from_value = Sample::deserialize(message).unwrap_err();
        let error = ParseError::from(from_text);
        assert_eq!(error, from_value.into());
        error.to_string()
    }

    #[test]
    fn names_of_fields_and_types_are_kept() {
        assert_eq!(
            describe(&json!({"type": "Usage"})),
            "missing field `tokens`"
        );
        assert_eq!(describe(&json!({"type": "a/b"})), "unknown type `a/b`");
    }

    #[test]
    fn content_is_never_quoted() {
        let long = "x".repeat(100);
        for private in ["a thought", "I, expected this at line 3 of it", &long] {
            assert_eq!(
                describe(&json!({"type": "Usage", "tokens": private})),
                "invalid value, expected u64"
            );
            assert_eq!(
                describe(&json!({"type": private})),
                "unknown type `(not a name)`"
            );
        }
    }
}
