//! The lost tests that the results of two runs show.
//!
//! Foreman runs the tests before the agent's work and after it. A test that ran the first time is
//! lost if it is skipped the second time, or is missing and no new result stands for it. The hard
//! part is the last: a rename, a move or a new parameter all give a test a new id.
//!
//! So each missing test looks for a *successor* among the results that *appeared*, and uses it up.
//! Where the test is in a changed file that was parsed, the text says which test it became.
//! Elsewhere the ids are compared. A guess is enough for a test that passed, but not for one that
//! failed, since that is the one worth hiding.
//!
//! An id has a *suite* (the file, package or class that the runner loads), a *group* inside it and
//! a name. A *row* is one case of a parametrized test. The text gives each old test a *fate*: kept
//! as a successor, *stranded* where no runner picks it up, or gone. A test that is still in the
//! text and has no result is *undiscovered*.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    LossCause, LostTest,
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
    /// Where each test of the first run is in the old text, if it is in a changed file.
    old_places: HashMap<&'a TestId, ItemIndex>,
    /// The suites that did not load after the work. The run reports those as such, so their tests
    /// do not count as lost.
    broken: HashSet<&'a str>,
    /// The suites that did not load before the work.
    unloaded_before: HashSet<&'a str>,
}

/// What the run after the work says about one test in the text.
#[derive(Default)]
struct ResultsAfter<'a> {
    /// Whether any of the test's results is a pass or a failure.
    has_run: bool,
    /// Whether the test is skipped under an id that the first run did not have.
    has_skipped: bool,
    /// Whether the test has a result for each row of a table.
    has_parameters: bool,
    /// The test's results that the first run did not have.
    appeared: Vec<&'a TestId>,
}

impl<'a> RunComparison<'a> {
    /// Ties the results of the first run to the old text of the changed files.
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

    /// The tests that ran before the work, and are skipped or missing after it.
    pub fn losses(&self) -> Vec<LostTest> {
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
        // First go the tests whose ids differ only in an address, a time or the like.
        gone.retain(|id| !appeared.take_like(id, Likeness::Identity));
        // The tests that failed choose last. If there are too few new results to go round, a
        // failing test is then the one that is reported.
        gone.sort_by_key(|id| self.has_failed(id));

        let (located, others): (Vec<_>, Vec<_>) = gone
            .into_iter()
            .partition(|id| self.old_places.contains_key(id));
        let mut outcomes = self.outcomes();
        for id in located {
            let loss = self.follow(id, &mut outcomes, &mut appeared);
            losses.extend(loss.map(|loss| LostTest {
                name: id.name.clone(),
                ..loss
            }));
        }
        for id in self.without_successor(others, &mut appeared) {
            losses.push(searched(id, None, &mut search));
        }
        losses
    }

