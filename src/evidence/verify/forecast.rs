//! Predicts how long a run of `verify`, the user's check command, will take, from those so far.
//!
//! A *narrowed* run is one for a few tests. It still pays for all else that `verify` does, such as
//! a build, and a test runner that Foreman cannot narrow runs every test anyway. A *record* is the
//! file in which a runner that can be narrowed writes its results as they come.

use std::{path::Path, time::Duration};

use super::test_run::{Target, TestRun};
use crate::evidence::runners::TestScope;

/// What is known about the time that `verify` takes. It is all zero before the first run.
#[derive(Debug, Default)]
pub struct Forecast {
    /// The time of the latest run of the whole suite.
    whole: Duration,
    /// The time that a narrowed run takes before it has run any test.
    fixed: Duration,
    /// The mean time of a test that a narrowed run can leave out.
    per_test: Duration,
    /// How many tests a run of the whole suite has run.
    count: usize,
    /// Whether the latest narrowed run has run fewer.
    pub can_narrow: bool,
}

impl Forecast {
    /// How long a run with this `scope` is likely to take.
    pub fn of(&self, scope: TestScope) -> Duration {
        match scope {
            TestScope::Only(tests) => self.whole.min(self.fixed + self.of_tests(tests.len())),
            _ => self.whole,
        }
    }

    /// Learns from `run`, of which `in_runners` is the time from [`time_in_runners`].
    pub fn note(&mut self, target: &Target, scope: TestScope, run: &TestRun, in_runners: Duration) {
        let have_run = run.results.iter().filter(|(_, it)| it.status.has_run());
        let count = have_run.count();
        // Code that Foreman has mixed or broken may fail at once, which says nothing about the next.
        match scope {
            TestScope::Only(tests) if run.results.has_all_of(tests) => {
                self.fixed = run.took.saturating_sub(self.of_tests(tests.len()));
                self.can_narrow = count < self.count;
            }
            TestScope::AsWritten | TestScope::Plain if target.is_delivered() => {
                self.count = count;

                self.whole = run.took;
                self.fixed = run.took.saturating_sub(in_runners);
                self.per_test = in_runners.div_f64(self.count.max(1) as f64);
            }
            _ => {}
        }
    }

    fn of_tests(&self, count: usize) -> Duration {
        self.per_test.mul_f64(count as f64)
    }
}

/// The time from the creation of the first record in `dir` to the last write to any.
///
/// It is zero if there is none, or the file system does not keep those times. All of the run then
/// counts as fixed, which errs on the side of not starting a run.
pub fn time_in_runners(dir: &Path) -> Duration {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let records: Vec<_> = entries.filter_map(|entry| entry.metadata().ok()).collect();
    let first = records.iter().filter_map(|it| it.created().ok()).min();
    let last = records.iter().filter_map(|it| it.modified().ok()).max();
    match (first, last) {
        (Some(first), Some(last)) => last.duration_since(first).unwrap_or_default(),
        _ => Duration::ZERO,
    }
}
