//! Reads the JSON lines that agents print, and logs what cannot be read.
//!
//! [`JsonLines`] splits an agent's output into messages, which the adapter for each agent parses
//! into types of its own. Agents change from version to version, and one odd field must not cost a
//! whole turn (all the work on one prompt), so those types follow these rules:
//!
//! - A field that the message is useless without has a plain type.
//! - A field that may be missing or null is an `Option`. Extra fields are allowed.
//! - A part whose loss must not cost the whole message is [`Lenient`].
//! - An enum of message types has an `Ignored` variant, which names the types that Foreman has no
//!   use for, and an `Unknown` variant, which is logged.
//!
//! What is skipped goes into a [`SkipLog`], by name and never by content, since a message may hold
//! a secret or the model's private thinking.

use std::{
    collections::HashSet,
    fmt::{self, Display},
    mem,
};

use bstr::ByteSlice;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Number, Value, error::Category};
use tracing::debug;

/// The longest line that is read. A longer one is dropped, and reading goes on with the next.
const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;

/// A reader of JSON lines, which holds the line that is not complete yet.
#[derive(Default)]
pub struct JsonLines {
    partial: Vec<u8>,
    /// Whether the current line has passed the limit, so that the rest of it is dropped too.
    is_overlong: bool,
}

impl JsonLines {
    /// Returns the JSON objects that these bytes complete, and logs the other lines.
    pub fn push(&mut self, bytes: &[u8], log: &mut SkipLog) -> Vec<JsonLine> {
        let mut lines = Vec::new();
        for piece in bytes.lines_with_terminator() {
            self.append(piece, log);
            if piece.ends_with(b"\n") {
                self.is_overlong = false;
                lines.extend(JsonLine::read(&mem::take(&mut self.partial), log));
            }
        }
        lines
    }

    fn append(&mut self, piece: &[u8], log: &mut SkipLog) {
        if self.is_overlong {
            return;
        }
        if self.partial.len() + piece.len() > MAX_LINE_BYTES {
            log.overlong_line(MAX_LINE_BYTES);
            self.is_overlong = true;
            self.partial = Vec::new();
        } else {
            self.partial.extend_from_slice(piece);
        }
    }
}

/// One JSON object from an agent. Its header is read first, so that a protocol knows what a
/// message was even when the rest cannot be read.
pub struct JsonLine {
    json: String,
    header: LineHeader,
}

/// The fields that say what a message is, in any of the protocols.
#[derive(Deserialize)]
struct LineHeader {
    r#type: Lenient<String>,
    subtype: Lenient<String>,
    method: Lenient<String>,
    id: Lenient<Id>,
}

impl JsonLine {
    /// Reads one line. `None` if it is blank, or is no JSON object, which is logged.
    fn read(bytes: &[u8], log: &mut SkipLog) -> Option<Self> {
        let bytes = bytes.trim_ascii();
        if bytes.is_empty() {
            return None;
        }
        if !bytes.starts_with(b"{") {
            log.non_json_line();
            return None;
        }
        // A stray byte in a tool's output must not cost the message.
        let json = bytes.to_str_lossy().into_owned();
        match serde_json::from_str(&json) {
            Ok(header) => Some(Self { json, header }),
            Err(error) => {
                log.skip("line", ParseError::from(error));
                None
            }
        }
    }

    /// Reads the whole message as a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ParseError> {
        Ok(serde_json::from_str(&self.json)?)
    }

    /// The message's `type`.
    pub fn tag(&self) -> Option<&str> {
        self.header.r#type.get().map(String::as_str)
    }

    /// The method of a JSON-RPC request or notification.
    pub fn method(&self) -> Option<&str> {
        self.header.method.get().map(String::as_str)
    }

    /// The id of a JSON-RPC request or response.
    pub fn id(&self) -> Option<&Id> {
        self.header.id.get()
    }

    /// The message's name for the log, such as `system/init`.
    pub fn kind(&self) -> String {
        let name = self
            .tag()
            .or(self.method())
            .map_or("(untyped)", loggable_name);
        match self.header.subtype.get() {
            Some(subtype) => format!("{name}/{}", loggable_name(subtype)),
            None => name.into(),
        }
    }
}

