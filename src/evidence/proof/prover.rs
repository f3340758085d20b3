//! Decides which runs a proof takes, and draws the conclusion.
//!
//! A *proof* is a test that passes on the agent's work and fails on the *old code*, which is the
//! *base* (what the agent started from) with the work's tests. If the test runner gives no result
//! for each test, the whole of `verify`, the user's check command, has to go from failing to
//! passing instead. Last come the *mutants*: deliberate faults in the changed lines, which the
//! tests should catch.

use std::{collections::BTreeSet, time::Instant};

use super::{candidates, conclusion::Conclusion, trial::ProofTrial};
use crate::{
    clock,
    evidence::{
        mutation::{self, Mutants, RelevantTests},
        old_checks::OldChecks,
        project::Project,
        runners::TestScope,
        self_check,
        verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
    },
    languages,
    model::{Exit, Proof, TestId},
    test_results::TestResults,
    text,
};

/// The share of the mutants that tests must catch, if they cannot load on the old code. Some
/// mutants change nothing that a test could see.
const SHARE_TO_CATCH: f64 = 0.75;
const SOURCE_NOT_TESTED: &str = "`verify` does no worse when the changed source is broken in the \
    clean copy. Either no check uses those files, or it uses a build or an install of them from \
    elsewhere. So nothing is claimed about the base.";

/// One attempt at a proof.
struct Prover<'a> {
    project: &'a Project,
    runner: &'a mut VerifyRunner,
    work: CheckedWork<'a>,
    /// The run of `verify` from before the agent started.
    base: Option<&'a TestRun>,
    deadline: Instant,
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
        deadline,
        relevant: RelevantTests {
            tests: Vec::new(),
            can_run_alone: true,
        },
        flaky: BTreeSet::new(),
    };
    let mut conclusion = prover
        .conclude(old_checks)
        .await
        .unwrap_or_else(Conclusion::Obstructed);
    let is_base_unknown = matches!(conclusion, Conclusion::SourceNotTested);
    // A gap is a sentence for the report about something that could not be checked.
    let mut gaps = Vec::new();
    let mut mutation = None;
    if is_base_unknown {
        gaps.push(SOURCE_NOT_TESTED.to_owned());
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
    /// Makes the runs on the work and on the old code, without mutants.
    async fn conclude(&mut self, old_checks: &OldChecks) -> Result<Conclusion, Obstacle> {
        // The old code with the work's tests is the work itself, so no source has changed.
        if self.work.diff.with_old_code == self.work.target.tree {
            return Ok(Conclusion::NoCodeChanged);
        }
        let conclusion = if self.work.run.results.are_known() {
            self.by_tests().await?
        } else {
            self.by_verify(old_checks).await?
        };
        // These conclusions would also be reached if `verify` tested a copy of the source from
        // elsewhere. The self-check rules that out: it breaks the changed source and expects
        // `verify` to notice. Each of the other conclusions rests on a difference between the two
        // trees.
        let mut sources = self.work.diff.sources();
        let has_code = sources.any(|(file, _)| languages::is_code(&file.path));
        let needs_self_check = match conclusion {
            Conclusion::PassesOnOldCode | Conclusion::NotRepeatable => true,
            Conclusion::NoNewTest | Conclusion::NoResults => has_code,
            _ => false,
        };
        if needs_self_check
            && !self_check::run(self.project, self.runner, self.work, self.deadline).await?
        {
            return Ok(Conclusion::SourceNotTested);
        }
        Ok(conclusion)
    }

    /// Looks for a single test that proves the work, among the likely ones first.
    async fn by_tests(&mut self) -> Result<Conclusion, Obstacle> {
        let base = self
            .base
            .map(|base| &base.results)
            .filter(|it| it.are_known());
        self.flaky
            .extend(base.into_iter().flat_map(TestResults::flaky).cloned());
        let likely = candidates::likely(self.work.diff, &self.work.run.results, base);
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
            deadline: self.deadline,
            runs_them_alone: true,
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

    /// Looks for a proof where there is no result for each test: the base's own `verify` has to
    /// fail twice on the base, and pass twice on the new code.
    async fn by_verify(&mut self, old_checks: &OldChecks) -> Result<Conclusion, Obstacle> {
        // A `verify` that did not fail on the base cannot show that the work mends anything.
        let Some(base) = self.base.filter(|base| is_red(base)) else {
            return Ok(Conclusion::NoResults);
        };
        // Results that were lost, or that only the base has, are a reason for doubt. So is a pass
        // that may depend on the work's edits to the checks.
        let has_no_results = self.work.run.results.is_empty() && base.results.is_empty();
        if !has_no_results || !matches!(old_checks, OldChecks::Passed) {
            return Ok(Conclusion::NoResults);
        }
        // A change to comments alone cannot mend anything, so the difference was chance.
        if base.is_flaky || self.work.run.is_flaky || self.work.diff.changes_only_comments() {
            return Ok(Conclusion::NotRepeatable);
        }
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
    matches!(run.exit, Exit::Code(1..))
        && !run.exit.is_missing_command()
        && !run.results.has_unloaded()
}
