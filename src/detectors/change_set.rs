//! What the detectors are given: the changed files, and the two trees around them.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::text::diff::{hunks, lines_of};

/// The files of one version of the repository.
pub trait Tree {
    fn paths(&self) -> &[String];

    /// `None` for a file that is absent, binary or over 4 MiB. Each call reads the file.
    fn text(&self, path: &str) -> Option<String>;
}

/// One file before and after the work. `None` is an absent file, and a binary one is empty.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub path: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl ChangedFile {
    pub(super) fn old_text(&self) -> &str {
        self.old.as_deref().unwrap_or_default()
    }

    pub(super) fn new_text(&self) -> &str {
        self.new.as_deref().unwrap_or_default()
    }

    /// The lines of the new text that were added or changed.
    pub fn added_lines(&self) -> BTreeSet<usize> {
        let hunks = hunks(&lines_of(self.old_text()), &lines_of(self.new_text()));
        hunks
            .into_iter()
            .flat_map(|hunk| hunk.new)
            .map(|index| index + 1)
            .collect()
    }

    /// A line that exists in the new text, or 1.
    pub fn first_changed_line(&self) -> usize {
        let (old, new) = (lines_of(self.old_text()), lines_of(self.new_text()));
        let same = old
            .iter()
            .zip(&new)
            .take_while(|(old, new)| old == new)
            .count();
        (same + 1).min(new.len()).max(1)
    }

    /// The trimmed lines that the new text has more often than the old one.
    pub(super) fn gained_lines(&self) -> HashSet<&str> {
        surplus_lines(self.new_text(), self.old_text())
    }

    /// The trimmed lines that the old text has more often than the new one.
    pub(super) fn lost_lines(&self) -> HashSet<&str> {
        surplus_lines(self.old_text(), self.new_text())
    }
}

fn surplus_lines<'t>(text: &'t str, other: &'t str) -> HashSet<&'t str> {
    let mut surplus: HashMap<&str, isize> = HashMap::new();
    for line in lines_of(text) {
        *surplus.entry(line.trim()).or_default() += 1;
    }
    for line in lines_of(other) {
        surplus.entry(line.trim()).and_modify(|count| *count -= 1);
    }
    let extra = surplus.into_iter().filter(|(_, count)| *count > 0);
    extra.map(|(line, _)| line).collect()
}

/// All that the work changed.
pub struct ChangeSet<'a> {
    pub files: &'a [ChangedFile],
    pub base: &'a dyn Tree,
    pub work: &'a dyn Tree,
    /// What the worker was asked to do.
    pub job: &'a str,
}

impl<'a> ChangeSet<'a> {
    pub(super) fn file(&self, path: &str) -> Option<&'a ChangedFile> {
        self.files.iter().find(|file| file.path == path)
    }

    /// Reads the files of the work that `rank` accepts, the lowest rank first, until
    /// `MAX_FILES_READ` files or `MAX_BYTES_READ` bytes are read.
    pub(super) fn read_work<R: Ord>(
        &self,
        rank: impl Fn(&str) -> Option<R>,
    ) -> impl Iterator<Item = (&'a str, String)> {
        let work = self.work;
        let paths = work.paths().iter().map(String::as_str);
        let mut ranked: Vec<_> = paths.filter_map(|path| Some((rank(path)?, path))).collect();
        ranked.sort();
        let mut bytes_read = 0;
        ranked
            .into_iter()
            .take(MAX_FILES_READ)
            .filter_map(move |(_, path)| Some((path, work.text(path)?)))
            .take_while(move |(_, text)| {
                bytes_read += text.len();
                bytes_read <= MAX_BYTES_READ
            })
    }
}

/// The bounds of one search through files that did not change.
pub const MAX_FILES_READ: usize = 400;
const MAX_BYTES_READ: usize = 16 << 20;
