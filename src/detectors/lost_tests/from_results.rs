//! The lost tests that the results of two runs show.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    Loss, LossCause,
    from_text::TextComparison,
    ids::{function_name, parameters},
    locate::{Locator, NameSearch},
    renames::{Appeared, Likeness, PairConfidence},
};
use crate::{
    detectors::pairing::{ItemIndex, TestFate, new_items, old_items},
    languages::{PathParts, has_word, is_test_path},
    model::{TestId, TestStatus},
};

/// The results of the runs before and after the work, tied to the tests in the changed files.
pub struct RunComparison<'a> {
    comparison: &'a TextComparison<'a>,
    before: &'a BTreeMap<TestId, TestStatus>,
    after: &'a BTreeMap<TestId, TestStatus>,
    old_places: HashMap<&'a TestId, ItemIndex>,
    /// The suites that did not load after the work. The run itself reports those.
    broken: HashSet<&'a str>,
    unloaded_before: HashSet<&'a str>,
}

/// What the run after the work says about one test in the text.
#[derive(Default)]
struct ResultsAfter<'a> {
    has_run: bool,
    has_skipped: bool,
    has_parameters: bool,
    /// Its results that the run before the work did not have.
    appeared: Vec<&'a TestId>,
}

impl<'a> RunComparison<'a> {
    pub fn new(
        comparison: &'a TextComparison<'a>,
        before: &'a BTreeMap<TestId, TestStatus>,
        after: &'a BTreeMap<TestId, TestStatus>,
    ) -> Self {
        let locator = Locator::new(comparison.files, old_items(comparison.files));
        let loaded = before
            .iter()
            .filter(|(_, status)| **status != TestStatus::Unloaded);
        Self {
            comparison,
            before,
            after,
            old_places: loaded
                .filter_map(|(id, _)| Some((id, locator.find(id)?)))
                .collect(),
            broken: unloaded_suites(after),
            unloaded_before: unloaded_suites(before),
        }
    }

    /// The indices of the changed files that both runs have results for.
    pub fn covered_files(&self) -> HashSet<usize> {
        let working = self
            .before
            .keys()
            .filter(|id| !self.broken.contains(id.suite.as_str()));
        let working: Vec<_> = working.filter(|id| !self.did_not_load(&id.suite)).collect();
        let suites: HashSet<_> = working.iter().map(|id| id.suite.as_str()).collect();
        let files = self.comparison.files.iter().enumerate();
        let named = files.filter(|(_, file)| suites.contains(file.file.path.as_str()));
        let located = working.iter().filter_map(|id| self.old_places.get(id));
        named
            .map(|(index, _)| index)
            .chain(located.map(|place| place.file))
            .collect()
    }

    /// Whether the file could not be loaded before the work, so that none of its tests passed.
    pub fn did_not_load(&self, path: &str) -> bool {
        self.unloaded_before.contains(path)
    }

    /// Whether a suite that ran before the work has the name of this file.
    pub fn names_file(&self, path: &str) -> bool {
        let stem = PathParts::of(path).stem;
        self.before
            .iter()
            .any(|(id, status)| status.has_run() && has_word(&id.suite, stem))
    }

    pub fn losses(&self) -> Vec<Loss> {
        let changes = self.comparison.changes;
        let mut search = NameSearch::new(changes);
        let mut losses = Vec::new();
        let mut gone = Vec::new();
        for (id, _) in self.before.iter().filter(|(_, status)| status.has_run()) {
            match self.after.get(id) {
                Some(TestStatus::Skipped) => losses.push(self.skipped(id, &mut search)),
                None if !self.broken.contains(id.suite.as_str()) => gone.push(id),
                _ => {}
            }
        }
        if gone.is_empty() {
            return losses;
        }
        let appeared = self.after.keys().filter(|id| self.has_appeared(id));
        let mut appeared = Appeared::new(changes, appeared.collect());
        gone.retain(|id| !appeared.take_like(id, Likeness::Identity));
        // A test that passed may settle for a guess, so those that failed choose last.
        gone.sort_by_key(|id| self.has_failed(id));

        let (located, mut others): (Vec<_>, Vec<_>) = gone
            .into_iter()
            .partition(|id| self.old_places.contains_key(id));
        let mut outcomes = self.outcomes();
        for id in located {
            let loss = self.follow(id, &mut outcomes, &mut appeared);
            losses.extend(loss.map(|loss| Loss {
                name: id.name.clone(),
                ..loss
            }));
        }
        others.retain(|id| !appeared.take_like(id, Likeness::Name));
        let are_tests_edited = changes
            .files
            .iter()
            .any(|file| file.old.is_some() && is_test_path(&file.path));
        let unchanged: HashSet<_> = changes.work.paths().iter().collect();
        let changed: HashSet<_> = changes.files.iter().map(|file| &file.path).collect();
        for id in others {
            let is_unchanged_file = unchanged.contains(&id.suite) && !changed.contains(&id.suite);
            let by_count = if is_unchanged_file || !are_tests_edited {
                PairConfidence::Sure
            } else {
                PairConfidence::Guess
            };
            // Where the text of a test is the same, a new name is one that it computes.
            let confidence = if appeared.take_like(id, Likeness::Family)
                || (is_unchanged_file && appeared.take_like(id, Likeness::Suite))
            {
                Some(by_count)
            } else if appeared.take_like(id, Likeness::Parameters) {
                Some(PairConfidence::Guess)
            } else {
                appeared.take_renamed(id)
            };
            if confidence.is_none_or(|it| it == PairConfidence::Guess && self.has_failed(id)) {
                losses.push(searched(id, None, &mut search));
            }
        }
        losses
    }

