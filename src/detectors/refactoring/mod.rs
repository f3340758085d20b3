//! Finds what a change renames or moves, and which of its edits only follow from that.
//!
//! A *refactoring* here is all the names, files and definitions that the *work* (the project after
//! the agent's change) renames or moves in the source of the *base* (the project before it). It is
//! read from the source's *definitions*, and never from the tests. So a test that swaps
//! `assertEqual` for `assertNotEqual`, or calls another function that was there all along, follows
//! no rename.
//!
//! [`Refactoring::follow`] then makes the same renames in the old version of a file. Whatever still
//! differs from the new version is a real edit. `renames` finds the refactoring, `follow` applies
//! it, and `moved_code` compares code wherever it stands. All three read a file through `layout`.

mod file_pairs;
mod follow;
mod imports;
mod layout;
mod moved_code;
mod references;
mod renames;

use std::collections::{BTreeSet, HashMap};

use self::{layout::FileLayout, moved_code::Compared, renames::Renames};
use super::change_set::{ChangedFile, Tree};
use crate::{languages, text};

/// How many renames and moves a summary names.
const MAX_NAMED: usize = 5;

/// A changed file, with what only the caller knows of it.
pub struct FileInChange<'a> {
    pub file: &'a ChangedFile,
    pub purpose: FilePurpose,
    /// A hash of the bytes of each version, by which a binary file is recognised in a new place.
    pub old_content: Option<u64>,
    pub new_content: Option<u64>,
    /// Whether both of its versions could be read as text.
    pub is_text: bool,
}

/// What a changed file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilePurpose {
    Source,
    /// A test, or its helper or data.
    Test,
    /// A script or the configuration of a check.
    Setting,
    Documentation,
}

/// What the work renames or moves in the source.
#[derive(Default)]
pub struct Refactoring {
    renames: Renames,
    /// The index of the added file that each deleted one has become, by the deleted one's index.
    moved_files: HashMap<usize, usize>,
    /// Those of `moved_files` that count as one file, by the index of the added one.
    origins: HashMap<usize, usize>,
}

impl Refactoring {
    /// Reads the refactoring from all the changed `files`. `work` is the tree that they lead to.
    ///
    /// `has_run_tests` says whether a file held tests that ran on the base, each with a result.
    pub fn find(
        files: &[FileInChange],
        work: &dyn Tree,
        has_run_tests: impl Fn(&ChangedFile) -> bool,
    ) -> Self {
        let mut moved_files = file_pairs::find(files, FilePurpose::Source);
        let mut renames = Renames::find(files, &mut moved_files, work);
        let mut counted = moved_files.clone();
        let moved_tests = file_pairs::find(files, FilePurpose::Test);
        // A move can take a test out of the runner's sight. Only its missing result would show
        // that, so without results the old test has to be run where it was.
        if !renames.is_empty() && file_pairs::go_with_tests(files, &moved_tests, has_run_tests) {
            renames.add_moved_tests(files, &moved_tests, work);
            counted.extend(&moved_tests);
        }
        moved_files.extend(moved_tests);
        Self {
            renames,
            moved_files,
            origins: counted.into_iter().map(|(old, new)| (new, old)).collect(),
        }
    }

    /// Whether nothing in the source was renamed or moved.
    pub fn is_empty(&self) -> bool {
        self.renames.is_empty()
    }

    /// Each file that has moved, as the indices of the deleted and the added file.
    pub fn moved_files(&self) -> impl Iterator<Item = (usize, usize)> {
        self.moved_files.iter().map(|(old, new)| (*old, *new))
    }

    /// The index of the deleted file of which the added file at `index` is the new version.
    pub fn origin_of(&self, index: usize) -> Option<usize> {
        self.origins.get(&index).copied()
    }

    /// `files` as if the base had had the refactoring already, in the same order.
    ///
    /// A file that has moved has its old text under its new path, and no text under its old one.
    pub fn follow(&self, files: &[FileInChange]) -> Vec<ChangedFile> {
        let mut followed = Vec::new();
        for (index, it) in files.iter().enumerate() {
            let successor = self.moved_files.get(&index).copied();
            let origin = self.origin_of(index).map(|old| &files[old]);
            let old = match (&origin.unwrap_or(it).file.old, successor) {
                (_, Some(new)) if self.origins.contains_key(&new) => None,
                (Some(old), _) if it.purpose != FilePurpose::Documentation => {
                    let new = &files[successor.unwrap_or(index)];
                    Some(follow::text(&self.renames, old, new, origin.is_some()))
                }
                (old, _) => old.clone(),
            };
            followed.push(ChangedFile {
                path: it.file.path.clone(),
                old,
                new: it.file.new.clone(),
            });
        }
        followed
    }

    /// Whether the source has the same definitions with the same code as before, only under other
    /// names or in other places.
    pub fn is_all_of_the_source(&self, files: &[FileInChange]) -> bool {
        let mut code = Vec::new();
        for (index, it) in files.iter().enumerate() {
            let origin = self.origin_of(index).map(|old| &files[old]);
            let is_same = origin.unwrap_or(it).old_content == it.new_content;
            if it.purpose != FilePurpose::Source || self.moved_files.contains_key(&index) {
                continue;
            }
            if !it.is_text && !is_same {
                return false;
            }
            code.push((origin.unwrap_or(it).file, it.file));
        }
        !self.is_empty() && moved_code::is_the_same(&self.renames, &code, Compared::Code)
    }

    /// Whether `files` have between them the code and the tests that they had, and no others.
    pub fn only_rearranges(&self, files: &[&ChangedFile]) -> bool {
        let versions = Vec::from_iter(files.iter().map(|it| (*it, *it)));
        moved_code::is_the_same(&self.renames, &versions, Compared::CodeAndTests)
    }

    /// The numbers of the lines of each of `sources` that are really new: neither moved, nor the
    /// same but for a rename.
    pub fn new_lines(&self, sources: &[&ChangedFile]) -> Vec<BTreeSet<usize>> {
        moved_code::new_lines(&self.renames, sources)
    }

    /// The first few renames and moves, as in "`calc` to `total`, `a.py` to `b.py`".
    pub fn summary(&self) -> String {
        let all = Vec::from_iter(self.renames.descriptions());
        let named = all[..all.len().min(MAX_NAMED)].join(", ");
        match all.len().saturating_sub(MAX_NAMED) {
            0 => named,
            more => format!("{named} and {}", text::count(more, "other")),
        }
    }
}

impl FileInChange<'_> {
    /// Reads `text`, which is one version of this file.
    fn layout<'t>(&self, text: &'t str) -> FileLayout<'t> {
        let path = &self.file.path;
        if languages::is_code(path) || self.purpose != FilePurpose::Setting {
            FileLayout::of(path, text)
        } else {
            FileLayout::of_settings(text)
        }
    }
}
