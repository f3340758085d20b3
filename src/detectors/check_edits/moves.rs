//! Leaves out of a diff what was only moved, laid out again, or added as a whole test.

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
    text::diff::{Hunk, hunks},
};

/// Moved lines are looked for in this many other files at most.
const MAX_OTHER_FILES: usize = 100;

/// The lines of a hunk.
pub struct ChangedLines<'l> {
    pub old: &'l [CodeLine],
    pub new: &'l [CodeLine],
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
    pub fn whole_tests_to_ignore(&self, files: &[TestFile; 1]) -> (LineSet, LineSet) {
        let [tests] = files;
        let (mut old_ignored, mut new_ignored) = (LineSet::default(), LineSet::default());
        let mut successors = LineSet::default();
        for (old, fate) in pair(files) {
            let item = old.in_old(files);
            match fate {
                TestFate::Kept { successor, .. } | TestFate::Stranded(successor) => {
                    let new = successor.in_new(files);
                    successors.add(new.line..=new.line);
                    if is_same_test(item, new) {
                        old_ignored.add(item.lines.clone());
                        new_ignored.add(new.lines.clone());
                    }
                }
                TestFate::Gone => {
                    let numbers = item
                        .lines
                        .clone()
                        .filter(|line| *line != item.line || item.lines.clone().count() == 1);
                    if self.all_gained_elsewhere(numbers) {
                        old_ignored.add(item.lines.clone());
                    }
                }
            }
        }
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
            if !item.lines.clone().any(|line| successors.has(line)) {
                new_ignored.add(item.lines.clone());
            }
        }
        (old_ignored, new_ignored)
    }

    /// The hunks that do more than change layout or move lines.
    pub fn changes_between<'l>(
        &self,
        old: &'l [CodeLine],
        new: &'l [CodeLine],
    ) -> Vec<ChangedLines<'l>> {
        let keys = |lines: &[CodeLine]| lines.iter().map(|line| line.key).collect::<Vec<_>>();
        let mut changes: Vec<_> = hunks(&keys(old), &keys(new))
            .into_iter()
            .map(
                |Hunk {
                     old: removed,
                     new: added,
                 }| ChangedLines {
                    old: &old[removed],
                    new: &new[added],
                },
            )
            .filter(|change| code_hash(change.old) != code_hash(change.new))
            .collect();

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

    /// The other changed files that do the same job, and so can take over lines of this one.
    fn other_files(&self) -> impl Iterator<Item = &'a ChangedFile> {
        let path = self.file.path.as_str();
        let extension = PathParts::of(path).extension;
        let others = self.changes.files.iter().filter(move |other| {
            other.path != path && PathParts::of(&other.path).extension == extension
        });
        others.take(MAX_OTHER_FILES)
    }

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

    fn all_lost_elsewhere(&self, lines: &[CodeLine]) -> bool {
        let lost = self.lost_elsewhere.get_or_init(|| {
            self.other_files()
                .flat_map(ChangedFile::lost_lines)
                .collect()
        });
        // One short line, such as `return`, is easily the same by chance.
        let texts = texts(self.new_text, lines);
        (texts.len() > 1 || self.file.old.is_none()) && texts.iter().all(|line| lost.contains(line))
    }
}

fn is_same_test(old: &OutlineItem, new: &OutlineItem) -> bool {
    let skips = |item: &OutlineItem| item.marks.iter().map(|mark| mark.skip).collect::<Vec<_>>();
    // The body leaves the marks out, so a test that has any is compared line by line.
    let has_own_marks = new.marks.iter().any(|mark| new.lines.contains(&mark.line));
    (old.body, &old.name, old.is_test) == (new.body, &new.name, new.is_test)
        && skips(old) == skips(new)
        && !has_own_marks
}

fn code_hash(lines: &[CodeLine]) -> u64 {
    let tokens = lines.iter().flat_map(|line| &line.tokens);
    tokens.fold(0, |hash, token| hash_of((hash, token)))
}
