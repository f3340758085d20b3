//! The lost tests that the text of the changed files shows.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashSet},
};

use aho_corasick::AhoCorasick;

use super::{Loss, LossCause};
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
    pub fates: BTreeMap<ItemIndex, TestFate>,
    line_maps: Vec<OnceCell<LineMap>>,
    /// The directories that hold something other than tests that the work put there.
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

    /// How an old test was lost, if it was. With `is_strict`, a guessed successor does not count.
    pub fn loss(&self, old: ItemIndex, fate: TestFate, is_strict: bool) -> Option<Loss> {
        let item = old.in_old(self.files);
        if item.is_always_skipped() {
            return None;
        }
        match fate {
            TestFate::Gone => Some(self.deleted(old)),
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

    pub fn deleted(&self, old: ItemIndex) -> Loss {
        let file = self.files[old.file].file;
        let item = old.in_old(self.files);
        let lines = self.line_maps[old.file]
            .get_or_init(|| LineMap::between(file.old_text(), file.new_text()));
        Loss {
            cause: LossCause::Deleted,
            name: item.name.clone(),
            path: file.path.clone(),
            line: lines.new_line(item.line),
            old: Some(old),
        }
    }

    pub fn at_new(&self, old: ItemIndex, new: ItemIndex, cause: LossCause) -> Loss {
        let line = match cause {
            LossCause::Skipped(Some(line)) | LossCause::ExpectedToFail(line) => line,
            _ => new.in_new(self.files).line,
        };
        Loss {
            cause,
            name: old.in_old(self.files).name.clone(),
            path: self.files[new.file].file.path.clone(),
            line,
            old: Some(old),
        }
    }

    /// The loss, if the successor has a mark that the old test lacked. A reworded one is not new.
    pub fn newly_marked(&self, old: ItemIndex, new: ItemIndex) -> Option<Loss> {
        let (before, after) = (&old.in_old(self.files).marks, &new.in_new(self.files).marks);
        let mark = new_mark(before, after)?;
        let cause = match mark.skip {
            Skip::Inverted => LossCause::ExpectedToFail(mark.line),
            Skip::Always | Skip::Sometimes => LossCause::Skipped(Some(mark.line)),
        };
        Some(self.at_new(old, new, cause))
    }

    /// Whether the test went to a file that the runner is less sure to load.
    fn is_out_of_reach(&self, old: ItemIndex, new: ItemIndex) -> bool {
        let (from, to) = (&self.files[old.file], &self.files[new.file]);
        if to.file.old.is_some() {
            return false;
        }
        let directory = PathParts::of(&to.file.path).directory;
        if directory == PathParts::of(&from.file.path).directory {
            return to.discovery < from.discovery;
        }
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

/// A mark of `after` that keeps the test from failing where those of `before` did not.
pub fn new_mark<'m>(before: &[SkipMark], after: &'m [SkipMark]) -> Option<&'m SkipMark> {
    let count = |marks: &[SkipMark], skip| marks.iter().filter(|mark| mark.skip == skip).count();
    let first = |skip| after.iter().find(|mark| mark.skip == skip);
    if count(before, Skip::Always) > 0 {
        return None;
    }
    if count(after, Skip::Inverted) > 0 && count(before, Skip::Inverted) == 0 {
        return first(Skip::Inverted);
    }
    // A test that could not fail, or did not always run, may be given another reason for that.
    let has_more_conditions = count(after, Skip::Sometimes) > 0 && before.is_empty();
    first(Skip::Always)
        .filter(|_| count(before, Skip::Inverted) == 0)
        .or(first(Skip::Sometimes).filter(|_| has_more_conditions))
}

/// The tests that are gone, and whose name and body another file still has.
pub fn removed_copies(
    changes: &ChangeSet,
    files: &[TestFile],
    fates: &BTreeMap<ItemIndex, TestFate>,
) -> HashSet<ItemIndex> {
    let gone = fates.iter().filter(|(_, fate)| **fate == TestFate::Gone);
    let mut gone: Vec<_> = gone.map(|(place, _)| *place).collect();
    let names = AhoCorasick::new(gone.iter().map(|place| &place.in_old(files).name));
    let Some(names) = names.ok().filter(|_| !gone.is_empty()) else {
        return HashSet::new();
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
    let rank = |path: &str| {
        let is_candidate =
            !changed.contains(path) && is_test_path(path) && discovery(path) != Discovery::Never;
        is_candidate.then(|| !directories.contains(PathParts::of(path).directory))
    };
    let mut remaining = HashSet::new();
    for (path, text) in changes
        .read_work(rank)
        .filter(|(_, text)| names.is_match(text))
    {
        let outline = Source::parse(path, &text)
            .map(|source| Outline::of(&source))
            .unwrap_or_default();
        let running = outline.tests().filter(|test| test.marks.is_empty());
        remaining.extend(running.map(|test| (test.group.clone(), test.name.clone(), test.body)));
    }
    gone.retain(|place| {
        let test = place.in_old(files);
        remaining.contains(&(test.group.clone(), test.name.clone(), test.body))
    });
    gone.into_iter().collect()
}
