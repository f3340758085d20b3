//! Decides which runs a proof takes, and draws the conclusion.
//!
//! A *proof* is a test that passes on the agent's work and fails on the *old code*, which is the
//! *base* (what the agent started from) with the work's tests. If the test runner gives no result
//! for each test, the whole of `verify`, the user's check command, has to go from failing to
//! passing instead. Without a proof, a *self-check* shows whether `verify` runs the change at all.
//! Last come the *mutants*: deliberate faults in the changed lines, which the
//! tests should catch.

use std::{collections::BTreeSet, time::Instant};

use nix::sys::signal::Signal;

use super::{candidates, conclusion::Conclusion, trial::ProofTrial};
use crate::{
    clock,
    evidence::{
        checks::FileRole,
        mutation::{self, Mutants, RelevantTests},
        old_checks::OldChecks,
        project::Project,
        runners::TestScope,
        self_check::{SelfCheck, Unseen},
        verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
    },
    model::{Exit, Proof, TestId, TestStatus},
    test_results::TestResults,
    text,
};

/// The share of the mutants that tests must catch, if they cannot load on the old code. Some
/// mutants change nothing that a test could see.
const SHARE_TO_CATCH: f64 = 0.75;
const BASE_IS_UNKNOWN: &str =
    "The baseline may have tested the work too, so nothing is claimed about the base.";

/// One attempt at a proof.
struct Prover<'a> {
    project: &'a Project,
    runner: &'a mut VerifyRunner,
    work: CheckedWork<'a>,
    /// The run of `verify` from before the agent started.
    base: Option<&'a TestRun>,
    /// How the base's tests came out on the work.
    old_checks: &'a OldChecks,
    deadline: Instant,
    /// Whether a test that passes on the work has failed on the old code.
    has_seen_a_failure: bool,
    /// The tests that the latest trial found to be about the change. Mutants meet them first.
    relevant: RelevantTests,
    /// The tests that have had two results on one tree.
    flaky: BTreeSet<TestId>,
}

/// Tries for a proof of `work`, and then tries mutants, until `deadline`.
///
/// `old_checks` is how the base's tests came out on the work. This cannot fail: what could not be
/// run is listed in the result as unchecked.
pub async fn prove(
    project: &Project,
    runner: &mut VerifyRunner,
    work: CheckedWork<'_>,
    old_checks: &OldChecks,
    base: Option<&TestRun>,
    deadline: Instant,
) -> Proof {
    let mut prover = Prover {
        project,
        runner,
        work,
        base,
        old_checks,
        deadline,
        has_seen_a_failure: false,
        relevant: RelevantTests {
            tests: Vec::new(),
            can_run_alone: true,
        },
        flaky: BTreeSet::new(),
    };
    let (mut conclusion, unseen) = prover.conclude().await;
    // A gap is a sentence for the report about something that could not be checked.
    let mut gaps = Vec::from_iter(unseen.gap.map(|gap| gap.to_string()));
    let mut mutation = None;
    let is_not_run = matches!(conclusion, Conclusion::ChangeNotRun);
    // If `verify` tests the checkout, and that held the work from the start, so did the baseline.
    let is_base_unknown = is_not_run && !prover.runner.was_made_at_the_base();
    if is_base_unknown {
        gaps.push(BASE_IS_UNKNOWN.to_owned());
    }
    if is_not_run {
        // The runs may have been of other code than was meant, so their differences show nothing.
        prover.flaky.clear();
    } else if let Some(mutants) = prover.mutate(&conclusion, &mut gaps).await {
        if matches!(conclusion, Conclusion::DoesNotLoad { .. }) {
            conclusion = by_mutants(&mutants);
        }
        if mutants.record.tried > 0 {
            mutation = Some(mutants.record);
        }
    }
    if let Conclusion::Obstructed(obstacle) = &conclusion {
        gaps.push(format!(
            "The tests were not run on the old code, because {obstacle}."
        ));
    }
    Proof {
        tree: work.target.tree.clone(),
        proven: conclusion.is_proof(),
        detail: conclusion.to_string(),
        tests: project.names(conclusion.tests()),
        flaky: project.names(&prover.flaky),
        is_base_unknown,
        mutation,
        unchecked: gaps.iter().map(|gap| project.sentence(gap)).collect(),
        unrun: unseen.files,
        ..Proof::default()
    }
}

/// The conclusion for tests that cannot load on the old code, by how many mutants they caught.
fn by_mutants(mutants: &Mutants) -> Conclusion {
    let (caught, tried) = (mutants.caught_by_relevant, mutants.tried_by_relevant);
    if caught > 0 && caught as f64 >= tried as f64 * SHARE_TO_CATCH {
        let tests = mutants.catchers.iter().cloned().collect();
        Conclusion::ByMutants {
            tests,
            caught,
            tried,
        }
    } else {
        Conclusion::DoesNotLoad { caught, tried }
    }
}

