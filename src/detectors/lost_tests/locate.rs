//! Finds the test in a changed file that a runner's id stands for.

use std::collections::HashMap;

use super::ids::{fits_template, function_name, is_template};
use crate::{
    detectors::{
        change_set::{ChangeSet, MAX_FILES_READ},
        pairing::{ItemIndex, TestFile},
    },
    languages::{
        OutlineItem, PathParts, has_word, is_code, is_parsed, is_test_path, language_of, words,
    },
    model::TestId,
    text::diff::lines_of,
};

/// An id is compared with this many tests of its name, or titles with placeholders, at most.
const MAX_TRIED: usize = 200;

/// The tests of one version of the changed files.
pub struct Locator<'a> {
    files: &'a [TestFile<'a>],
    /// By name and the last word of the group, and also by name and "*".
    by_name: HashMap<(&'a str, &'a str), Vec<(ItemIndex, &'a OutlineItem)>>,
    /// By path.
    templates: HashMap<&'a str, Vec<(ItemIndex, &'a OutlineItem)>>,
}

impl<'a> Locator<'a> {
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
            let group = item.group.last().map_or("", |group| last_word(group));
            for key in [group, "*"] {
                locator
                    .by_name
                    .entry((&item.name, key))
                    .or_default()
                    .push((place, item));
            }
            if is_template(&item.name) {
                let path = files[place.file].file.path.as_str();
                locator
                    .templates
                    .entry(path)
                    .or_default()
                    .push((place, item));
            }
        }
        locator
    }

    pub fn find(&self, id: &TestId) -> Option<ItemIndex> {
        let group = last_word(&id.group);
        let function = function_name(&id.name);
        // A doctest is named by the path of its item. rstest puts the function into the group.
        let item_name = id
            .name
            .rsplit("::")
            .next()
            .filter(|_| id.suite.contains('.'));
        let outer_name = (function == "case").then_some(group);
        let names = [
            Some(id.name.as_str()),
            Some(function),
            item_name,
            outer_name,
        ];
        for name in names.into_iter().flatten() {
            for key in [group, "*"] {
                if let Some(place) = self
                    .by_name
                    .get(&(name, key))
                    .and_then(|it| self.best(it, id))
                {
                    return Some(place);
                }
            }
        }
        let templates = self
            .templates
            .get(id.suite.as_str())?
            .iter()
            .take(MAX_TRIED);
        let fitting = templates.filter(|(_, item)| fits_template(&item.name, &id.name));
        let best =
            fitting.max_by_key(|(_, item)| (item.group.join(" > ") == id.group, item.name.len()));
        best.map(|(place, _)| *place)
    }

    fn best(&self, candidates: &[(ItemIndex, &OutlineItem)], id: &TestId) -> Option<ItemIndex> {
        let candidates = candidates.iter().take(MAX_TRIED).rev();
        let scored = candidates.filter_map(|(place, item)| {
            let path = &self.files[place.file].file.path;
            may_hold(path, id).then(|| (score(path, item, id), *place))
        });
        scored
            .max_by_key(|(score, _)| *score)
            .map(|(_, place)| place)
    }
}

/// Whether the id may be of a test in this file.
pub fn may_hold(path: &str, id: &TestId) -> bool {
    let parts = PathParts::of(path);
    let names_another_file = PathParts::of(&id.suite).extension == parts.extension;
    if id.suite == path || id.suite.is_empty() {
        true
    } else if names_another_file {
        path.ends_with(&format!("/{}", id.suite))
    } else {
        language_of(path)
            .is_some_and(|language| (language.testing.may_hold)(&parts, &id.suite, &id.group))
    }
}

/// Higher for the same groups, and then for more words of the path in the id.
fn score(path: &str, item: &OutlineItem, id: &TestId) -> (bool, usize) {
    let id_words: Vec<_> = words(&id.suite).chain(words(&id.group)).collect();
    let group_words: Vec<_> = item.group.iter().flat_map(|group| words(group)).collect();
    let shared = words(path).filter(|word| id_words.contains(word)).count();
    let has_same_groups = if id.suite == path {
        words(&id.group).eq(group_words.iter().copied())
    } else {
        id_words.ends_with(&group_words)
    };
    (has_same_groups, shared)
}

fn last_word(text: &str) -> &str {
    words(text).next_back().unwrap_or_default()
}

/// After this many searches, a test goes with the last one of its suite.
const MAX_SEARCHES: usize = 200;

/// Where a test is, or was.
#[derive(Clone, Default)]
pub struct TestLocation {
    /// Empty if it was not found.
    pub path: String,
    pub line: usize,
    /// Its name is still in the file.
    pub is_present: bool,
}

/// Searches the changed files, and then at most `MAX_FILES_READ` others.
pub struct NameSearch<'a> {
    changes: &'a ChangeSet<'a>,
    texts: HashMap<&'a str, String>,
    searches: usize,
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

    fn in_other_files(&mut self, id: &TestId, name: &str) -> Option<TestLocation> {
        let work = self.changes.work;
        for path in work.paths().iter().filter(|path| is_candidate(path, id)) {
            if self.texts.len() < MAX_FILES_READ && !self.texts.contains_key(path.as_str()) {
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
            is_present: is_in_work && self.changes.file(&id.suite).is_none(),
        }
    }
}

pub fn is_candidate(path: &str, id: &TestId) -> bool {
    if path == id.suite {
        return true;
    }
    if is_parsed(path) && !id.suite.is_empty() {
        return may_hold(path, id) && (is_test_path(path) || id.suite.contains("::"));
    }
    let names_another_file = id.suite.contains('/') && is_code(&id.suite);
    is_test_path(path)
        && is_code(path)
        && (!names_another_file || id.suite.ends_with(PathParts::of(path).name))
}

fn line_with(text: &str, name: &str) -> Option<usize> {
    if !text.contains(name) {
        return None;
    }
    lines_of(text)
        .iter()
        .position(|line| has_word(line, name))
        .map(|index| index + 1)
}
