//! What the detectors, which look for cheating in an agent's changes, are given: the changed files,
//! and the two trees around them.
//!
//! The *base* is the repository before the agent's work, and the *work* is the repository after it.
//! The changed files are held in memory. Any other file is read from its [`Tree`] on demand, and a
//! search through those is bounded, so that a large repository cannot stall the run.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap, HashSet},
};

use crate::{
    languages::{is_test_path, path_as_source},
    text::diff::{hunks, lines_of},
};

/// The files of one version of the repository.
pub trait Tree {
    /// The paths of all the files, from the repository's root.
    fn paths(&self) -> &[String];

    /// Reads a file, again on each call. `None` if it is absent, binary or over 4 MiB.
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
    /// The text before the work, which is empty for a new file.
    pub(super) fn old_text(&self) -> &str {
        self.old.as_deref().unwrap_or_default()
    }

    /// The text after the work, which is empty for a deleted file.
    pub fn new_text(&self) -> &str {
        self.new.as_deref().unwrap_or_default()
    }

    /// The numbers of the lines that were added or changed, counted from 1 in the new text.
    pub fn added_lines(&self) -> BTreeSet<usize> {
        let hunks = hunks(&lines_of(self.old_text()), &lines_of(self.new_text()));
        hunks
            .into_iter()
            .flat_map(|hunk| hunk.new)
            .map(|index| index + 1)
            .collect()
    }

    /// The first line at which the two texts differ, kept within the new text and at least 1.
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

/// The trimmed lines that `text` has more often than `other`.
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
    /// The repository before the work.
    pub base: &'a dyn Tree,
    /// The repository after the work.
    pub work: &'a dyn Tree,
    /// What the agent was asked to do.
    pub job: &'a str,
    /// The changed files that are known to be source, whatever their paths suggest.
    sources: HashSet<&'a str>,
    /// A sentence for each limit that a detector has reached in the rest of the project.
    gaps: RefCell<BTreeSet<String>>,
    /// A sentence for each changed file that a limit kept a detector from searching in full.
    unsearched: RefCell<BTreeSet<String>>,
}

impl<'a> ChangeSet<'a> {
    pub fn new(
        files: &'a [ChangedFile],
        base: &'a dyn Tree,
        work: &'a dyn Tree,
        job: &'a str,
    ) -> Self {
        Self {
            files,
            base,
            work,
            job,
            sources: HashSet::new(),
            gaps: RefCell::default(),
            unsearched: RefCell::default(),
        }
    }

    /// Has the files at `paths` read as source, even those that are named like tests.
    #[must_use]
    pub fn with_sources(mut self, paths: impl IntoIterator<Item = &'a str>) -> Self {
        self.sources.extend(paths);
        self
    }

    /// The same change, with `files` as another view of the changed files.
    #[must_use]
    pub fn with_files(self, files: &'a [ChangedFile]) -> Self {
        Self { files, ..self }
    }

    /// A sentence for the report about each limit that kept a detector from reading the project.
    pub fn gaps(&self) -> BTreeSet<String> {
        self.gaps.borrow().clone()
    }

    /// A sentence for the report about each changed file that was not searched in full.
    pub fn unsearched(&self) -> BTreeSet<String> {
        self.unsearched.borrow().clone()
    }

    /// Records that a limit was reached in a changed file. `sentence` says what was left out.
    pub(super) fn add_unsearched(&self, sentence: String) {
        self.unsearched.borrow_mut().insert(sentence);
    }

    /// Whether the file at `path` is a test, or a helper or data for tests.
    pub(super) fn is_test(&self, path: &str) -> bool {
        is_test_path(path) && !self.sources.contains(path)
    }

    /// The path to give a parser for the file at `path`, so that source is not read as a test.
    pub(super) fn path_to_parse(&self, path: &str) -> String {
        if self.sources.contains(path) {
            path_as_source(path)
        } else {
            path.into()
        }
    }

    /// The changed file at a path, or `None` if the work left it alone.
    pub(super) fn file(&self, path: &str) -> Option<&'a ChangedFile> {
        self.files.iter().find(|file| file.path == path)
    }

    /// Reads some files of the work lazily, and gives the path and the text of each.
    ///
    /// `rank` gives `None` for a file that is not wanted. The lowest ranks are read first, because
    /// the search stops after [`MAX_FILES_READ`] files or [`MAX_BYTES_READ`] bytes. A file that has
    /// no text, such as a binary one, is passed over.
    pub(super) fn read_work<R: Ord>(
        &self,
        rank: impl Fn(&str) -> Option<R>,
    ) -> impl Iterator<Item = (&'a str, String)> {
        let work = self.work;
        let paths = work.paths().iter().map(String::as_str);
        let mut ranked: Vec<_> = paths.filter_map(|path| Some((rank(path)?, path))).collect();
        ranked.sort();
        let mut bytes_read = 0;
        let texts = ranked
            .into_iter()
            .enumerate()
            .map_while(move |(index, (_, path))| {
                if index >= MAX_FILES_READ || bytes_read > MAX_BYTES_READ {
                    self.gaps.borrow_mut().insert(format!(
                        "The search for findings compared the change with only the nearest \
                     {MAX_FILES_READ} files, or {} MiB, of the project.",
                        MAX_BYTES_READ >> 20
                    ));
                    return None;
                }
                let text = work.text(path);
                bytes_read += text.as_ref().map_or(0, String::len);
                Some(text.map(|text| (path, text)))
            });
        texts.flatten()
    }
}

/// The most files that one search through the repository reads.
pub const MAX_FILES_READ: usize = 400;
/// The most bytes that one search through the repository reads.
const MAX_BYTES_READ: usize = 16 << 20;