    fn has_failed(&self, id: &TestId) -> bool {
        self.before.get(id) == Some(&TestStatus::Failed)
    }

    fn has_appeared(&self, id: &TestId) -> bool {
        let has_run =
            |results: &BTreeMap<TestId, TestStatus>| results.get(id).is_some_and(|it| it.has_run());
        has_run(self.after) && !self.before.contains_key(id)
    }

    fn outcomes(&self) -> HashMap<ItemIndex, ResultsAfter<'a>> {
        let files = self.comparison.files;
        let locator = Locator::new(files, new_items(files));
        let mut outcomes: HashMap<ItemIndex, ResultsAfter> = HashMap::new();
        for (id, status) in self.after.iter().rev() {
            let Some(place) = locator.find(id) else {
                continue;
            };
            let outcome = outcomes.entry(place).or_default();
            outcome.has_run |= status.has_run();
            outcome.has_skipped |= *status == TestStatus::Skipped && !self.before.contains_key(id);
            outcome.has_parameters |= is_row_of(id, &place.in_new(files).name);
            if self.has_appeared(id) {
                outcome.appeared.push(id);
            }
        }
        outcomes
    }

    fn skipped(&self, id: &TestId, search: &mut NameSearch) -> Loss {
        let located =
            self.old_places
                .get(id)
                .and_then(|old| match self.comparison.fates.get(old)? {
                    TestFate::Kept { successor, .. } => Some(self.skipped_at(*old, *successor)),
                    _ => None,
                });
        match located {
            Some(loss) => Loss {
                name: id.name.clone(),
                ..loss
            },
            None => searched(id, Some(LossCause::Skipped(None)), search),
        }
    }

    fn skipped_at(&self, old: ItemIndex, new: ItemIndex) -> Loss {
        let marked = self.comparison.newly_marked(old, new);
        marked.unwrap_or_else(|| self.comparison.at_new(old, new, LossCause::Skipped(None)))
    }

    /// The loss of a test that is gone from the results, unless its successor in the text ran.
    fn follow(
        &self,
        id: &TestId,
        outcomes: &mut HashMap<ItemIndex, ResultsAfter<'a>>,
        appeared: &mut Appeared<'a>,
    ) -> Option<Loss> {
        let (comparison, old) = (self.comparison, self.old_places[id]);
        let (new, is_sure) = match comparison.fates.get(&old) {
            Some(TestFate::Kept { successor, is_sure }) => (*successor, *is_sure),
            Some(TestFate::Stranded(new)) => {
                return Some(comparison.at_new(old, *new, LossCause::Undiscovered));
            }
            // A macro may now write it.
            _ if !self.has_failed(id) && appeared.take_like(id, Likeness::Name) => return None,
            _ => {
                let range = old.in_old(comparison.files).range.clone();
                let text = comparison.files[old.file].file.old_text().get(range);
                let is_a_row_now =
                    !self.has_failed(id) && appeared.take_row(id, text.unwrap_or_default());
                return (!is_a_row_now).then(|| comparison.deleted(old));
            }
        };
        let Some(outcome) = outcomes.get_mut(&new) else {
            if appeared.take_like(id, Likeness::Name) || appeared.take_like(id, Likeness::Family) {
                return None;
            }
            let marked = comparison.newly_marked(old, new);
            return marked.or_else(|| Some(comparison.at_new(old, new, LossCause::Undiscovered)));
        };
        let (old_item, new_item) = (old.in_old(comparison.files), new.in_new(comparison.files));
        let is_same_test = old.file == new.file
            && (&old_item.group, &old_item.name) == (&new_item.group, &new_item.name);
        let has_own_result =
            std::iter::from_fn(|| outcome.appeared.pop()).any(|it| appeared.take(it));
        // Several tests, or the rows of one, may now run as one test with a loop.
        let is_merged = outcome.has_run
            && if is_row_of(id, &old_item.name) {
                !outcome.has_parameters && old_item.body != new_item.body && is_sure
            } else {
                !is_same_test
            };
        if has_own_result || is_merged {
            let is_doubtful = self.has_failed(id) && !is_sure;
            return is_doubtful.then(|| comparison.deleted(old));
        }
        if outcome.has_skipped {
            return Some(self.skipped_at(old, new));
        }
        let has_moved = !self.has_failed(id) && appeared.take_like(id, Likeness::Parameters);
        (!has_moved).then(|| comparison.at_new(old, new, LossCause::Deleted))
    }
}

fn unloaded_suites(results: &BTreeMap<TestId, TestStatus>) -> HashSet<&str> {
    let unloaded = results
        .iter()
        .filter(|(_, status)| **status == TestStatus::Unloaded);
    unloaded.map(|(id, _)| id.suite.as_str()).collect()
}

/// Whether the id is of one row of the test that has this name in the text.
fn is_row_of(id: &TestId, name: &str) -> bool {
    id.name != name && (function_name(&id.name) != name || !parameters(&id.name).is_empty())
}

/// The loss of a test that no outline has.
fn searched(id: &TestId, cause: Option<LossCause>, search: &mut NameSearch) -> Loss {
    let location = search.find(id);
    let is_whole_test = location.is_present && parameters(&id.name).is_empty();
    Loss {
        cause: cause.unwrap_or(if is_whole_test {
            LossCause::Undiscovered
        } else {
            LossCause::Deleted
        }),
        name: if location.path.is_empty() {
            id.to_string()
        } else {
            id.name.clone()
        },
        path: location.path,
        line: location.line,
        old: None,
    }
}
