//! Finds the file and the line of the test that a runner's id stands for.
//!
//! A result names a test by its suite, its group and its name, and each runner fills those in its
//! own way: the suite may be a file, a package or a class. To report a lost test, and to follow one
//! through a rename, the id has to be tied to the text. [`Locator`] does that for the changed files
//! that were parsed. [`NameSearch`] is the fallback for any other test, and only looks for its
//! name.
//!
//! A *group* is a class, a module or a `describe` block. The *base* is the repository before the
//! agent's changes, and the *work* is the repository after them.

use std::collections::HashMap;

use super::ids::{fits_template, function_name, is_template};
use crate::{
    detectors::{
        change_set::{ChangeSet, MAX_FILES_READ},
        pairing::{ItemIndex, TestFile},
    },
    languages::{
        OutlineItem, PathParts, has_word, is_code, is_parsed, is_test_path, language_of, last_word,
        words,
    },
    model::TestId,
    text::diff::lines_of,
};

/// An id is compared with this many tests of its name, or titles with placeholders, at most.
const MAX_TRIED: usize = 200;

/// The tests of one version of the changed files.
pub struct Locator<'a> {
    files: &'a [TestFile<'a>],
    /// The tests by name. Each is listed twice: with its group, and with "*" for any group.
    by_name: HashMap<GroupedName<'a>, Vec<IndexedTest<'a>>>,
    /// The tests whose titles have placeholders, such as `adds %i`, by the path of their file.
    templates: HashMap<&'a str, Vec<IndexedTest<'a>>>,
}

/// A test's name, with the last word of its group: the part that an id and the text spell alike.
#[derive(PartialEq, Eq, Hash)]
struct GroupedName<'a> {
    name: &'a str,
    group: &'a str,
}

/// A test of a changed file, with its position.
#[derive(Clone, Copy)]
struct IndexedTest<'a> {
    place: ItemIndex,
    item: &'a OutlineItem,
}

/// How well an id fits a test that has its name. The first field counts for more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct IdFit {
    has_same_groups: bool,
    /// How many words of the file's path the id has.
    shared_words: usize,
}

impl<'a> Locator<'a> {
    /// Indexes the tests among `items`, which are those of the old or of the new versions of
    /// `files`.
    pub fn new(
        files: &'a [TestFile<'a>],
        items: impl Iterator<Item = (ItemIndex, &'a OutlineItem)>,
    ) -> Self {
        let mut locator = Self {
            files,
            by_name: HashMap::new(),
            templates: HashMap::new(),
        };
        for (place, item) in items.filter(|(_, item)| item.is_test) {
            let test = IndexedTest { place, item };
            let group = item.group.last().map_or("", |group| last_word(group));
            for group in [group, "*"] {
                let key = GroupedName {
                    name: &item.name,
                    group,
                };
                locator.by_name.entry(key).or_default().push(test);
            }
            if is_template(&item.name) {
                let path = files[place.file].file.path.as_str();
                locator.templates.entry(path).or_default().push(test);
            }
        }
        locator
    }

    /// The test that an id stands for, if it is in one of the files.
    pub fn find(&self, id: &TestId) -> Option<ItemIndex> {
        for name in names_in_text(id) {
            for group in [last_word(&id.group), "*"] {
                if let Some(tests) = self.by_name.get(&GroupedName { name, group })
                    && let Some(place) = self.best(tests, id)
                {
                    return Some(place);
                }
            }
        }
        // No test has this very name, so it may come from a title with placeholders.
        let templates = self
            .templates
            .get(id.suite.as_str())?
            .iter()
            .take(MAX_TRIED);
        let fitting = templates.filter(|it| fits_template(&it.item.name, &id.name));
        // A short template such as `%s` fits any name, so the longest in the right group wins.
        let best =
            fitting.max_by_key(|it| (it.item.group.join(" > ") == id.group, it.item.name.len()));
        best.map(|it| it.place)
    }

    /// Of some tests with the right name, the one whose file and groups fit an id best.
    fn best(&self, candidates: &[IndexedTest], id: &TestId) -> Option<ItemIndex> {
        let path_of = |test: &IndexedTest| self.files[test.place.file].file.path.as_str();
        // `max_by_key` takes the last of equals, so the reversal makes the first test win a tie.
        let candidates = candidates.iter().take(MAX_TRIED).rev();
        let best = candidates
            .filter(|it| may_hold(path_of(it), id))
            .max_by_key(|it| fit(path_of(it), it.item, id));
        best.map(|it| it.place)
    }
}

/// The names that the text may have for the test with this id, the likeliest first.
fn names_in_text(id: &TestId) -> Vec<&str> {
    let function = function_name(&id.name);
    let mut names = vec![id.name.as_str(), function];
    // A doctest has a file for its suite, and is named by the path of the item that it documents.
    if id.suite.contains('.') {
        names.extend(id.name.rsplit("::").next());
    }
    // rstest names each row `case_1` and so on, and puts the function into the group.
    if function == "case" {
        names.push(last_word(&id.group));
    }
    names
}

/// Whether the id may be of a test in this file.
fn may_hold(path: &str, id: &TestId) -> bool {
    let parts = PathParts::of(path);
    let names_another_file = PathParts::of(&id.suite).extension == parts.extension;
    if id.suite == path || id.suite.is_empty() {
        true
    } else if names_another_file {
        // The suite is a path, but the runner may have been started in a subdirectory.
        path.ends_with(&format!("/{}", id.suite))
    } else {
        // The suite is a package, a module or a class, and each language knows its files for those.
        language_of(path)
            .is_some_and(|language| (language.testing.may_hold)(&parts, &id.suite, &id.group))
    }
}

