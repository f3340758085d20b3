//! Leaves out of a diff what was only moved, laid out again, or added as a whole test.
//!
//! Foreman reports the edits to a test file that can change what it accepts. A test that moves down
//! the file, or to another file, is a removal and an addition in a plain diff, and yet checks what
//! it did before. Such moves are recognised twice: for whole tests, by pairing the old ones with
//! the new, and for any other block of lines, by its content.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use super::lines::{CodeLine, LineSet, texts};
use crate::{
    detectors::{
        change_set::{ChangeSet, ChangedFile},
        pairing::{TestFate, TestFile, pair},
    },
    languages::{OutlineItem, PathParts, hash_of},
    text::diff::hunks,
};

/// Moved lines are looked for in this many other files at most.
const MAX_OTHER_FILES: usize = 100;

/// The lines that one hunk removes and adds. Either side may be empty.
pub struct ChangedLines<'l> {
    pub old: &'l [CodeLine],
    pub new: &'l [CodeLine],
}

/// The lines of each version of a file that its diff leaves out.
#[derive(Default)]
pub struct IgnoredLines {
    pub old: LineSet,
    pub new: LineSet,
}

/// One changed file, and the lines that the other changed files gained and lost.
pub struct Moves<'a> {
    changes: &'a ChangeSet<'a>,
    file: &'a ChangedFile,
    old_text: &'a [&'a str],
    new_text: &'a [&'a str],
    gained_elsewhere: OnceCell<HashSet<&'a str>>,
    lost_elsewhere: OnceCell<HashSet<&'a str>>,
}

