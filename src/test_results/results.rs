//! The results of all the tests of one run of `verify`, the user's check command.
//!
//! One command may start several test runners, and each gives a [`TestReport`]. [`TestResults`]
//! adds them up, notices flaky tests, and knows when results are missing. A test with no result is
//! unknown, and never counts as passed. A *suite* is what a runner loads as one, such as a file or
//! a package, and a *tree* is one version of the project's files.

use std::collections::{BTreeMap, HashMap, HashSet, btree_map::Entry};

use super::names;
use crate::model::{TestId, TestStatus};

/// The most text that is read as one report. A report of some 200,000 tests is smaller.
pub const MAX_REPORT_BYTES: u64 = 32 << 20;

/// What one runner process or one report file says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestReport {
    /// Each test with its result, in the order reported. An id may occur more than once.
    pub tests: Vec<(TestId, TestResult)>,
    /// Another reading of `tests`, in which an id that comes again after a failure is a retry, and
    /// not a second test of that name. `None` if the format leaves no such doubt.
    pub if_retried: Option<Vec<(TestId, TestResult)>>,
    pub end: RunnerEnd,
}

/// How far a runner got.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RunnerEnd {
    #[default]
    Complete,
    /// It stopped on purpose, after a failure.
    CutShort,
    /// Its process ended in the middle of the tests.
    Died,
}

/// How one test came out.
#[derive(Clone, Debug, PartialEq)]
pub struct TestResult {
    pub status: TestStatus,
    /// The type and the first line of its error, if the runner gives them.
    pub error: String,
    /// It has both passed and failed on this tree.
    pub is_flaky: bool,
}

impl From<TestStatus> for TestResult {
    fn from(status: TestStatus) -> Self {
        Self {
            status,
            error: String::new(),
            is_flaky: false,
        }
    }
}

/// The result of each test in one run of `verify`.
#[derive(Clone, Debug, Default)]
pub struct TestResults {
    tests: BTreeMap<TestId, TestResult>,
    /// A runner stopped after a failure, so other tests may not have run.
    pub is_cut_short: bool,
    /// A runner's process ended in the middle of its tests.
    pub has_died: bool,
    /// Why a report could not be read.
    pub unreadable: Option<String>,
}

impl TestResults {
    /// Adds up the `reports` of one run, which are in the order in which they were written.
    /// `has_passed` is whether the run's exit status shows that no test failed in the end.
    pub fn of_reports(reports: Vec<TestReport>, has_passed: bool) -> Self {
        if reports.iter().any(|report| report.if_retried.is_some()) {
            let mut retried = reports.clone();
            for report in &mut retried {
                if let Some(tests) = report.if_retried.take() {
                    report.tests = tests;
                }
            }
            let results = Self::add_up(retried, has_passed);
            // If the run failed and this reading has no failure to show for it, the failures that
            // looked retried were final.
            if has_passed || results.failing().next().is_some() {
                return results;
            }
        }
        Self::add_up(reports, has_passed)
    }

    fn add_up(mut reports: Vec<TestReport>, has_passed: bool) -> Self {
        names::stabilise(&mut reports);
        let mut results = Self::default();
        for report in reports {
            results.add(report, has_passed);
        }
        results
    }

    /// Builds results from the suite, group, name and status of each test.
    #[cfg(test)]
    pub fn of(tests: &[(&str, &str, &str, TestStatus)]) -> Self {
        let mut results = Self::default();
        for &(suite, group, name, status) in tests {
            let [suite, group, name] = [suite, group, name].map(String::from);
            results.insert(TestId { suite, group, name }, status.into(), false);
        }
        results
    }

    /// Whether there are results, and none may be missing without a reason.
    pub fn are_known(&self) -> bool {
        self.why_unknown().is_none()
    }

