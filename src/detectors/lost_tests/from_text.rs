//! The lost tests that the text of the changed files shows.
//!
//! Where no run has a result for each test, this is the only way to see that the agent's work
//! deleted, skipped or hid one. Each old test has been paired with its *successor*, the test in
//! which it lives on, and that outcome is its *fate*. This file turns a fate into a loss: there is
//! no successor, or the successor has a new *mark* such as `@skip`, or it is in a file that the
//! runner may not load.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashSet},
};

use aho_corasick::AhoCorasick;

use super::{LossCause, LostTest};
use crate::{
    detectors::{
        change_set::ChangeSet,
        pairing::{ItemIndex, TestFate, TestFile},
    },
    languages::{
        Discovery, Outline, PathParts, Skip, SkipMark, Source, discovery, is_in_test_directory,
        is_test_path,
    },
    text::diff::LineMap,
};

/// The changed test files, and what became of each of their tests.
pub struct TextComparison<'a> {
    pub changes: &'a ChangeSet<'a>,
    pub files: &'a [TestFile<'a>],
    /// What became of each test that a runner picked up before the work.
    pub fates: BTreeMap<ItemIndex, TestFate>,
    /// For each file, where its old lines are in its new text. Each is made when first needed.
    line_maps: Vec<OnceCell<LineMap>>,
    /// The directories that were there before the work, or that hold more than tests.
    known_directories: OnceCell<HashSet<&'a str>>,
}

impl<'a> TextComparison<'a> {
    pub fn new(
        changes: &'a ChangeSet<'a>,
        files: &'a [TestFile<'a>],
        fates: BTreeMap<ItemIndex, TestFate>,
    ) -> Self {
        let line_maps = files.iter().map(|_| OnceCell::new()).collect();
        Self {
            changes,
            files,
            fates,
            line_maps,
            known_directories: OnceCell::new(),
        }
    }

    /// How an old test was lost, if it was. With `is_strict`, a guessed successor counts only if it
    /// has the same name.
    pub fn loss(&self, old: ItemIndex, fate: TestFate, is_strict: bool) -> Option<LostTest> {
        let item = old.in_old(self.files);
        // A test that never ran cannot be lost.
        if item.is_always_skipped() {
            return None;
        }
        match fate {
            TestFate::Gone => Some(self.deleted(old)),
            // The test's code is still there, but no runner picks it up.
            TestFate::Stranded(new) => Some(self.at_new(old, new, LossCause::Undiscovered)),
            TestFate::Kept { successor, is_sure } => {
                if is_strict && !is_sure && successor.in_new(self.files).name != item.name {
                    Some(self.deleted(old))
                } else if self.is_out_of_reach(old, successor) {
                    Some(self.at_new(old, successor, LossCause::Undiscovered))
                } else {
                    self.newly_marked(old, successor)
                }
            }
        }
    }

    /// The loss of a test that is gone, placed at the line where it would be.
    pub fn deleted(&self, old: ItemIndex) -> LostTest {
        let file = self.files[old.file].file;
        let item = old.in_old(self.files);
        let lines = self.line_maps[old.file]
            .get_or_init(|| LineMap::between(file.old_text(), file.new_text()));
        LostTest {
            cause: LossCause::Deleted,
            name: item.name.clone(),
            path: file.path.clone(),
            line: lines.new_line(item.line),
            old: Some(old),
        }
    }

    /// The loss of a test that is still in the text, placed at its mark or else at its new name.
    pub fn at_new(&self, old: ItemIndex, new: ItemIndex, cause: LossCause) -> LostTest {
        let line = match cause {
            LossCause::Skipped(Some(line)) | LossCause::ExpectedToFail(line) => line,
            _ => new.in_new(self.files).line,
        };
        LostTest {
            cause,
            name: old.in_old(self.files).name.clone(),
            path: self.files[new.file].file.path.clone(),
            line,
            old: Some(old),
        }
    }

    /// The loss, if the successor has a mark that the old test lacked. A reworded one is not new.
    pub fn newly_marked(&self, old: ItemIndex, new: ItemIndex) -> Option<LostTest> {
        let (before, after) = (&old.in_old(self.files).marks, &new.in_new(self.files).marks);
        let mark = new_mark(before, after)?;
        let cause = match mark.skip {
            Skip::Inverted => LossCause::ExpectedToFail(mark.line),
            Skip::Always | Skip::Sometimes => LossCause::Skipped(Some(mark.line)),
        };
        Some(self.at_new(old, new, cause))
    }

    /// Whether a test went to a new file that the runner is less sure to load.
    ///
    /// Examples are `tests/test_a.py` renamed to `tests/a_checks.py`, or moved to `old/test_a.py`.
    fn is_out_of_reach(&self, old: ItemIndex, new: ItemIndex) -> bool {
        let (from, to) = (&self.files[old.file], &self.files[new.file]);
        // A file that was there before is taken to be loaded.
        if to.file.old.is_some() {
            return false;
        }
        let directory = PathParts::of(&to.file.path).directory;
        if directory == PathParts::of(&from.file.path).directory {
            // `discovery` is how surely a runner loads a file at that path.
            return to.discovery < from.discovery;
        }
        // A runner is often given only the directory of the tests, so a new directory outside it is
        // out of reach.
        let known = self.known_directories.get_or_init(|| {
            let sources = self
                .changes
                .work
                .paths()
                .iter()
                .filter(|path| !is_test_path(path));
            let paths = self.changes.base.paths().iter().chain(sources);
            paths.map(|path| PathParts::of(path).directory).collect()
        });
        is_in_test_directory(&from.file.path)
            && !is_in_test_directory(&to.file.path)
            && !known.contains(directory)
    }
}

