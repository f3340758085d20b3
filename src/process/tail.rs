//! The end of a stream of any length, in fixed memory.

use bstr::ByteSlice;

/// Far more than any reader shows, so that a secret is whole when it is redacted.
const KEPT: usize = 128 * 1024;

/// The last bytes of a stream, and a count of all of them.
#[derive(Debug, Default)]
pub struct Tail {
    bytes: Vec<u8>,
    total: u64,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 4 * KEPT {
            self.bytes.drain(..self.bytes.len() - KEPT);
        }
    }

    /// How many bytes have passed through.
    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn text(&self) -> String {
        decode_end(&self.bytes)
    }

    /// Removes and returns the complete lines. The rest may be half of a secret.
    pub fn take_lines(&mut self) -> String {
        let complete = self.bytes.rfind_byte(b'\n').map_or(0, |last| last + 1);
        decode_end(self.bytes.drain(..complete).as_slice())
    }

    pub fn take(&mut self) -> String {
        decode_end(self.bytes.drain(..).as_slice())
    }
}

fn decode_end(bytes: &[u8]) -> String {
    crate::text::lossy(&bytes[bytes.len().saturating_sub(KEPT)..])
}