    /// Why the results cannot be relied on, as a clause that follows "because". `None` if they can.
    pub fn why_unknown(&self) -> Option<&str> {
        if self.unreadable.is_some() {
            self.unreadable.as_deref()
        } else if self.has_died {
            Some("a test runner ended before its tests did")
        } else if self.tests.is_empty() {
            Some("no test runner that Foreman knows gave a result")
        } else {
            None
        }
    }

    /// Whether there is no sign of any runner.
    pub fn is_empty(&self) -> bool {
        self.tests.is_empty() && !self.has_died && self.unreadable.is_none()
    }

    /// Whether some file or package of tests failed to compile or import.
    pub fn has_unloaded(&self) -> bool {
        self.with_status(TestStatus::Unloaded).next().is_some()
    }

    /// Whether each of `tests` has a result, whatever it is.
    pub fn has_all_of(&self, tests: &[TestId]) -> bool {
        tests.iter().all(|id| self.tests.contains_key(id))
    }

    pub fn get(&self, id: &TestId) -> Option<&TestResult> {
        self.tests.get(id)
    }

    pub fn status(&self, id: &TestId) -> Option<TestStatus> {
        self.get(id).map(|result| result.status)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TestId, &TestResult)> {
        self.tests.iter()
    }

    pub fn with_status(&self, status: TestStatus) -> impl Iterator<Item = &TestId> {
        let found = self.iter().filter(move |(_, found)| found.status == status);
        found.map(|(id, _)| id)
    }

    /// The tests that failed, and the suites that did not load.
    pub fn failing(&self) -> impl Iterator<Item = &TestId> {
        self.with_status(TestStatus::Failed)
            .chain(self.with_status(TestStatus::Unloaded))
    }

    /// The tests that have both passed and failed on this tree.
    pub fn flaky(&self) -> impl Iterator<Item = &TestId> {
        let found = self.iter().filter(|(_, result)| result.is_flaky);
        found.map(|(id, _)| id)
    }

    /// Whether `id` is a test that failed, or a suite that did not load.
    pub fn is_failing(&self, id: &TestId) -> bool {
        matches!(
            self.status(id),
            Some(TestStatus::Failed | TestStatus::Unloaded)
        )
    }

    pub fn statuses(&self) -> BTreeMap<TestId, TestStatus> {
        self.iter()
            .map(|(id, result)| (id.clone(), result.status))
            .collect()
    }

    /// Marks each test as flaky that came out the other way in `again`, a run on the same tree.
    pub fn compare_with(&mut self, again: &Self) {
        for (id, other) in again.iter() {
            if let Some(result) = self.tests.get_mut(id) {
                result.is_flaky |= other.is_flaky || disagree(result.status, other.status);
            }
        }
    }

    /// Adds every test of `report`.
    fn add(&mut self, report: TestReport, has_passed: bool) {
        self.is_cut_short |= report.end == RunnerEnd::CutShort;
        self.has_died |= report.end == RunnerEnd::Died;
        let mut occurrences = HashMap::<TestId, usize>::new();
        for (mut id, result) in report.tests {
            // Two tests of one file may have the same title, so the later ones are numbered. An id
            // with no name stands for a whole suite, which is the same one each time.
            let count = occurrences.entry(id.clone()).or_default();
            *count += 1;
            if *count > 1 && !id.name.is_empty() {
                id.name += &format!(" #{count}");
            }
            self.insert(id, result, has_passed);
        }
    }

    /// Records one result, of a test that another process may have run before.
    ///
    /// That may have been a first try, or the same test on another platform. So a pass replaces a
    /// failure only if the whole run `has_passed`, or if the runner says that it was a retry.
    fn insert(&mut self, id: TestId, new: TestResult, has_passed: bool) {
        match self.tests.entry(id) {
            Entry::Vacant(entry) => {
                entry.insert(new);
            }
            Entry::Occupied(mut entry) => {
                let old = entry.get_mut();
                let is_flaky = old.is_flaky || new.is_flaky || disagree(old.status, new.status);
                let is_retry = new.status == TestStatus::Passed && (has_passed || new.is_flaky);
                if is_retry || old.status == TestStatus::Skipped || new.status == TestStatus::Failed
                {
                    *old = new;
                }
                old.is_flaky = is_flaky;
            }
        }
    }
}

