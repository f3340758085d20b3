//! Looks for a proof in whole runs of `verify`, the user's check command, where no single test can
//! give one.
//!
//! That is so if the runner names no tests, or if what the agent mended is another *step* of
//! `verify`, such as a linter or a build. The *work* is the agent's version of the project, and the
//! *base* is what it started from. The *old code* is the base with the work's tests. A run is *red*
//! if it failed.

use std::time::Instant;

use nix::sys::signal::Signal;

use super::{candidates, conclusion::Conclusion};
use crate::{
    evidence::{
        checks,
        inspection::Inspected,
        old_checks::OldChecks,
        project::Project,
        runners::TestScope,
        verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
    },
    languages::file_name,
    model::Exit,
};

/// One attempt at a proof by the exit status of `verify`.
pub(super) struct WholeRuns<'a> {
    pub project: &'a Project,
    pub runner: &'a mut VerifyRunner,
    pub work: CheckedWork<'a>,
    pub inspected: &'a Inspected,
    /// The run of `verify` from before the agent started.
    pub base: Option<&'a TestRun>,
    pub deadline: Instant,
    /// Set once the old code has failed, even if the attempt cannot be finished.
    pub has_seen_a_failure: &'a mut bool,
}

impl WholeRuns<'_> {
    /// Looks for a proof where there is no result for each test, and only the exit status is known.
    pub async fn by_exit_status(&mut self) -> Result<Conclusion, Obstacle> {
        // Results that were lost, or that only the base has, are a reason for doubt.
        let base_has_results = self.base.is_some_and(|base| !base.results.is_empty());
        if !self.work.run.results.is_empty() || base_has_results {
            return Ok(Conclusion::LostResults);
        }
        match mended_step(self.base, self.inspected) {
            Some(base) => self.by_unchanged_checks(base).await,
            None if candidates::changes_tests(self.work.diff) => self.by_new_tests().await,
            None => Ok(Conclusion::NoResults),
        }
    }

    /// The base's own `verify`, which has failed there as `base`, has to fail there again, and pass
    /// again on the new code.
    pub async fn by_unchanged_checks(&mut self, base: &TestRun) -> Result<Conclusion, Obstacle> {
        if self.is_flaky() {
            return Ok(Conclusion::NotRepeatable);
        }
        // A check names the files that it objects to. A suppression elsewhere did not turn it green.
        let mut suppressed = self.inspected.files_with_suppressions.iter();
        if suppressed.any(|path| base.output.contains(file_name(path))) {
            return Ok(Conclusion::Suppressed);
        }
        // Comments and layout matter only to a linter. Any other difference would be chance.
        if self.work.diff.changes_only_comments() && !self.fails_only_in_a_linter().await? {
            return Ok(Conclusion::OnlyComments);
        }
        let new_code = self.work.target.with_tree(&self.work.diff.with_old_checks);
        let on_new_code = self.run(&new_code, TestScope::AsWritten).await?;
        if !on_new_code.exit.passed() {
            return Ok(if new_code.tree == self.work.target.tree {
                Conclusion::NotRepeatable
            } else {
                Conclusion::NeedsItsOwnChecks
            });
        }
        let old_code = Target::base(&self.project.repo);
        let limit = base.limit_before(self.deadline);
        let again = self
            .runner
            .run(&old_code, TestScope::AsWritten, limit)
            .await?;
        Ok(if !has_a_red_step(&again) {
            Conclusion::NotRepeatable
        } else if self.work.run.results.are_known() {
            Conclusion::ByStep
        } else {
            Conclusion::ByVerify
        })
    }

    /// Whether the red base passes once the linters that `verify` names are left out.
    pub async fn fails_only_in_a_linter(&mut self) -> Result<bool, Obstacle> {
        let verify = self.project.verify_command();
        if checks::without_linters(&verify) == verify {
            return Ok(false);
        }
        let base = Target::base(&self.project.repo);
        let run = self.run(&base, TestScope::All).await?;
        Ok(run.exit.passed() && run.results.failing().next().is_none())
    }

    /// With the work's tests, `verify` has to pass twice on the work and fail twice on the old code.
    ///
    /// These runs leave out the linters. A type checker may refuse the new tests on the old code,
    /// which is no failure of theirs.
    async fn by_new_tests(&mut self) -> Result<Conclusion, Obstacle> {
        let diff = self.work.diff;
        if self.is_flaky() {
            return Ok(Conclusion::NotRepeatable);
        }
        if diff.changes_only_comments() {
            return Ok(Conclusion::OnlyComments);
        }
        if candidates::tests_use_a_new_name(diff) {
            return Ok(Conclusion::MayNotLoad);
        }
        // Both runs of each kind are in a row, so that no test which fails by turns gets through.
        let on_work = self.run(self.work.target, TestScope::All).await?;
        if !on_work.exit.passed() {
            return Ok(Conclusion::NotRepeatable);
        }
        let old_code = Target::base(&self.project.repo).with_tree(&diff.with_old_code);
        let new_names = candidates::new_names(diff);
        for if_it_passes in [Conclusion::PassesOnOldCode, Conclusion::NotRepeatable] {
            let run = self.run(&old_code, TestScope::All).await?;
            if run.exit.passed() {
                return Ok(if_it_passes);
            }
            if !is_red(&run) || candidates::shows_a_failure_to_load(&run.output, &new_names) {
                return Ok(Conclusion::MayNotLoad);
            }
            *self.has_seen_a_failure = true;
        }
        Ok(Conclusion::ByNewTests)
    }

    fn is_flaky(&self) -> bool {
        self.work.run.is_flaky || self.base.is_some_and(|base| base.is_flaky)
    }

    async fn run(&mut self, target: &Target, scope: TestScope<'_>) -> Result<TestRun, Obstacle> {
        // The limit is a few times what the run on the work took, in case this one hangs.
        let limit = self.work.run.limit_before(self.deadline);
        self.runner.run(target, scope, limit).await
    }
}

/// The run on the `base`, if it failed in something other than a named test, and the `inspected`
/// work passes without depending on any edit to the checks.
pub(super) fn mended_step<'a>(
    base: Option<&'a TestRun>,
    inspected: &Inspected,
) -> Option<&'a TestRun> {
    let passes = inspected.run.as_ref().is_some_and(|run| run.exit.passed());
    let is_mended = passes && matches!(inspected.old_checks, OldChecks::Passed);
    base.filter(|base| is_mended && has_a_red_step(base))
}

/// Whether `verify` failed, and no test that its runner names is the cause.
fn has_a_red_step(run: &TestRun) -> bool {
    let results = &run.results;
    let has_no_failing_test = results.are_known() && results.failing().next().is_none();
    is_red(run) && (results.is_empty() || has_no_failing_test)
}

/// Whether `verify` ran and failed, and not for want of a program or because a test did not load.
pub(super) fn is_red(run: &TestRun) -> bool {
    // C's `assert` ends the process with a signal, which `bash` passes on if it started nothing after.
    let is_aborted = run.exit == Exit::Signal(Signal::SIGABRT as i32);
    (matches!(run.exit, Exit::Code(1..)) || is_aborted)
        && !run.exit.is_missing_command()
        && !run.results.has_unloaded()
}
