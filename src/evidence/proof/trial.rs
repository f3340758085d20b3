//! Runs some tests on the agent's work and on the old code, and sees whether the results repeat.
//!
//! The *old code* is the base, which the agent started from, with the work's tests laid over it. A
//! test proves the work if it passes twice on the work and fails twice on the old code. The run of
//! `verify`, the user's check command, that accepted the work is the first of those passes. Other
//! runs that were made anyway count too, such as the *baseline*, from before the agent started.

use std::{collections::BTreeSet, time::Instant};

use super::{candidates, conclusion::Conclusion};
use crate::{
    evidence::{
        old_checks::OldChecks,
        runners::TestScope,
        verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
    },
    model::{TestId, TestStatus},
    test_results::TestResults,
};

/// A test that passed at the base and fails on the old code may only have been unlucky. It has
/// to fail this many times more.
const MORE_RUNS_FOR_AN_OLD_TEST: usize = 3;

/// One attempt at a proof by single tests.
pub(super) struct ProofTrial<'a> {
    pub runner: &'a mut VerifyRunner,
    pub work: CheckedWork<'a>,
    pub old_code: Target,
    /// The results from before the agent started, if they are known.
    pub base: Option<&'a TestResults>,
    /// How the base's tests came out on the work.
    pub old_checks: &'a OldChecks,
    pub deadline: Instant,
    /// False if the whole suite has to run, because a test depends on the others.
    pub runs_them_alone: bool,
    /// Set once a test has failed on the old code, even if the trial cannot be finished.
    pub has_seen_a_failure: &'a mut bool,
}

/// What a trial showed.
pub(super) struct Tried {
    pub conclusion: Conclusion,
    /// The tests that are about the change, and that passed again.
    pub relevant: Vec<TestId>,
    /// The tests whose result differed from an earlier one on the same code.
    pub inconsistent: BTreeSet<TestId>,
}

/// Tests by how they came out on the old code. One that shows nothing either way is in no list.
#[derive(Default)]
struct OnOldCode {
    /// These ran, and failed.
    failed: Vec<TestId>,
    /// These did not compile or import, or failed only for want of a name that the work adds.
    unloaded: Vec<TestId>,
    passed: Vec<TestId>,
}