/// A part of a message that may be missing, null or unreadable. It always deserializes.
#[derive(Debug, Default)]
pub enum Lenient<T> {
    #[default]
    Missing,
    Read(T),
    Unreadable(ParseError),
}

impl<T> Lenient<T> {
    /// The part, if it was read. Nothing is logged for one that was not.
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Read(value) => Some(value),
            Self::Missing | Self::Unreadable(_) => None,
        }
    }

    /// Takes a part that the turn can do without. An unreadable one is logged under `name`.
    pub fn optional(self, name: &'static str, log: &mut SkipLog) -> Option<T> {
        match self {
            Self::Missing => None,
            Self::Read(value) => Some(value),
            Self::Unreadable(error) => {
                log.skip(name, error);
                None
            }
        }
    }

    /// Takes a part that turns out to be needed. `field` names it in the error if it is missing.
    pub fn required(self, field: &'static str) -> Result<T, ParseError> {
        match self {
            Self::Missing => Err(ParseError::missing_field(field)),
            Self::Read(value) => Ok(value),
            Self::Unreadable(error) => Err(error),
        }
    }
}

impl<T: Default> Lenient<T> {
    /// Takes the part, or the default if it is missing or unreadable. The latter is logged under
    /// `name`.
    pub fn or_default(self, name: &'static str, log: &mut SkipLog) -> T {
        self.optional(name, log).unwrap_or_default()
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // serde lets a field be missing if its type asks for an `Option`.
        let Some(value) = Option::<Value>::deserialize(deserializer)? else {
            return Ok(Self::Missing);
        };
        Ok(match T::deserialize(value) {
            Ok(value) => Self::Read(value),
            Err(error) => Self::Unreadable(error.into()),
        })
    }
}

/// The error code with which Foreman refuses an agent's request (JSON-RPC 2.0, section 5.1).
pub const METHOD_NOT_FOUND: i64 = -32601;

/// The id of a request, a tool call or a conversation, which agents give as text or as a number. It
/// serializes as it came.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Id {
    Text(String),
    Number(Number),
}

impl Display for Id {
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
pub enum MessageContent {
    Text(String),
    Blocks(Vec<Lenient<MessageBlock>>),
}

/// One block of [`MessageContent`].
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum MessageBlock {
    Text {
        text: String,
    },
    /// Thinking, an image, a tool call, or anything else.
    #[serde(other)]
    NotText,
}

impl Default for MessageContent {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl MessageContent {
    /// The text of all the blocks that can be read, a line for each.
    pub fn into_text(self, log: &mut SkipLog) -> String {
        let blocks = match self {
            Self::Text(text) => return text,
            Self::Blocks(blocks) => blocks,
        };
        let mut lines = Vec::new();
        for block in blocks {
            if let Some(MessageBlock::Text { text }) = block.optional("content block", log) {
                lines.push(text);
            }
        }
        lines.join("\n")
    }

    /// The text of a final reply.
    ///
    /// It is an error if there is no text and some block is unreadable, since that must not pass
    /// for an empty reply.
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
impl Display for ToolInput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.get("command") {
            Some(Value::String(command)) => command.fmt(f),
            _ => self.0.fmt(f),
        }
    }
}

impl ToolInput {
    /// The questions and their choices, a line for each, if this is a tool for asking the user.
    ///
    /// Every agent's tool has the same form, but for the names of two fields.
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
        if lines.is_empty() {
            None
        } else {
            Some(lines.join("\n"))
        }
    }
}

/// The longest text from an agent that is still taken for a name, and so may be logged.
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