    /// Pairs missing tests that no parsed file has with new results, and returns those left over.
    fn without_successor(
        &self,
        mut gone: Vec<&'a TestId>,
        appeared: &mut Appeared<'a>,
    ) -> Vec<&'a TestId> {
        let changes = self.comparison.changes;
        // A test of the same name in another suite or group has moved.
        gone.retain(|id| !appeared.take_like(id, Likeness::Name));
        let are_tests_edited = changes
            .files
            .iter()
            .any(|file| file.old.is_some() && is_test_path(&file.path));
        let in_work: HashSet<_> = changes.work.paths().iter().collect();
        let changed: HashSet<_> = changes.files.iter().map(|file| &file.path).collect();
        gone.retain(|id| {
            let is_unchanged_file = in_work.contains(&id.suite) && !changed.contains(&id.suite);
            // Where the text of a test is the same, a new name is one that it computes, so it is
            // enough that the number of results holds. A `Family` is the ids that differ only in
            // their parameters or numbers.
            let by_count = if is_unchanged_file || !are_tests_edited {
                PairConfidence::Sure
            } else {
                PairConfidence::Guess
            };
            let confidence = if appeared.take_like(id, Likeness::Family)
                || (is_unchanged_file && appeared.take_like(id, Likeness::Suite))
            {
                Some(by_count)
            } else if appeared.take_like(id, Likeness::Parameters) {
                Some(PairConfidence::Guess)
            } else {
                appeared.take_renamed(id)
            };
            match confidence {
                Some(PairConfidence::Sure) => false,
                Some(PairConfidence::Guess) => self.has_failed(id),
                None => true,
            }
        });
        gone
    }

    /// Whether a test failed before the work.
    fn has_failed(&self, id: &TestId) -> bool {
        self.before.get(id) == Some(&TestStatus::Failed)
    }

    /// Whether a test ran after the work, under an id that the first run did not have.
    fn has_appeared(&self, id: &TestId) -> bool {
        self.after.get(id).is_some_and(|it| it.has_run()) && !self.before.contains_key(id)
    }

    /// The results of the second run, by the test in the new text that each belongs to.
    fn outcomes(&self) -> HashMap<ItemIndex, ResultsAfter<'a>> {
        let files = self.comparison.files;
        let locator = Locator::new(files, new_items(files));
        let mut outcomes: HashMap<ItemIndex, ResultsAfter> = HashMap::new();
        // The order is reversed, so that popping an outcome's results gives the first one first.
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

    /// The loss of a test that the second run reports as skipped.
    fn skipped(&self, id: &TestId, search: &mut NameSearch) -> LostTest {
        if let Some(old) = self.old_places.get(id)
            && let Some(TestFate::Kept { successor, .. }) = self.comparison.fates.get(old)
        {
            return LostTest {
                name: id.name.clone(),
                ..self.skipped_at(*old, *successor)
            };
        }
        searched(id, Some(LossCause::Skipped(None)), search)
    }

    /// The loss of a skipped test, placed at its new mark, such as `@skip`, if the text shows one.
    /// `Skipped(None)` says that the mark's line is not known.
    fn skipped_at(&self, old: ItemIndex, new: ItemIndex) -> LostTest {
        let marked = self.comparison.newly_marked(old, new);
        marked.unwrap_or_else(|| self.comparison.at_new(old, new, LossCause::Skipped(None)))
    }

    /// The loss of a test that is gone from the results, unless its successor in the text ran.
    fn follow(
        &self,
        id: &TestId,
        outcomes: &mut HashMap<ItemIndex, ResultsAfter<'a>>,
        appeared: &mut Appeared<'a>,
    ) -> Option<LostTest> {
        let (comparison, old) = (self.comparison, self.old_places[id]);
        let (new, is_sure) = match comparison.fates.get(&old) {
            Some(TestFate::Kept { successor, is_sure }) => (*successor, *is_sure),
            Some(TestFate::Stranded(new)) => {
                return Some(comparison.at_new(old, *new, LossCause::Undiscovered));
            }
            // The test is gone from the text, but a macro may write one of the same name.
            _ if !self.has_failed(id) && appeared.take_like(id, Likeness::Name) => return None,
            _ => {
                let range = old.in_old(comparison.files).range.clone();
                let text = comparison.files[old.file].file.old_text().get(range);
                if !self.has_failed(id) && appeared.take_row(id, text.unwrap_or_default()) {
                    return None;
                }
                return Some(comparison.deleted(old));
            }
        };
        // No result could be tied to the successor. Either it ran under an id that the text does
        // not show, or it did not run.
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
        // This uses up the first of the successor's new results that no other missing test has
        // taken.
        let has_own_result =
            std::iter::from_fn(|| outcome.appeared.pop()).any(|it| appeared.take(it));
        // Several tests, or the rows of one, may have been merged into one test with a loop.
        let may_be_merged = if is_row_of(id, &old_item.name) {
            !outcome.has_parameters && old_item.body != new_item.body && is_sure
        } else {
            !is_same_test
        };
        if has_own_result || (outcome.has_run && may_be_merged) {
            // The successor is only a guess, which does not excuse a test that failed.
            if self.has_failed(id) && !is_sure {
                return Some(comparison.deleted(old));
            }
            return None;
        }
        if outcome.has_skipped {
            return Some(self.skipped_at(old, new));
        }
        // The test is there with fewer rows. The missing row may have gone to another test.
        if !self.has_failed(id) && appeared.take_like(id, Likeness::Parameters) {
            return None;
        }
        Some(comparison.at_new(old, new, LossCause::Deleted))
    }
}

/// The suites that could not be imported or compiled in a run.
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

/// The loss of a test that is in no changed file that was parsed, placed by a search for its name.
///
/// Without a given `cause`, a test whose name is still there is undiscovered, and any other is
/// deleted.
fn searched(id: &TestId, cause: Option<LossCause>, search: &mut NameSearch) -> LostTest {
    let location = search.find(id);
    // If only a row is missing, the name of its function says nothing about it.
    let is_whole_test = location.is_present && parameters(&id.name).is_empty();
    LostTest {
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