impl ProofTrial<'_> {
    /// Tries whether any of `tests`, which have all passed on the work, proves it.
    pub async fn run(&mut self, tests: Vec<TestId>) -> Result<Tried, Obstacle> {
        let mut tried = Tried {
            conclusion: Conclusion::NoNewTest,
            relevant: Vec::new(),
            inconsistent: BTreeSet::new(),
        };
        if !tests.is_empty() {
            tried.conclusion = self.conclude(tests, &mut tried).await?;
        }
        Ok(tried)
    }

    /// Makes the runs, and fills in the tests of `tried` on the way.
    async fn conclude(
        &mut self,
        tests: Vec<TestId>,
        tried: &mut Tried,
    ) -> Result<Conclusion, Obstacle> {
        // They must pass in the same kind of run, or a failure in it would show nothing. A run of
        // the whole suite is the second attempt, made after results did not repeat, and has to pass
        // twice.
        let times = match self.old_checks {
            _ if !self.runs_them_alone => 2,
            OldChecks::Mended(mended) if tests.iter().all(|id| mended.contains(id)) => 0,
            _ => 1,
        };
        tried.relevant = self.repeat(tests, TestStatus::Passed, times, tried).await?;
        if tried.relevant.is_empty() {
            return Ok(Conclusion::NotRepeatable);
        }
        let first = self
            .run_once(&self.old_code.clone(), &tried.relevant)
            .await?;
        let Some(first) = first else {
            return Ok(Conclusion::DoesNotRunOnOldCode);
        };
        let OnOldCode {
            mut failed,
            unloaded,
            passed,
        } = self.sort(&tried.relevant, &first);
        *self.has_seen_a_failure |=
            tried.relevant.len() > passed.len() && first.results.failing().next().is_some();
        // The old tests are unchanged, so one that failed at the base should fail on the old code
        // too.
        if self.work.diff.only_adds_tests() {
            let failed_at_the_base =
                |id: &&TestId| self.status_at_the_base(id) == Some(TestStatus::Failed);
            tried
                .inconsistent
                .extend(passed.iter().filter(failed_at_the_base).cloned());
        }
        // One proof is enough, so only the tests that need the fewest further runs get them.
        if let Some(times) = failed.iter().map(|id| self.more_failures_for(id)).min() {
            failed.retain(|id| self.more_failures_for(id) == times);
            let proving = self
                .repeat(failed, TestStatus::Failed, times, tried)
                .await?;
            if proving.is_empty() {
                return Ok(Conclusion::NotRepeatable);
            }
            // A change to comments alone cannot mend anything, so the difference was chance.
            if self.work.diff.changes_only_comments() {
                return Ok(Conclusion::OnlyComments);
            }
            return Ok(Conclusion::ByTests(proving));
        }
        if !unloaded.is_empty() {
            // These may yet prove the work, by catching deliberate faults in it.
            tried.relevant = unloaded;
            return Ok(Conclusion::DoesNotLoad {
                caught: 0,
                tried: 0,
            });
        }
        Ok(if passed.len() == tried.relevant.len() {
            Conclusion::PassesOnOldCode
        } else if first.results.is_empty() && !first.exit.passed() {
            Conclusion::StopsBeforeTheTests
        } else {
            Conclusion::DoesNotRunOnOldCode
        })
    }

    /// How often a test that has failed once on the old code has to fail there again.
    fn more_failures_for(&self, id: &TestId) -> usize {
        match self.status_at_the_base(id) {
            // The test is as it was, so the baseline was its first failure on the old code.
            Some(TestStatus::Failed) if self.work.diff.only_adds_tests() => 0,
            // If its old version fails on the new code, that already shows it to be about the change.
            Some(TestStatus::Passed) if !self.old_checks.has_failed(id) => {
                1 + MORE_RUNS_FOR_AN_OLD_TEST
            }
            _ => 1,
        }
    }

    fn status_at_the_base(&self, id: &TestId) -> Option<TestStatus> {
        self.base?.status(id)
    }

    /// Sorts `tests` by how they came out in `run`, which is of the old code.
    fn sort(&self, tests: &[TestId], run: &TestRun) -> OnOldCode {
        let (diff, results) = (self.work.diff, &run.results);
        let new_names = candidates::new_names(diff);
        // A test may also lack a result because the runner died, or an earlier step failed.
        let has_failed_to_build = !new_names.is_empty()
            && (candidates::shows_a_failure_to_load(&run.output, &new_names)
                || candidates::tests_use_a_new_name(diff));
        let has_failed_to_load =
            !results.has_died && (results.has_unloaded() || has_failed_to_build);
        let mut sorted = OnOldCode::default();
        for id in tests.iter().cloned() {
            match results.get(&id) {
                Some(it) if it.status == TestStatus::Passed => sorted.passed.push(id),
                Some(it) if it.is_flaky || it.status == TestStatus::Skipped => {}
                Some(it) if !candidates::lacks_new_code(&it.error, &new_names) => {
                    sorted.failed.push(id);
                }
                None if !has_failed_to_load => {}
                _ => sorted.unloaded.push(id),
            }
        }
        sorted
    }

    /// Runs `tests` this many `times`, and returns those that had `status` each time.
    ///
    /// `Passed` is looked for on the work, and `Failed` on the old code. A test that ran and came
    /// out otherwise is added to `tried` as inconsistent.
    async fn repeat(
        &mut self,
        mut tests: Vec<TestId>,
        status: TestStatus,
        times: usize,
        tried: &mut Tried,
    ) -> Result<Vec<TestId>, Obstacle> {
        let target = match status {
            TestStatus::Passed => self.work.target.clone(),
            _ => self.old_code.clone(),
        };
        for _ in 0..times {
            if tests.is_empty() {
                break;
            }
            let run = self.run_once(&target, &tests).await?;
            let results = run.map(|run| run.results).unwrap_or_default();
            let (same, others): (Vec<_>, Vec<_>) = tests.into_iter().partition(|id| {
                results
                    .get(id)
                    .is_some_and(|it| it.status == status && !it.is_flaky)
            });
            let have_run = others
                .into_iter()
                .filter(|id| results.status(id).is_some_and(TestStatus::has_run));
            tried.inconsistent.extend(have_run);
            tests = same;
        }
        Ok(tests)
    }

    /// One run on `target` that includes `tests`. `None` if it hung.
    async fn run_once(
        &mut self,
        target: &Target,
        tests: &[TestId],
    ) -> Result<Option<TestRun>, Obstacle> {
        let scope = if self.runs_them_alone {
            TestScope::Only(tests)
        } else {
            TestScope::All
        };
        // The limit is a few times what the run on the work took, and never after the deadline.
        let limit = self.work.run.limit_before(self.deadline);
        match self.runner.run(target, scope, limit).await {
            // The old code may well loop for ever.
            Err(Obstacle::OutOfTime) if limit < self.deadline => Ok(None),
            result => result.map(Some),
        }
    }
}