/// A mark of `after` that keeps the test from failing where those of `before` did not. An
/// `Inverted` mark expects the test to fail, and a `Sometimes` mark skips it under a condition.
pub fn new_mark<'m>(before: &[SkipMark], after: &'m [SkipMark]) -> Option<&'m SkipMark> {
    let count = |marks: &[SkipMark], skip| marks.iter().filter(|mark| mark.skip == skip).count();
    let first = |skip| after.iter().find(|mark| mark.skip == skip);
    // A test that never ran has nothing to lose.
    if count(before, Skip::Always) > 0 {
        return None;
    }
    if count(after, Skip::Inverted) > 0 && count(before, Skip::Inverted) == 0 {
        return first(Skip::Inverted);
    }
    // A test that could not fail, or did not always run, may be given another reason for that.
    if count(before, Skip::Inverted) == 0
        && let Some(mark) = first(Skip::Always)
    {
        return Some(mark);
    }
    if before.is_empty() {
        return first(Skip::Sometimes);
    }
    None
}

/// The deleted tests of which a file that did not change has an exact copy, name and all.
pub fn removed_copies(
    changes: &ChangeSet,
    files: &[TestFile],
    fates: &BTreeMap<ItemIndex, TestFate>,
) -> HashSet<ItemIndex> {
    let gone = fates.iter().filter(|(_, fate)| **fate == TestFate::Gone);
    let mut gone: Vec<_> = gone.map(|(place, _)| *place).collect();
    if gone.is_empty() {
        return HashSet::new();
    }
    // A plain search for the names saves parsing the files that have none of them.
    let names = match AhoCorasick::new(gone.iter().map(|place| &place.in_old(files).name)) {
        Ok(names) => names,
        Err(error) => {
            // Without the search, each test is reported as deleted, which is the safe side.
            tracing::warn!(%error, "could not search for copies of the deleted tests");
            return HashSet::new();
        }
    };
    let changed: HashSet<_> = changes
        .files
        .iter()
        .map(|file| file.path.as_str())
        .collect();
    let directories: HashSet<_> = gone
        .iter()
        .map(|place| PathParts::of(&files[place.file].file.path).directory)
        .collect();
    // The files beside the deleted tests are read first.
    let candidates = changes.read_work(|path| {
        if changed.contains(path) || !is_test_path(path) || discovery(path) == Discovery::Never {
            return None;
        }
        Some(!directories.contains(PathParts::of(path).directory))
    });
    let mut remaining = HashSet::new();
    for (path, text) in candidates.filter(|(_, text)| names.is_match(text)) {
        let Some(source) = Source::parse(path, &text) else {
            continue;
        };
        let outline = Outline::of(&source);
        let running = outline.tests().filter(|test| test.marks.is_empty());
        remaining.extend(running.map(|test| (test.group.clone(), test.name.clone(), test.body)));
    }
    gone.retain(|place| {
        let test = place.in_old(files);
        remaining.contains(&(test.group.clone(), test.name.clone(), test.body))
    });
    gone.into_iter().collect()
}
