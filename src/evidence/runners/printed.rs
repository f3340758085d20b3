//! The lines of a run's output that may give a test's result.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::report_file::MAX_BYTES;
use crate::text;

/// Of TAP, of Rust's doctests, and of a Go package that did not build. A line that ends in dots may
/// name the file that the TAP after it is from.
const STARTS: [&str; 7] = [
    "ok",
    "not ok",
    "1..",
    "TAP version",
    "Bail out!",
    "test ",
    "FAIL",
];
const MAX_LINE_BYTES: usize = 2000;

/// Keeps those lines and drops the rest, so that a flood of output takes no memory.
#[derive(Default)]
pub struct PrintedResults {
    kept: Vec<u8>,
    /// The start of the line that is being printed.
    line: Vec<u8>,
}

impl PrintedResults {
    pub fn push(&mut self, bytes: &[u8]) {
        for part in bytes.lines_with_terminator() {
            let room = MAX_LINE_BYTES.saturating_sub(self.line.len());
            self.line.extend_from_slice(&part[..part.len().min(room)]);
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = self.line.trim_start();
        let is_wanted = STARTS.iter().any(|start| line.starts_with_str(start))
            || line.trim_end().ends_with(b"..");
        if is_wanted && !self.is_full() {
            self.kept.extend_from_slice(self.line.trim_end());
            self.kept.push(b'\n');
        }
        self.line.clear();
    }

    fn is_full(&self) -> bool {
        self.kept.len() as u64 > MAX_BYTES
    }

    pub(super) fn text(&self) -> Result<String> {
        let limit = MAX_BYTES >> 20;
        ensure!(!self.is_full(), "over {limit} MiB of results were printed");
        Ok(text::lossy(&[self.kept.as_slice(), &self.line].concat()))
    }
}
