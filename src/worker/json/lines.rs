//! Splits a stream into JSON objects, one a line.

use std::mem;

use bstr::ByteSlice;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    error::{ParseError, loggable_name},
    fields::Id,
    lenient::Lenient,
    skip_log::SkipLog,
};

/// A longer line is dropped, and reading goes on with the next.
const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;

/// A reader of JSON lines, which holds the line that is not complete yet.
#[derive(Default)]
pub struct JsonLines {
    partial: Vec<u8>,
    is_overlong: bool,
}

impl JsonLines {
    /// Returns the JSON objects that these bytes complete, and logs the other lines.
    pub fn push(&mut self, bytes: &[u8], log: &mut SkipLog) -> Vec<Line> {
        let mut lines = Vec::new();
        for piece in bytes.lines_with_terminator() {
            self.append(piece, log);
            if piece.ends_with(b"\n") {
                self.is_overlong = false;
                lines.extend(Line::read(&mem::take(&mut self.partial), log));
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
pub struct Line {
    json: String,
    header: Header,
}

/// The fields that say what a message is, in any of the protocols.
#[derive(Deserialize)]
struct Header {
    r#type: Lenient<String>,
    subtype: Lenient<String>,
    method: Lenient<String>,
    id: Lenient<Id>,
}

impl Line {
    fn read(bytes: &[u8], log: &mut SkipLog) -> Option<Self> {
        let bytes = bytes.trim_ascii();
        if bytes.is_empty() {
            return None;
        }
        if !bytes.starts_with(b"{") {
            log.non_json_line();
            return None;
        }
        let json = bytes.to_str_lossy().into_owned();
        match serde_json::from_str(&json) {
            Ok(header) => Some(Self { json, header }),
            Err(error) => {
                log.skip("line", ParseError::from(error));
                None
            }
        }
    }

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

#[cfg(test)]
mod tests {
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
            kinds.extend(reader.push(chunk, &mut log).iter().map(Line::kind));
        }
        assert_eq!(kinds, ["a/b"]);
        assert_eq!(log.total(), 3);
    }
}