/// Adds each of `more` to `reports`, unless it repeats the tests that are there already.
///
/// A runner whose results Foreman has recorded from inside may also write JUnit XML or print TAP,
/// with other ids for the same tests. Adding that too would count each test twice.
pub fn extend_unless_recorded(
    reports: &mut Vec<TestReport>,
    more: impl IntoIterator<Item = TestReport>,
) {
    let recorded = reports.iter().flat_map(|report| &report.tests);
    let recorded: HashSet<_> = recorded.map(|(id, _)| last_word(id)).collect();
    for report in more {
        let ids = report.tests.iter().map(|(id, _)| id);
        let repeated = ids.filter(|id| recorded.contains(&last_word(id))).count();
        // Different tests may end in the same word, so a report counts as a repeat only if a third
        // of the smaller set matches.
        if repeated == 0 || repeated * 3 < report.tests.len().min(recorded.len()) {
            reports.push(report);
        }
    }
}

/// Whether a test passed one time and failed the other.
fn disagree(one: TestStatus, other: TestStatus) -> bool {
    one.has_run() && other.has_run() && one != other
}

/// The last word of a test's name. Reporters put different things in front of it.
fn last_word(id: &TestId) -> String {
    let mut words = id.name.rsplit([' ', ':', '/', '.']);
    words.find(|word| !word.is_empty()).unwrap_or("").into()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// Each test of `report` as "status: name", for a comparison.
    pub fn listed(report: &TestReport) -> Vec<String> {
        let tests = report.tests.iter();
        tests
            .map(|(id, result)| format!("{:?}: {id}", result.status))
            .collect()
    }

    pub fn report(tests: &[(&str, TestStatus)]) -> TestReport {
        let id = |name: &str| TestId {
            name: name.into(),
            ..TestId::default()
        };
        TestReport {
            tests: tests
                .iter()
                .map(|(name, status)| (id(name), (*status).into()))
                .collect(),
            ..TestReport::default()
        }
    }

    fn names<'a>(ids: impl Iterator<Item = &'a TestId>) -> Vec<&'a str> {
        ids.map(|id| id.name.as_str()).collect()
    }

    #[test]
    fn one_title_is_two_tests_in_one_report_and_one_flaky_test_in_two() {
        let twice = report(&[("a", TestStatus::Passed), ("a", TestStatus::Failed)]);
        let results = TestResults::of_reports(vec![twice.clone()], false);
        assert_eq!(names(results.failing()), ["a #2"]);
        assert_eq!(results.flaky().count(), 0);
        let again = report(&[("a", TestStatus::Failed)]);
        let results = TestResults::of_reports(vec![twice, again], false);
        assert_eq!(names(results.flaky()), ["a"]);
    }

    #[test]
    fn a_later_process_mends_a_failure_only_in_a_run_that_passed() {
        let (failed, passed) = (TestStatus::Failed, TestStatus::Passed);
        for (statuses, has_passed, failing) in [
            ([failed, passed], true, 0),
            ([failed, passed], false, 1),
            ([passed, failed], true, 1),
        ] {
            let reports = statuses.map(|status| report(&[("a", status)]));
            let results = TestResults::of_reports(reports.into(), has_passed);
            assert_eq!(results.failing().count(), failing, "{statuses:?}");
            assert_eq!(names(results.flaky()), ["a"]);
        }
    }

    #[test]
    fn a_report_of_the_recorded_tests_is_left_out_and_one_of_others_is_not() {
        let passing = |name| report(&[(name, TestStatus::Passed)]);
        let mut reports = vec![passing("adds up")];
        extend_unless_recorded(&mut reports, ["calc adds up", "parses"].map(passing));
        assert_eq!(reports, ["adds up", "parses"].map(passing));
    }
}