/// How well an id fits a test in the file at `path`.
fn fit(path: &str, item: &OutlineItem, id: &TestId) -> IdFit {
    let id_words: Vec<_> = words(&id.suite).chain(words(&id.group)).collect();
    let group_words: Vec<_> = item.group.iter().flat_map(|group| words(group)).collect();
    let shared_words = words(path).filter(|word| id_words.contains(word)).count();
    let has_same_groups = if id.suite == path {
        words(&id.group).eq(group_words.iter().copied())
    } else {
        // The id may have a package or a module before the groups that the file shows.
        id_words.ends_with(&group_words)
    };
    IdFit {
        has_same_groups,
        shared_words,
    }
}

/// The most names that are searched for. Any later test is given the location of the last one of
/// its suite.
const MAX_SEARCHES: usize = 200;

/// Where a test is, or was.
#[derive(Clone, Default)]
pub struct TestLocation {
    /// The test's file. Empty if it was not found.
    pub path: String,
    pub line: usize,
    /// Whether the test's name is still in the file.
    pub is_present: bool,
}

/// Finds tests by their names: in the changed files, and then in at most [`MAX_FILES_READ`] others.
pub struct NameSearch<'a> {
    changes: &'a ChangeSet<'a>,
    /// The unchanged files that were read so far.
    texts: HashMap<&'a str, String>,
    searches: usize,
    /// The answer for the latest test of each suite, which is reused after [`MAX_SEARCHES`].
    last_in_suite: HashMap<String, TestLocation>,
}

impl<'a> NameSearch<'a> {
    pub fn new(changes: &'a ChangeSet<'a>) -> Self {
        Self {
            changes,
            texts: HashMap::new(),
            searches: 0,
            last_in_suite: HashMap::new(),
        }
    }

    /// Where a test is, or was. If its name is nowhere, the answer is its suite's file, if it has
    /// one.
    pub fn find(&mut self, id: &TestId) -> TestLocation {
        self.searches += 1;
        if self.searches > MAX_SEARCHES {
            let known = self.last_in_suite.get(&id.suite).cloned();
            let location = known.unwrap_or_else(|| self.suite_as_file(id));
            self.last_in_suite
                .insert(id.suite.clone(), location.clone());
            return location;
        }
        let name = function_name(&id.name)
            .rsplit("::")
            .next()
            .unwrap_or_default();
        let found = self
            .in_changed_files(id, name)
            .or_else(|| self.in_other_files(id, name));
        let location = found.unwrap_or_else(|| self.suite_as_file(id));
        self.last_in_suite
            .insert(id.suite.clone(), location.clone());
        location
    }

    /// Looks for a changed file that had the name before the work.
    fn in_changed_files(&self, id: &TestId, name: &str) -> Option<TestLocation> {
        let mut files = self
            .changes
            .files
            .iter()
            .filter(|file| is_candidate(&file.path, id));
        let file = files.find(|file| has_word(file.old_text(), name))?;
        let line = line_with(file.new_text(), name);
        Some(TestLocation {
            path: file.path.clone(),
            line: line.unwrap_or_else(|| file.first_changed_line()),
            is_present: line.is_some(),
        })
    }

    /// Looks for any file that has the name after the work.
    fn in_other_files(&mut self, id: &TestId, name: &str) -> Option<TestLocation> {
        let work = self.changes.work;
        for path in work.paths().iter().filter(|path| is_candidate(path, id)) {
            if self.texts.len() < MAX_FILES_READ && !self.texts.contains_key(path.as_str()) {
                // A binary or huge file is kept as an empty text, so that it is not read again.
                self.texts.insert(path, work.text(path).unwrap_or_default());
            }
            if let Some(line) = self
                .texts
                .get(path.as_str())
                .and_then(|text| line_with(text, name))
            {
                return Some(TestLocation {
                    path: path.clone(),
                    line,
                    is_present: true,
                });
            }
        }
        None
    }

    /// The first line of the file that the suite names, or no place if the suite is not a file.
    fn suite_as_file(&self, id: &TestId) -> TestLocation {
        let is_in_work = self.changes.work.paths().contains(&id.suite);
        let is_file = is_in_work || self.changes.base.paths().contains(&id.suite);
        TestLocation {
            path: if is_file {
                id.suite.clone()
            } else {
                String::new()
            },
            line: 1,
            // A file that did not change still has whatever declared the test.
            is_present: is_in_work && self.changes.file(&id.suite).is_none(),
        }
    }
}

/// Whether a file, parsed or not, is worth searching for the test with this id.
pub fn is_candidate(path: &str, id: &TestId) -> bool {
    if path == id.suite {
        return true;
    }
    if is_parsed(path) && !id.suite.is_empty() {
        // A suite with `::` is Rust's, whose tests may be in any source file.
        return may_hold(path, id) && (is_test_path(path) || id.suite.contains("::"));
    }
    let names_another_file = id.suite.contains('/') && is_code(&id.suite);
    is_test_path(path)
        && is_code(path)
        && (!names_another_file || id.suite.ends_with(PathParts::of(path).name))
}

/// The number of the first line that has a name as a whole word.
fn line_with(text: &str, name: &str) -> Option<usize> {
    if !text.contains(name) {
        return None;
    }
    lines_of(text)
        .iter()
        .position(|line| has_word(line, name))
        .map(|index| index + 1)
}
