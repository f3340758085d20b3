//! Reads the count of tokens, and any error, in a model's reply as its bytes pass through the
//! gateway.
//!
//! The gateway is the proxy between an agent and its provider. It streams each reply on unchanged,
//! and shows the same bytes to a [`Meter`]. What the meter cannot read costs only the count, which
//! is then known to be incomplete.

use bstr::ByteSlice;
use serde_json::Value;

use crate::providers::{Api, ReplyUsage, error_message};

/// The longest event that is read. It is large because the last event of OpenAI's Responses API
/// repeats the whole reply.
const MAX_EVENT_BYTES: usize = 16 * 1024 * 1024;

/// How a reply's body is divided.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    /// Server-sent events, each with a line of JSON.
    Events,
    /// The whole body is one JSON value.
    OneDocument,
}

/// The reader of one reply. It holds no more than one event at a time.
pub(super) struct Meter {
    framing: Framing,
    /// The line or the document so far. `None` once it is too long.
    pending: Option<Vec<u8>>,
    pub usage: ReplyUsage,
    /// An error that the provider sent in place of the rest of the reply.
    pub error: Option<String>,
}

impl Meter {
    pub fn new(api: Api, framing: Framing) -> Self {
        Self {
            framing,
            pending: Some(Vec::new()),
            usage: ReplyUsage::new(api),
            error: None,
        }
    }

    /// Takes the next bytes of the body, which may stop anywhere.
    pub fn push(&mut self, bytes: &[u8]) {
        if self.framing == Framing::OneDocument {
            self.keep(bytes);
            return;
        }
        for piece in bytes.lines_with_terminator() {
            self.keep(piece);
            if piece.ends_with(b"\n") {
                self.read_pending();
            }
        }
    }

    /// Reads the line or the document that has been collected. Call it at the end of the body too.
    pub fn read_pending(&mut self) {
        let Some(pending) = self.pending.replace(Vec::new()) else {
            tracing::debug!("did not read an event of the provider's: it is too long");
            return;
        };
        let json = pending.strip_prefix(b"data:").unwrap_or(&pending);
        // Most events are a few words of text, and are not worth parsing.
        if !json.contains_str("\"usage") && !json.contains_str("\"error\"") {
            return;
        }
        let Ok(event) = serde_json::from_slice::<Value>(json) else {
            // The agent gets the bytes all the same, and the call counts as one of unknown usage
            // unless a later event gives it.
            tracing::debug!("did not read an event of the provider's: it is not JSON");
            return;
        };
        self.usage.read(&event);
        if let Some(message) = error_message(&event) {
            self.error = Some(message.into());
        }
    }

    /// Adds to the pending line or document, or drops all of it if that makes it too long.
    fn keep(&mut self, bytes: &[u8]) {
        self.pending
            .take_if(|pending| pending.len() + bytes.len() > MAX_EVENT_BYTES);
        if let Some(pending) = &mut self.pending {
            pending.extend_from_slice(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_size_of_the_pieces_and_the_line_ends_make_no_difference() {
        let stream = "event: message_start\r\ndata: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":7}}}\r\n\r\n\
            data: {\"delta\":{\"text\":\"\\\"usage\\\": é\"}}\n\ndata:{\"usage\":{\"output_tokens\":3}}";
        for size in 1..stream.len() {
            let mut meter = Meter::new(Api::Messages, Framing::Events);
            let pieces = stream.as_bytes().chunks(size);
            pieces.for_each(|piece| meter.push(piece));
            meter.read_pending();
            assert_eq!(
                (meter.usage.tokens(), meter.usage.is_final()),
                (10, true),
                "pieces of {size} bytes"
            );
        }
    }

    #[test]
    fn an_endless_line_is_dropped_and_reading_goes_on() {
        let mut meter = Meter::new(Api::Chat, Framing::Events);
        for _ in 0..17 {
            meter.push(&vec![b'x'; 1024 * 1024]);
        }
        assert!(meter.pending.is_none());
        meter.push(b"\ndata: {\"usage\":{\"prompt_tokens\":4}}\n");
        assert_eq!(meter.usage.tokens(), 4);
    }
}
