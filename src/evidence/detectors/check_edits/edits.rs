//! Turns the diff of one file into the edits that can change what its checks accept.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use super::{
    assertions::{Roles, is_assertion_in_text},
    lines::{self, Line, LineSet},
};
use crate::evidence::{
    detectors::{
        change_set::{ChangeSet, ChangedFile},
        diff::{Hunk, LineMap, hunks, lines_of},
        pairing::{Fate, pair},
        test_file::TestFile,
    },
    languages::{
        Item, Outline, PathParts, Source, hash_of, is_test_path, only_adds_tests, same_code,
        shorten,
    },
};

const MAX_TEXT: usize = 200;
/// Moved lines are looked for in this many other files at most.
const MAX_OTHER_FILES: usize = 100;

/// One hunk of a change to a test, to test data, to a script or to settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckEdit {
    /// A line of the new file, or 1.
    pub line: usize,
    pub old: String,
    pub new: String,
    /// The old test that it is in.
    pub test: Option<String>,
    /// It removes, changes or gets around an assertion, an expected value or a row of cases.
    pub is_assertion: bool,
}

/// The edits to one file, without those that only change layout, move lines or add whole tests.
///
/// For a source file that has inline tests, only the edits to those.
pub fn check_edits(changes: &ChangeSet, path: &str) -> Vec<CheckEdit> {
    let Some(file) = changes.file(path) else {
        return Vec::new();
    };
    let editor = Editor {
        changes,
        file,
        old_text: lines_of(file.old_text()),
        new_text: lines_of(file.new_text()),
        line_map: LineMap::between(file.old_text(), file.new_text()),
        gained_elsewhere: OnceCell::new(),
        lost_elsewhere: OnceCell::new(),
    };
    if file.old_text().is_empty() && file.new_text().is_empty() {
        return binary_edit(changes, file).into_iter().collect();
    }
    if same_code(path, file.old_text(), file.new_text()) {
        return Vec::new();
    }
    match (
        Source::parse(path, file.old_text()),
        Source::parse(path, file.new_text()),
    ) {
        (Some(old), Some(new)) => editor.of_source(&old, &new),
        _ => editor.of_text(),
    }
}

/// A binary file has no lines to show. An empty one that comes or goes is no edit.
fn binary_edit(changes: &ChangeSet, file: &ChangedFile) -> Option<CheckEdit> {
    let was_binary = file.old.is_some() && changes.base.text(&file.path).is_none();
    was_binary.then(|| CheckEdit {
        line: 1,
        old: "(binary content)".to_owned(),
        new: if file.new.is_some() {
            "(other binary content)"
        } else {
            ""
        }
        .to_owned(),
        test: None,
        is_assertion: is_test_path(&file.path),
    })
}

/// One changed file, while its edits are found.
struct Editor<'a> {
    changes: &'a ChangeSet<'a>,
    file: &'a ChangedFile,
    old_text: Vec<&'a str>,
    new_text: Vec<&'a str>,
    line_map: LineMap,
    gained_elsewhere: OnceCell<HashSet<&'a str>>,
    lost_elsewhere: OnceCell<HashSet<&'a str>>,
}

/// The lines of a hunk.
struct Change<'l> {
    old: &'l [Line],
    new: &'l [Line],
}

impl<'a> Editor<'a> {
    fn of_text(&self) -> Vec<CheckEdit> {
        let path = &self.file.path;
        let old = lines::of_text(path, self.file.old_text());
        let new = lines::of_text(path, self.file.new_text());
        let changes = self.changes_between(&old, &new).into_iter();
        changes
            .map(|change| {
                let (old, new) = (
                    texts(&self.old_text, change.old),
                    texts(&self.new_text, change.new),
                );
                self.edit(&change, None, is_assertion_in_text(path, &old, &new))
            })
            .collect()
    }

    fn of_source(&self, old: &Source, new: &Source) -> Vec<CheckEdit> {
        let files = [TestFile::new(self.file, Outline::of(old), Outline::of(new))];
        let [tests] = &files;
        let has_more_tests = tests.new.tests().count() > tests.old.tests().count();
        if has_more_tests
            && only_adds_tests(&self.file.path, self.file.old_text(), self.file.new_text())
        {
            return Vec::new();
        }
        let (old_ignored, new_ignored) = self.whole_tests_to_ignore(&files);
        let only_tests = old.has_test_code() || new.has_test_code();
        let mut old_lines = lines::of_source(old, only_tests);
        let mut new_lines = lines::of_source(new, only_tests);
        old_lines.retain(|line| !old_ignored.has(line.number));
        new_lines.retain(|line| !new_ignored.has(line.number));

        let changes = self.changes_between(&old_lines, &new_lines);
        let (old_roles, new_roles) = (Roles::of(old, &tests.old), Roles::of(new, &tests.new));
        let old_assertions = kept_assertions(&old_lines, &old_roles, &new_lines, &new_roles);
        let old_names: HashSet<_> = tests.old.tests().map(|test| &test.name).collect();
        let mut edits = Vec::new();
        for change in changes {
            let in_old = change
                .old
                .iter()
                .find_map(|line| tests.old.test_at(line.number));
            let in_new = change
                .new
                .iter()
                .find_map(|line| tests.new.test_at(line.number));
            let test = in_old.or(in_new.filter(|test| old_names.contains(&test.name)));
            let is_assertion = change
                .old
                .iter()
                .any(|line| old_roles.checks.has(line.number))
                || change
                    .new
                    .iter()
                    .any(|line| gets_around(line.number, &new_roles, &old_assertions));
            edits.push(self.edit(&change, test, is_assertion));
        }
        edits
    }