impl Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Rewrites serde's error for valid JSON of the wrong shape, without the value that it quotes.
///
/// serde gives the details only as text: `PROBLEM, expected TYPE at line 1 column 9`. What is
/// expected comes from Foreman's own types, and so does the name of a missing field, so both are
/// safe to keep.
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

/// `name` if it looks like the name of a message type, and else a placeholder.
///
/// It is kept whole or not at all, because the log's writer cannot redact part of a secret.
fn loggable_name(name: &str) -> &str {
    let is_plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-./$".contains(c));
    if is_plain && name.len() <= MAX_NAME_LENGTH {
        name
    } else {
        "(not a name)"
    }
}

/// How many distinct entries a [`SkipLog`] writes to the log in one turn.
const MAX_ENTRIES: usize = 50;

/// One turn's log of skipped output. An agent can print millions of junk lines, so each distinct
/// entry is logged once, up to a limit, and the rest are only counted.
#[derive(Default)]
pub struct SkipLog {
    logged: HashSet<String>,
    /// How many messages, or parts of messages, were skipped.
    messages: u64,
    non_json_lines: u64,
    overlong_lines: u64,
}

impl SkipLog {
    /// Records that a message or a part of one was skipped. Neither `kind` nor `reason` may hold
    /// any of its content.
    pub fn skip(&mut self, kind: &str, reason: impl Display) {
        self.messages += 1;
        if self.logged.len() < MAX_ENTRIES && self.logged.insert(format!("{kind}: {reason}")) {
            debug!(kind, %reason, "skipped output of the agent");
        }
    }

    /// Records a message of a type that the adapter does not know.
    pub fn unknown(&mut self, kind: &str) {
        self.skip(kind, "unknown type");
    }

    fn non_json_line(&mut self) {
        if self.non_json_lines == 0 {
            debug!("skipped a line from the agent that is not a JSON object");
        }
        self.non_json_lines += 1;
    }

    fn overlong_line(&mut self, limit_bytes: usize) {
        if self.overlong_lines == 0 {
            debug!(
                limit_bytes,
                "skipped a line from the agent that is too long"
            );
        }
        self.overlong_lines += 1;
    }

    pub fn log_totals(&self) {
        if self.total() > 0 {
            debug!(
                messages = self.messages,
                non_json_lines = self.non_json_lines,
                overlong_lines = self.overlong_lines,
                "skipped output of the agent in this turn"
            );
        }
    }

    pub fn total(&self) -> u64 {
        self.messages + self.non_json_lines + self.overlong_lines
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_bad_line_is_counted_and_the_next_is_read() {
        let overlong = format!("{{\"type\":\"{}\"}}", "x".repeat(MAX_LINE_BYTES));
        let stream =
            format!("junk\n\n{{\"cut\n{overlong}\n{{\"type\":\"a\",\"subtype\":\"b\"}}\r\n");
        let mut reader = JsonLines::default();
        let mut log = SkipLog::default();
        let mut kinds = Vec::new();
        for chunk in stream.as_bytes().chunks(4096) {
            kinds.extend(reader.push(chunk, &mut log).iter().map(JsonLine::kind));
        }
        assert_eq!(kinds, ["a/b"]);
        assert_eq!(log.total(), 3);
    }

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
                "invalid value, expected u64",
                "{private}"
            );
            assert_eq!(
                describe(&json!({"type": private})),
                "unknown type `(not a name)`",
                "{private}"
            );
        }
    }

    #[test]
    fn a_flood_is_counted_but_not_logged() {
        let mut log = SkipLog::default();
        for _ in 0..500 {
            log.unknown("same");
        }
        assert_eq!(log.logged.len(), 1);
        for number in 0..500 {
            log.unknown(&format!("kind{number}"));
        }
        assert_eq!(log.logged.len(), MAX_ENTRIES);
        assert_eq!(log.total(), 1000);
    }
}