impl Prover<'_> {
    /// Makes the runs without mutants. Also returns what `verify` was not seen to run.
    async fn conclude(&mut self) -> (Conclusion, Unseen) {
        // The old code with the work's tests is the work itself, so no source has changed.
        if self.work.diff.with_old_code == self.work.target.tree {
            return (Conclusion::NoCodeChanged, Unseen::default());
        }
        // The migrations come first, since no test can make up for one that was not applied.
        if let Some(unseen) = self.self_check().of_migrations().await {
            return (Conclusion::ChangeNotRun, unseen);
        }
        let result = if self.work.run.results.are_known() {
            self.by_tests().await
        } else {
            self.by_exit_status().await
        };
        let conclusion = result.unwrap_or_else(Conclusion::Obstructed);
        if self.shows_that_the_change_runs(&conclusion) {
            return (conclusion, Unseen::default());
        }
        let unseen = self.self_check().of_sources().await;
        if unseen.files.is_some() && !unseen.is_untried {
            return (Conclusion::ChangeNotRun, unseen);
        }
        (conclusion, unseen)
    }

    fn self_check(&mut self) -> SelfCheck<'_> {
        SelfCheck {
            project: self.project,
            runner: self.runner,
            work: self.work,
            deadline: self.deadline,
        }
    }

    /// Whether `conclusion` rests on a difference between the work and the old code. Any other would
    /// also be reached if `verify` left the changed source alone.
    fn shows_that_the_change_runs(&self, conclusion: &Conclusion) -> bool {
        match conclusion {
            Conclusion::DoesNotLoad { .. } => self.has_seen_a_failure,
            // There was no time to repeat the difference, and there would be none for a self-check.
            Conclusion::Obstructed(_) => self.has_seen_a_failure || self.has_mended_the_base(),
            _ => conclusion.is_proof(),
        }
    }

    /// Whether a check that failed at the base passes on the work, without having been edited.
    fn has_mended_the_base(&self) -> bool {
        let run = self.work.run;
        self.base.is_some_and(|base| is_red(base) && !base.is_flaky)
            && run.exit.passed()
            && !run.is_flaky
            && self.work.diff.only_adds_tests()
    }

    /// Looks for a single test that proves the work, among the likely ones first.
    async fn by_tests(&mut self) -> Result<Conclusion, Obstacle> {
        let base = self
            .base
            .map(|base| &base.results)
            .filter(|it| it.are_known());
        self.flaky
            .extend(base.into_iter().flat_map(TestResults::flaky).cloned());
        let likely = candidates::likely(
            self.work.diff,
            &self.work.run.results,
            base,
            self.old_checks,
        );
        // These have failed once on the old code and passed twice on the new, so one run settles it.
        if let OldChecks::Mended(mended) = self.old_checks {
            let has_failed = |id| base.and_then(|it| it.status(id)) == Some(TestStatus::Failed);
            let likely = BTreeSet::from_iter(&likely);
            let mended = mended
                .iter()
                .filter(|id| has_failed(id) && likely.contains(id));
            let conclusion = self.try_tests(mended.cloned().collect(), base).await?;
            if conclusion.is_proof() {
                return Ok(conclusion);
            }
        }
        let conclusion = self.try_tests(likely.clone(), base).await?;
        // Changed data or a changed helper may give any test something new to check.
        let is_inconclusive = matches!(
            conclusion,
            Conclusion::NoNewTest | Conclusion::PassesOnOldCode
        );
        if is_inconclusive && self.work.diff.has_changed_test_inputs() {
            let all: Vec<_> = candidates::reliable(&self.work.run.results, base)
                .cloned()
                .collect();
            if all.len() > likely.len() {
                return self.try_tests(all, base).await;
            }
        }
        Ok(conclusion)
    }

    /// Tries `tests` on both trees: alone, and then among all the others if their results do not
    /// repeat.
    async fn try_tests(
        &mut self,
        tests: Vec<TestId>,
        base: Option<&TestResults>,
    ) -> Result<Conclusion, Obstacle> {
        let mut trial = ProofTrial {
            runner: self.runner,
            work: self.work,
            old_code: Target::base(&self.project.repo).with_tree(&self.work.diff.with_old_code),
            base,
            old_checks: self.old_checks,
            deadline: self.deadline,
            runs_them_alone: true,
            has_seen_a_failure: &mut self.has_seen_a_failure,
        };
        let mut tried = trial.run(tests.clone()).await?;
        // A test may depend on those before it, and then only seems to be flaky.
        let is_in_doubt =
            !tried.inconsistent.is_empty() || matches!(tried.conclusion, Conclusion::NotRepeatable);
        if is_in_doubt && !tried.conclusion.is_proof() {
            trial.runs_them_alone = false;
            tried = trial.run(tests).await?;
        }
        self.relevant = RelevantTests {
            tests: tried.relevant,
            can_run_alone: trial.runs_them_alone,
        };
        self.flaky.extend(tried.inconsistent);
        Ok(tried.conclusion)
    }

    /// Looks for a proof where there is no result for each test, and only the exit status is known.
    async fn by_exit_status(&mut self) -> Result<Conclusion, Obstacle> {
        let (diff, run) = (self.work.diff, self.work.run);
        // Results that were lost, or that only the base has, are a reason for doubt.
        if !run.results.is_empty() || self.base.is_some_and(|base| !base.results.is_empty()) {
            return Ok(Conclusion::NoResults);
        }
        // The base's own checks show a mending only if the pass does not depend on edits to them.
        let mended = match self.old_checks {
            OldChecks::Passed => self.base.filter(|base| is_red(base)),
            _ => None,
        };
        if mended.is_none() && !diff.checks().any(|(_, role)| role == FileRole::Test) {
            return Ok(Conclusion::NoResults);
        }
        // A change to comments alone cannot mend anything, so a difference would be chance.
        if self.base.is_some_and(|it| it.is_flaky) || run.is_flaky || diff.changes_only_comments() {
            return Ok(Conclusion::NotRepeatable);
        }
        match mended {
            Some(base) => self.by_verify(base).await,
            None => self.by_new_tests().await,
        }
    }

    /// With the work's tests, `verify` has to pass twice on the work and fail twice on the old code.
    async fn by_new_tests(&mut self) -> Result<Conclusion, Obstacle> {
        if candidates::tests_use_a_new_name(self.work.diff) {
            return Ok(Conclusion::MayNotLoad);
        }
        // Both runs of each kind are in a row, so that no test which fails by turns gets through.
        if !self
            .run_without_linters(self.work.target)
            .await?
            .exit
            .passed()
        {
            return Ok(Conclusion::NotRepeatable);
        }
        let old_code = Target::base(&self.project.repo).with_tree(&self.work.diff.with_old_code);
        let new_names = candidates::new_names(self.work.diff);
        for if_it_passes in [Conclusion::PassesOnOldCode, Conclusion::NotRepeatable] {
            let run = self.run_without_linters(&old_code).await?;
            if run.exit.passed() {
                return Ok(if_it_passes);
            }
            if !is_red(&run) || candidates::shows_a_failure_to_load(&run.output, &new_names) {
                return Ok(Conclusion::MayNotLoad);
            }
            self.has_seen_a_failure = true;
        }
        Ok(Conclusion::ByNewTests)
    }

    /// A type checker may refuse the new tests on the old code, which is no failure of theirs.
    async fn run_without_linters(&mut self, target: &Target) -> Result<TestRun, Obstacle> {
        let limit = self.work.run.limit_before(self.deadline);
        self.runner.run(target, TestScope::All, limit).await
    }

    /// The base's own `verify`, which has failed there as `base`, has to fail there again, and pass
    /// again on the new code.
    async fn by_verify(&mut self, base: &TestRun) -> Result<Conclusion, Obstacle> {
        let new_code = self.work.target.with_tree(&self.work.diff.with_old_checks);
        // The limit is a few times what the earlier run took, in case this one hangs.
        let limit = self.work.run.limit_before(self.deadline);
        let on_new_code = self
            .runner
            .run(&new_code, TestScope::AsWritten, limit)
            .await?;
        if !on_new_code.exit.passed() {
            return Ok(Conclusion::NotRepeatable);
        }
        let old_code = Target::base(&self.project.repo);
        let limit = base.limit_before(self.deadline);
        let again = self
            .runner
            .run(&old_code, TestScope::AsWritten, limit)
            .await?;
        Ok(if is_red(&again) {
            Conclusion::ByVerify
        } else {
            Conclusion::NotRepeatable
        })
    }

    /// Tries mutants for as long as the settings allow, and adds a sentence to `gaps` for what was
    /// not tried.
    ///
    /// Returns `None` if they are turned off, or could not be run.
    async fn mutate(&mut self, conclusion: &Conclusion, gaps: &mut Vec<String>) -> Option<Mutants> {
        let allowed = self.project.settings.mutation_seconds.duration();
        if allowed.is_zero() {
            if matches!(conclusion, Conclusion::DoesNotLoad { .. }) {
                gaps.push(
                    "Whether the new tests would catch a fault: `mutation-seconds` is 0.".into(),
                );
            }
            return None;
        }
        let deadline = (clock::now() + allowed).min(self.deadline);
        let mutants = mutation::run(
            self.project,
            self.runner,
            self.work,
            &self.relevant,
            deadline,
        )
        .await;
        match &mutants {
            Ok(Mutants { untried: 0, .. }) => {}
            Ok(Mutants { untried, .. }) => gaps.push(format!(
                "There was no time for {} in the changed lines.",
                text::count(*untried, "more deliberate fault")
            )),
            Err(obstacle) => gaps.push(format!(
                "No deliberate fault was tried, because {obstacle}."
            )),
        }
        mutants.ok()
    }
}

/// Whether `verify` ran and failed, and not for want of a program or because a test did not load.
fn is_red(run: &TestRun) -> bool {
    // C's `assert` ends the process with a signal, which `bash` passes on if it started nothing after.
    let is_aborted = run.exit == Exit::Signal(Signal::SIGABRT as i32);
    (matches!(run.exit, Exit::Code(1..)) || is_aborted)
        && !run.exit.is_missing_command()
        && !run.results.has_unloaded()
}
