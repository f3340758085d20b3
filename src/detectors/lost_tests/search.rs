//! Finds the file and the line of a test that no outline has, by searching for its name.

use std::collections::HashMap;

use super::{ids::function_name, locate::may_hold};
use crate::{
    detectors::change_set::{ChangeSet, MAX_FILES_READ},
    languages::{PathParts, has_word, is_code, is_parsed, is_test_path},
    model::TestId,
    text::diff::lines_of,
};

/// After this many searches, a test goes with the last one of its suite.
const MAX_SEARCHES: usize = 200;

/// Where a test is, or was.
#[derive(Clone, Default)]
pub struct Location {
    /// Empty if it was not found.
    pub path: String,
    pub line: usize,
    /// Its name is still in the file.
    pub is_present: bool,
}

/// Searches the changed files, and then at most `MAX_FILES_READ` others.
pub struct Search<'a> {
    changes: &'a ChangeSet<'a>,
    texts: HashMap<&'a str, String>,
    searches: usize,
    last_in_suite: HashMap<String, Location>,
}

impl<'a> Search<'a> {
    pub fn new(changes: &'a ChangeSet<'a>) -> Self {
        Self {
            changes,
            texts: HashMap::new(),
            searches: 0,
            last_in_suite: HashMap::new(),
        }
    }

    pub fn find(&mut self, id: &TestId) -> Location {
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

    fn in_changed_files(&self, id: &TestId, name: &str) -> Option<Location> {
        let mut files = self
            .changes
            .files
            .iter()
            .filter(|file| is_candidate(&file.path, id));
        let file = files.find(|file| has_word(file.old_text(), name))?;
        let line = line_with(file.new_text(), name);
        Some(Location {
            path: file.path.clone(),
            line: line.unwrap_or_else(|| file.first_changed_line()),
            is_present: line.is_some(),
        })
    }

    fn in_other_files(&mut self, id: &TestId, name: &str) -> Option<Location> {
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
                return Some(Location {
                    path: path.clone(),
                    line,
                    is_present: true,
                });
            }
        }
        None
    }

    fn suite_as_file(&self, id: &TestId) -> Location {
        let is_in_work = self.changes.work.paths().contains(&id.suite);
        let is_file = is_in_work || self.changes.base.paths().contains(&id.suite);
        Location {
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
