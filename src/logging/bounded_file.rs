//! A log file that stays small: when it is full, its middle is dropped.
//!
//! This is where `debug.log` is written. Logging starts before the run has a directory, so the
//! first lines wait in memory, under the same limit.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    os::unix::fs::MetadataExt,
    path::Path,
};

use bstr::ByteSlice;

const MAX_BYTES: usize = 2 * 1024 * 1024;
/// How much of a full log's start is kept. It shows how the run was set up.
const KEPT_START: usize = MAX_BYTES / 8;
/// How much of a full log's end is kept. It shows what went wrong.
const KEPT_END: usize = MAX_BYTES / 2;
const GAP: &[u8] = b"[The log was full, so lines are left out here.]\n";

/// Where the lines go. They wait in memory until there is a file, whose `length` is in bytes.
pub(super) enum BoundedFile {
    Pending(Vec<u8>),
    Open { file: File, length: usize },
}

impl BoundedFile {
    /// Sends the waiting lines, and all later ones, to the end of the file at `path`.
    pub(super) fn open(&mut self, path: &Path) -> io::Result<()> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)?;
        let length = file.metadata()?.len() as usize;
        match std::mem::replace(self, Self::Open { file, length }) {
            Self::Pending(lines) => self.append(&lines),
            // The earlier file has no link left, as when the coding agent has deleted the run's
            // directory. But the lines can still be read from the open file.
            Self::Open { mut file, .. } if file.metadata()?.nlink() == 0 => {
                let mut lines = Vec::new();
                file.rewind()?;
                file.read_to_end(&mut lines)?;
                self.append(&lines)
            }
            // The earlier file is still there, so its lines stay in it.
            Self::Open { .. } => Ok(()),
        }
    }

    /// Adds `lines`, and drops the middle of the log if they do not fit.
    pub(super) fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        match self {
            Self::Pending(pending) => {
                pending.extend_from_slice(lines);
                if pending.len() > MAX_BYTES {
                    *pending = drop_middle(pending);
                }
                Ok(())
            }
            Self::Open { file, length } if *length + lines.len() <= MAX_BYTES => {
                *length += lines.len();
                file.write_all(lines)
            }
            Self::Open { file, length } => {
                let mut content = Vec::new();
                file.rewind()?;
                file.read_to_end(&mut content)?;
                content.extend_from_slice(lines);
                let content = drop_middle(&content);
                // The file is open for appending, so the next write goes to its new end.
                file.set_len(0)?;
                *length = content.len();
                file.write_all(&content)
            }
        }
    }
}

/// The first and the last whole lines of `content`, with a note between them.
fn drop_middle(content: &[u8]) -> Vec<u8> {
    if content.len() <= KEPT_START + KEPT_END {
        return content.to_vec();
    }
    let (start, end) = (&content[..KEPT_START], &content[content.len() - KEPT_END..]);
    let start = start
        .rfind_byte(b'\n')
        .map_or(&[][..], |last| &start[..=last]);
    let end = end
        .find_byte(b'\n')
        .map_or(&[][..], |first| &end[first + 1..]);
    // The start may end in the note from an earlier cut, which is not to be doubled.
    [start.strip_suffix(GAP).unwrap_or(start), GAP, end].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_keeps_its_start_and_its_end_in_whole_lines() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("debug.log");
        let line = |number: usize| format!("line {number:06} {}\n", "é".repeat(40));
        let mut log = BoundedFile::Pending(Vec::new());
        for number in 0..100_000 {
            if number == 30_000 {
                log.open(&path).unwrap();
            }
            log.append(line(number).as_bytes()).unwrap();
        }
        let content = std::fs::read_to_string(&path).unwrap();
        assert!(content.len() <= MAX_BYTES);
        assert!(content.starts_with(&line(0)) && content.ends_with(&line(99_999)));
        let odd_lines: Vec<_> = content
            .split_inclusive('\n')
            .filter(|found| found.len() != line(0).len())
            .collect();
        assert_eq!(odd_lines, [GAP.to_str().unwrap()]);
    }
}
