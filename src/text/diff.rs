//! Compares two texts line by line, in memory.
//!
//! The checks on a coding agent's changes use this to find which lines of a file it added, and
//! where an old line has gone. It calls no git, and its time is bounded, so a huge file cannot hold
//! up a run.

use std::{
    hash::Hash,
    ops::Range,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// After this long, the rest of the texts counts as one hunk.
const MAX_DIFF_TIME: Duration = Duration::from_secs(2);

/// A run of changed lines, as indices from 0. One side may be empty.
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The runs of items in which `old` and `new` differ, in order and with no context.
pub fn hunks<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<Hunk> {
    let deadline = Some(Instant::now() + MAX_DIFF_TIME);
    let mut hunks: Vec<Hunk> = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    for operation in capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline) {
        let old = old_at..old_at + operation.old_range().len();
        let new = new_at..new_at + operation.new_range().len();
        (old_at, new_at) = (old.end, new.end);
        if operation.tag() == DiffTag::Equal {
            continue;
        }
        match hunks.last_mut() {
            // A deletion and an insertion with nothing between them are one hunk.
            Some(last) if last.old.end == old.start && last.new.end == new.start => {
                (last.old.end, last.new.end) = (old.end, new.end);
            }
            _ => hunks.push(Hunk { old, new }),
        }
    }
    hunks
}

/// The lines of a text, without their ends or a byte order mark.
pub fn lines_of(text: &str) -> Vec<&str> {
    text.strip_prefix('\u{feff}')
        .unwrap_or(text)
        .lines()
        .collect()
}

/// Finds where the lines of an old text are in a new one.
pub struct LineMap {
    hunks: Vec<Hunk>,
    /// How many lines the new text has.
    new_length: usize,
}

impl LineMap {
    pub fn between(old: &str, new: &str) -> Self {
        let new = lines_of(new);
        Self {
            hunks: hunks(&lines_of(old), &new),
            new_length: new.len(),
        }
    }

    /// The number in the new text of the line `old_line`. Lines count from 1.
    ///
    /// For a line that was removed, it is the nearest one that exists.
    pub fn new_line(&self, old_line: usize) -> usize {
        let index = old_line.saturating_sub(1);
        let started = self.hunks.partition_point(|hunk| hunk.old.start <= index);
        let new_index = match self.hunks[..started].last() {
            None => index,
            // The line is inside a hunk, so it keeps its offset there as far as the new side
            // reaches.
            Some(hunk) if index < hunk.old.end => {
                hunk.new.start + (index - hunk.old.start).min(hunk.new.len().saturating_sub(1))
            }
            // The line is unchanged, and has moved with the end of the hunk before it.
            Some(hunk) => hunk.new.end + (index - hunk.old.end),
        };
        (new_index + 1).min(self.new_length).max(1)
    }
}
