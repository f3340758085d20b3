//! Finds the test in a changed file that a runner's id stands for.

use std::collections::HashMap;

use super::ids::{fits_template, function_name, is_template};
use crate::{
    detectors::test_file::{Place, TestFile},
    languages::{Item, PathParts, language_of, words},
    model::TestId,
};

/// An id is compared with this many tests of its name, or titles with placeholders, at most.
const MAX_TRIED: usize = 200;

/// The tests of one version of the changed files.
pub struct Locator<'a> {
    files: &'a [TestFile<'a>],
    /// By name and the last word of the group, and also by name and "*".
    by_name: HashMap<(&'a str, &'a str), Vec<(Place, &'a Item)>>,
    /// By path.
    templates: HashMap<&'a str, Vec<(Place, &'a Item)>>,
}

impl<'a> Locator<'a> {
    pub fn new(files: &'a [TestFile<'a>], items: impl Iterator<Item = (Place, &'a Item)>) -> Self {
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

    pub fn find(&self, id: &TestId) -> Option<Place> {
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

    fn best(&self, candidates: &[(Place, &Item)], id: &TestId) -> Option<Place> {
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
fn score(path: &str, item: &Item, id: &TestId) -> (bool, usize) {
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
