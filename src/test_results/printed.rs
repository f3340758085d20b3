//! Picks the lines that may give a test's result out of a command's output, as it is printed.
//!
//! Some results are in no file: TAP (the Test Anything Protocol), Rust's doctests, and Go packages
//! that did not build. Foreman keeps only the end of a command's output, so these lines are set
//! aside for the parsers.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::{prove::FILE_HEADING, results::MAX_REPORT_BYTES};
use crate::text;

/// How the wanted lines begin: five for TAP, two for Perl's `prove`, one for a doctest, and one for
/// a Go package.
const STARTS: [&str; 9] = [
    "ok",
    "not ok",
    "1..",
    "TAP version",
    "Bail out!",
    "skipped: ",
    "Files=",
    "test ",
    "FAIL",
];
/// The rest of a longer line is dropped.
const MAX_LINE_BYTES: usize = 2000;
/// The byte that starts a change of colour.
const ESCAPE: u8 = 0x1b;

/// The lines of output that may give a result. All others are dropped, so that a flood of output
/// takes no memory.
#[derive(Default)]
pub struct PrintedResults {
    /// The wanted lines so far, each with its newline.
    kept: Vec<u8>,
    /// The start of the line that is being printed.
    line: Vec<u8>,
    has_tap_version: bool,
}

impl PrintedResults {
    /// Takes the next piece of output, which may begin or end in the middle of a line.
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
        if self.line.contains(&ESCAPE) {
            let line = console::strip_ansi_codes(&self.line.to_str_lossy()).into_owned();
            self.line = line.into();
        }
        let line = self.line.trim();
        self.has_tap_version |= line.starts_with(b"TAP version");
        // Comments and the marks around YAML mean something only in TAP that names its version.
        let is_in_tap = self.line.starts_with(b"# ") || line == b"---" || line == b"...";
        let is_wanted = STARTS.iter().any(|start| line.starts_with_str(start))
            || (self.has_tap_version && is_in_tap)
            || (line.contains_str(" ..") && FILE_HEADING.is_match(&line.to_str_lossy()));
        if is_wanted && !self.is_full() {
            self.kept.extend_from_slice(self.line.trim_end());
            self.kept.push(b'\n');
        }
        self.line.clear();
    }

    fn is_full(&self) -> bool {
        self.kept.len() as u64 > MAX_REPORT_BYTES
    }

    /// The wanted lines, and any unfinished last line. It fails if some were dropped for lack of
    /// space, since the results would be incomplete.
    pub fn text(&self) -> Result<String> {
        let limit = MAX_REPORT_BYTES >> 20;
        ensure!(!self.is_full(), "over {limit} MiB of results were printed");
        Ok(text::lossy(&[self.kept.as_slice(), &self.line].concat()))
    }
}
