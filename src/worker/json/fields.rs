//! Fields that have the same form in several agents' protocols.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::{error::ParseError, lenient::Lenient, skip_log::SkipLog};

/// The JSON-RPC error code with which Foreman refuses an agent's request.
pub const METHOD_NOT_FOUND: i64 = -32601;

/// An id that an agent chose. It serializes as it came.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Id {
    Text(String),
    Number(Number),
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

/// The content of a message or of a tool's result.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Blocks(Vec<Lenient<Block>>),
}

/// One block of [`Content`].
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
    },
    /// Thinking, an image, a tool call, or anything else.
    #[serde(other)]
    NotText,
}

impl Default for Content {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl Content {
    /// The text of all the blocks that can be read, a line for each.
    pub fn into_text(self, log: &mut SkipLog) -> String {
        let blocks = match self {
            Self::Text(text) => return text,
            Self::Blocks(blocks) => blocks,
        };
        let mut lines = Vec::new();
        for block in blocks {
            if let Some(Block::Text { text }) = block.optional("content block", log) {
                lines.push(text);
            }
        }
        lines.join("\n")
    }

    /// As [`Self::into_text`], but an unreadable block must not pass for an empty reply.
    pub fn into_reply(self, log: &mut SkipLog) -> Result<String, ParseError> {
        let error = self.first_error().cloned();
        let text = self.into_text(log);
        match error {
            Some(error) if text.is_empty() => Err(error),
            _ => Ok(text),
        }
    }

    fn first_error(&self) -> Option<&ParseError> {
        let Self::Blocks(blocks) = self else {
            return None;
        };
        blocks.iter().find_map(|block| match block {
            Lenient::Unreadable(error) => Some(error),
            Lenient::Missing | Lenient::Read(_) => None,
        })
    }
}

/// The arguments of a tool call. Each tool has its own, so they stay untyped.
#[derive(Debug, Default, Deserialize)]
pub struct ToolInput(Value);

/// Shows the command for a shell, and all the arguments as JSON for any other tool.
impl fmt::Display for ToolInput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.get("command") {
            Some(Value::String(command)) => command.fmt(f),
            _ => self.0.fmt(f),
        }
    }
}

impl ToolInput {
    /// The questions and their choices, if this is a tool for asking the user. Every agent's has the
    /// same form, but for the names of two fields.
    pub fn questions(&self) -> Option<String> {
        let mut lines = Vec::new();
        for asked in self.0.get("questions")?.as_array()? {
            let question = asked["question"].as_str().or(asked["title"].as_str())?;
            lines.push(question.to_owned());
            for option in asked["options"].as_array().into_iter().flatten() {
                let label = option.as_str().or(option["label"].as_str());
                lines.extend(label.map(|label| format!("- {label}")));
            }
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