impl<'a> Moves<'a> {
    pub fn new(
        changes: &'a ChangeSet<'a>,
        file: &'a ChangedFile,
        old_text: &'a [&'a str],
        new_text: &'a [&'a str],
    ) -> Self {
        Self {
            changes,
            file,
            old_text,
            new_text,
            gained_elsewhere: OnceCell::new(),
            lost_elsewhere: OnceCell::new(),
        }
    }

    /// The lines of the old and the new tests that are the same, moved out of the file, or new.
    /// `files` holds this file alone, with the list of its tests in each version.
    pub fn whole_tests_to_ignore(&self, files: &[TestFile; 1]) -> IgnoredLines {
        let [tests] = files;
        let mut ignored = IgnoredLines::default();
        // These are the lines that name a new test in which an old one lives on.
        let mut successors = LineSet::default();
        for (old, fate) in pair(files) {
            let item = old.in_old(files);
            // A stranded test is still in the text, but no runner picks it up.
            match fate {
                TestFate::Kept { successor, .. } | TestFate::Stranded(successor) => {
                    let new = successor.in_new(files);
                    successors.add(new.line..=new.line);
                    if is_same_test(item, new) {
                        ignored.old.add(item.lines.clone());
                        ignored.new.add(new.lines.clone());
                    }
                }
                TestFate::Gone => {
                    // A test may be renamed as it moves, so the line with its name need not be
                    // found again, unless that line is all of it.
                    let numbers = item
                        .lines
                        .clone()
                        .filter(|line| *line != item.line || item.lines.clone().count() == 1);
                    if self.all_gained_elsewhere(numbers) {
                        ignored.old.add(item.lines.clone());
                    }
                }
            }
        }
        // New tests are left out, and so are new groups of them: classes, modules or `describe`
        // blocks.
        let old_groups: HashSet<_> = tests
            .old
            .groups
            .iter()
            .map(|it| (&it.group, &it.name))
            .collect();
        let old_tests: HashSet<_> = tests.old.tests().map(|it| (&it.group, &it.name)).collect();
        let groups = tests.new.groups.iter().filter(|it| {
            let mut inside = it.lines.clone();
            !old_groups.contains(&(&it.group, &it.name))
                && inside.any(|line| tests.new.test_at(line).is_some())
        });
        let added = tests
            .new
            .tests()
            .filter(|it| !old_tests.contains(&(&it.group, &it.name)));
        for item in groups.chain(added) {
            // An old test under a new name, or in a new group, is still compared.
            if !item.lines.clone().any(|line| successors.has(line)) {
                ignored.new.add(item.lines.clone());
            }
        }
        ignored
    }

    /// The hunks that do more than change layout or move lines.
    pub fn changes_between<'l>(
        &self,
        old: &'l [CodeLine],
        new: &'l [CodeLine],
    ) -> Vec<ChangedLines<'l>> {
        let mut changes = Vec::new();
        for hunk in hunks(&keys(old), &keys(new)) {
            let (old, new) = (&old[hunk.old], &new[hunk.new]);
            // The same tokens on other lines are only a new layout.
            if code_hash(old) != code_hash(new) {
                changes.push(ChangedLines { old, new });
            }
        }

        // A block moved if one hunk only removes it, and another only adds it.
        let mut removed: HashMap<u64, usize> = HashMap::new();
        let mut added: HashMap<u64, usize> = HashMap::new();
        for change in &changes {
            match (change.old, change.new) {
                (block, []) => *removed.entry(code_hash(block)).or_default() += 1,
                ([], block) => *added.entry(code_hash(block)).or_default() += 1,
                _ => {}
            }
        }
        // A one-sided hunk is dropped if its block was added as often as it was removed, or moved
        // between this file and others.
        changes.retain(|change| match (change.old, change.new) {
            (block, []) => {
                removed.get(&code_hash(block)) != added.get(&code_hash(block))
                    && !self.all_gained_elsewhere(block.iter().map(|line| line.number))
            }
            ([], block) => {
                removed.get(&code_hash(block)) != added.get(&code_hash(block))
                    && !self.all_lost_elsewhere(block)
            }
            _ => true,
        });
        changes
    }

    /// The other changed files with the same extension, which may have taken over lines of this
    /// one.
    fn other_files(&self) -> impl Iterator<Item = &'a ChangedFile> {
        let path = self.file.path.as_str();
        let extension = PathParts::of(path).extension;
        let others = self.changes.files.iter().filter(move |other| {
            other.path != path && PathParts::of(&other.path).extension == extension
        });
        others.take(MAX_OTHER_FILES)
    }

    /// Whether other files gained all these lines of the old text, so that they moved out.
    fn all_gained_elsewhere(&self, numbers: impl Iterator<Item = usize>) -> bool {
        let gained = self.gained_elsewhere.get_or_init(|| {
            self.other_files()
                .flat_map(ChangedFile::gained_lines)
                .collect()
        });
        let mut texts = numbers
            .filter_map(|number| self.old_text.get(number - 1))
            .map(|line| line.trim());
        !gained.is_empty() && texts.all(|line| line.is_empty() || gained.contains(line))
    }

    /// Whether other files lost all these lines of the new text, so that they moved in.
    fn all_lost_elsewhere(&self, lines: &[CodeLine]) -> bool {
        let lost = self.lost_elsewhere.get_or_init(|| {
            self.other_files()
                .flat_map(ChangedFile::lost_lines)
                .collect()
        });
        // One short line, such as `return`, is easily the same by chance, so a single line counts
        // only in a new file.
        let texts = texts(self.new_text, lines);
        (texts.len() > 1 || self.file.old.is_none()) && texts.iter().all(|line| lost.contains(line))
    }
}

/// Whether a test has the same name, code and skips after the work as before it.
fn is_same_test(old: &OutlineItem, new: &OutlineItem) -> bool {
    let skips = |item: &OutlineItem| item.marks.iter().map(|mark| mark.skip).collect::<Vec<_>>();
    // `body` is a hash of the code without its marks, such as `@skip`, so a test that has any of
    // its own is compared line by line.
    let has_own_marks = new.marks.iter().any(|mark| new.lines.contains(&mark.line));
    (old.body, &old.name, old.is_test) == (new.body, &new.name, new.is_test)
        && skips(old) == skips(new)
        && !has_own_marks
}

/// What the diff compares of each line.
fn keys(lines: &[CodeLine]) -> Vec<u64> {
    lines.iter().map(|line| line.key).collect()
}

/// A hash of the tokens of some lines, wherever the line breaks are.
fn code_hash(lines: &[CodeLine]) -> u64 {
    let tokens = lines.iter().flat_map(|line| &line.tokens);
    tokens.fold(0, |hash, token| hash_of((hash, token)))
}
