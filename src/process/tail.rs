//! The end of a stream of any length, in fixed memory.
//!
//! An agent or a test suite may print gigabytes, of which reports and prompts show only the last
//! lines. The text that is taken from here has its secrets removed afterwards, which works only on
//! whole secrets. So no cut is ever left in the middle of a word.

use bstr::ByteSlice;

use crate::text;

/// How many bytes are given out at most, which is far more than any report or prompt shows.
const KEPT: usize = 128 * 1024;

/// The last bytes of a stream, and a count of all of them.
#[derive(Debug, Default)]
pub struct Tail {
    bytes: Vec<u8>,
    total: u64,
    /// Whether bytes were dropped from the front, so that the first word may be only part of one.
    is_cut: bool,
}

impl Tail {
    /// Appends `bytes`, and forgets the oldest ones if there are too many.
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.bytes.extend_from_slice(bytes);
        // Dropping from the front moves all the rest, so it is done seldom, and much at a time.
        if self.bytes.len() > 4 * KEPT {
            self.bytes.drain(..self.bytes.len() - KEPT);
            self.is_cut = true;
        }
    }

    /// How many bytes have passed through.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The end of the stream as text. It begins with `…` if there was more.
    pub fn text(&self) -> String {
        self.text_up_to(self.bytes.len())
    }

    /// Removes and returns the complete lines. The rest stays, since it may be half of a secret.
    pub fn take_lines(&mut self) -> String {
        match self.bytes.rfind_byte(b'\n') {
            Some(last) => self.take_up_to(last + 1),
            None => String::new(),
        }
    }

    /// Removes and returns all that is held, an unfinished line too.
    pub fn take(&mut self) -> String {
        self.take_up_to(self.bytes.len())
    }

    fn take_up_to(&mut self, end: usize) -> String {
        let text = self.text_up_to(end);
        self.bytes.drain(..end);
        self.is_cut = false;
        text
    }

    fn text_up_to(&self, end: usize) -> String {
        let start = end.saturating_sub(KEPT);
        let kept = &self.bytes[start..end];
        if start == 0 && !self.is_cut {
            return text::lossy(kept);
        }
        // The cut may have split a secret, and the part that is left would not be recognised. So
        // the text starts at the first white space.
        let whole_words = kept.find_byteset(b" \t\r\n").unwrap_or(kept.len());
        format!("…{}", text::lossy(&kept[whole_words..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "Zq9xDummy7SecretVal42";

    #[test]
    fn a_cut_never_leaves_part_of_a_word() {
        for separator in ["", " ", "\n"] {
            // Just past what is shown, and past what is held.
            for count in [7000, 9000, 30_000] {
                let mut tail = Tail::default();
                for _ in 0..count {
                    tail.push(format!("{SECRET}{separator}").as_bytes());
                }
                tail.push(b" end\n");
                for text in [tail.text(), tail.take_lines()] {
                    let rest = text.replace(SECRET, "");
                    assert_eq!(rest.split_whitespace().collect::<Vec<_>>(), ["…", "end"]);
                }
                tail.push(b"next");
                assert_eq!(tail.take(), "next");
            }
        }
    }
}