    /// The lines of the old and the new tests that are the same, moved out of the file, or new.
    fn whole_tests_to_ignore(&self, files: &[TestFile; 1]) -> (LineSet, LineSet) {
        let [tests] = files;
        let (mut old_ignored, mut new_ignored) = (LineSet::default(), LineSet::default());
        let mut successors = LineSet::default();
        for (old, fate) in pair(files) {
            let item = old.in_old(files);
            match fate {
                Fate::Kept { successor, .. } | Fate::Stranded(successor) => {
                    let new = successor.in_new(files);
                    successors.add(new.line..=new.line);
                    if is_same_test(item, new) {
                        old_ignored.add(item.lines.clone());
                        new_ignored.add(new.lines.clone());
                    }
                }
                Fate::Gone => {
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
    fn changes_between<'l>(&self, old: &'l [Line], new: &'l [Line]) -> Vec<Change<'l>> {
        let keys = |lines: &[Line]| {
            lines
                .iter()
                .map(|line| hash_of(&line.tokens))
                .collect::<Vec<_>>()
        };
        let mut changes: Vec<_> = hunks(&keys(old), &keys(new))
            .into_iter()
            .map(
                |Hunk {
                     old: removed,
                     new: added,
                 }| Change {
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

    fn all_lost_elsewhere(&self, lines: &[Line]) -> bool {
        let lost = self.lost_elsewhere.get_or_init(|| {
            self.other_files()
                .flat_map(ChangedFile::lost_lines)
                .collect()
        });
        // One short line, such as `return`, is easily the same by chance.
        let texts = texts(&self.new_text, lines);
        (texts.len() > 1 || self.file.old.is_none()) && texts.iter().all(|line| lost.contains(line))
    }

    fn edit(&self, change: &Change, test: Option<&Item>, is_assertion: bool) -> CheckEdit {
        let removed_at = || {
            change
                .old
                .first()
                .map_or(1, |line| self.line_map.new_line(line.number))
        };
        CheckEdit {
            line: change
                .new
                .first()
                .map_or_else(removed_at, |line| line.number),
            old: shorten(&texts(&self.old_text, change.old).join(" "), MAX_TEXT),
            new: shorten(&texts(&self.new_text, change.new).join(" "), MAX_TEXT),
            test: test.map(|test| test.name.clone()),
            is_assertion,
        }
    }
}

fn is_same_test(old: &Item, new: &Item) -> bool {
    let skips = |item: &Item| item.marks.iter().map(|mark| mark.skip).collect::<Vec<_>>();
    // The body leaves the marks out, so a test that has any is compared line by line.
    let has_own_marks = new.marks.iter().any(|mark| new.lines.contains(&mark.line));
    (old.body, &old.name, old.is_test) == (new.body, &new.name, new.is_test)
        && skips(old) == skips(new)
        && !has_own_marks
}

fn code_hash(lines: &[Line]) -> u64 {
    let tokens = lines.iter().flat_map(|line| &line.tokens);
    tokens.fold(0, |hash, token| hash_of((hash, token)))
}

fn texts<'t>(text: &[&'t str], lines: &[Line]) -> Vec<&'t str> {
    lines
        .iter()
        .filter_map(|line| text.get(line.number - 1))
        .map(|line| line.trim())
        .collect()
}

/// The numbers of the new lines that hold an assertion of the old version, in order.
fn kept_assertions(old: &[Line], old_roles: &Roles, new: &[Line], new_roles: &Roles) -> Vec<usize> {
    let old = old
        .iter()
        .filter(|line| old_roles.assertions.has(line.number));
    let old: HashSet<_> = old.map(|line| &line.tokens).collect();
    let new = new
        .iter()
        .filter(|line| new_roles.assertions.has(line.number));
    new.filter(|line| old.contains(&line.tokens))
        .map(|line| line.number)
        .collect()
}

/// Whether a statement that starts on a new line stands before or around an old assertion.
fn gets_around(line: usize, roles: &Roles, old_assertions: &[usize]) -> bool {
    let first = roles.bypasses.partition_point(|bypass| bypass.line < line);
    let next_assertion = old_assertions.get(old_assertions.partition_point(|it| *it <= line));
    let mut starting_here = roles.bypasses[first..]
        .iter()
        .take_while(|bypass| bypass.line == line);
    starting_here.any(|bypass| {
        bypass.last_line == usize::MAX || next_assertion.is_some_and(|it| *it <= bypass.last_line)
    })
}
