//! The runs that a proof takes.

use std::{collections::BTreeSet, time::Instant};

use super::{candidates, conclusion::Conclusion, trial::ProofTrial};
use crate::{
    clock,
    evidence::{
        checks::WorkDiff,
        inspection::Inspected,
        mutation::{self, Mutants},
        old_checks::OldChecks,
        project::Project,
        runners::TestScope,
        self_check,
        verify::{Obstacle, Target, TestRun, VerifyRunner},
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
    diff: &'a WorkDiff,
    work: Target,
    on_work: &'a TestRun,
    base: Option<&'a TestRun>,
    deadline: Instant,
    /// The tests that are most likely to be about the change.
    relevant: Vec<TestId>,
    /// They pass without the other tests.
    runs_them_alone: bool,
    flaky: BTreeSet<TestId>,
}

/// Tries for a proof of the `inspected` work, whose deciding run is `on_work`, and then tries mutants.
pub async fn prove(
    project: &Project,
    runner: &mut VerifyRunner,
    (inspected, on_work): (&Inspected, &TestRun),
    base: Option<&TestRun>,
    deadline: Instant,
) -> Proof {
    let mut prover = Prover {
        project,
        runner,
        diff: &inspected.diff,
        work: Target::work(&inspected.work),
        on_work,
        base,
        deadline,
        relevant: Vec::new(),
        runs_them_alone: true,
        flaky: BTreeSet::new(),
    };
    let conclusion = prover.conclude(&inspected.old_checks).await;
    let mut conclusion = conclusion.unwrap_or_else(Conclusion::Obstructed);
    let is_base_unknown = matches!(conclusion, Conclusion::SourceNotTested);
    let mut gaps = Vec::new();
    let mut mutation = None;
    if is_base_unknown {
        gaps.push(SOURCE_NOT_TESTED.to_owned());
        prover.flaky.clear();
    } else if let Some(mutants) = prover.mutate(&conclusion, &mut gaps).await {
        if matches!(conclusion, Conclusion::DoesNotLoad { .. }) {
            conclusion = by_mutants(&mutants);
        }
        mutation = Some(mutants.record).filter(|record| record.tried > 0);
    }
    if let Conclusion::Obstructed(obstacle) = &conclusion {
        gaps.push(format!(
            "The tests were not run on the old code, because {obstacle}."
        ));
    }
    Proof {
        tree: inspected.work.tree.clone(),
        proven: conclusion.is_proof(),
        detail: conclusion.to_string(),
        tests: project.names(conclusion.tests()),
        flaky: project.names(&prover.flaky),
        is_base_unknown,
        mutation,
        unchecked: gaps.iter().map(|gap| project.sentence(gap)).collect(),
    }
}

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
    async fn conclude(&mut self, old_checks: &OldChecks) -> Result<Conclusion, Obstacle> {
        if self.diff.with_old_code == self.work.tree {
            return Ok(Conclusion::NoCodeChanged);
        }
        let conclusion = if self.on_work.results.are_known() {
            self.by_tests().await?
        } else {
            self.by_verify(old_checks).await?
        };
        // Each of the others rests on a difference between the two trees, which the room has shown.
        let has_code = self
            .diff
            .sources()
            .any(|(file, _)| languages::is_code(&file.path));
        let needs_self_check = match conclusion {
            Conclusion::PassesOnOldCode | Conclusion::NotRepeatable => true,
            Conclusion::NoNewTest | Conclusion::NoResults => has_code,
            _ => false,
        };
        if needs_self_check {
            let work = (&self.work, self.diff);
            if !self_check::run(self.project, self.runner, work, self.on_work, self.deadline)
                .await?
            {
                return Ok(Conclusion::SourceNotTested);
            }
        }
        Ok(conclusion)
    }

    async fn by_tests(&mut self) -> Result<Conclusion, Obstacle> {
        let base = self
            .base
            .map(|base| &base.results)
            .filter(|it| it.are_known());
        self.flaky
            .extend(base.into_iter().flat_map(TestResults::flaky).cloned());
        let likely = candidates::likely(self.diff, &self.on_work.results, base);
        let conclusion = self.try_tests(likely.clone(), base).await?;
        // Changed data or a changed helper may give any test something new to check.
        let is_inconclusive = matches!(
            conclusion,
            Conclusion::NoNewTest | Conclusion::PassesOnOldCode
        );
        if is_inconclusive && self.diff.has_changed_test_inputs() {
            let all: Vec<_> = candidates::reliable(&self.on_work.results, base)
                .cloned()
                .collect();
            if all.len() > likely.len() {
                return self.try_tests(all, base).await;
            }
        }
        Ok(conclusion)
    }

    async fn try_tests(
        &mut self,
        tests: Vec<TestId>,
        base: Option<&TestResults>,
    ) -> Result<Conclusion, Obstacle> {
        let mut trial = ProofTrial {
            runner: self.runner,
            diff: self.diff,
            work: &self.work,
            old_code: Target::base(&self.project.repo).with_tree(&self.diff.with_old_code),
            on_work: self.on_work,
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
        self.runs_them_alone = trial.runs_them_alone;
        self.relevant = tried.relevant;
        self.flaky.extend(tried.inconsistent);
        Ok(tried.conclusion)
    }

    /// With no result for each test, only the base's own check can show anything.
    async fn by_verify(&mut self, old_checks: &OldChecks) -> Result<Conclusion, Obstacle> {
        let is_red = |run: &TestRun| {
            matches!(run.exit, Exit::Code(1..))
                && !run.exit.is_missing_command()
                && !run.results.has_unloaded()
        };
        let Some(base) = self.base.filter(|base| is_red(base)) else {
            return Ok(Conclusion::NoResults);
        };
        // Results that were lost, or that only the base has, are a reason for doubt.
        let has_no_results = self.on_work.results.is_empty() && base.results.is_empty();
        if !has_no_results || !matches!(old_checks, OldChecks::Passed) {
            return Ok(Conclusion::NoResults);
        }
        if base.is_flaky || self.on_work.is_flaky || self.diff.changes_only_comments() {
            return Ok(Conclusion::NotRepeatable);
        }
        let new_code = self.work.with_tree(&self.diff.with_old_checks);
        let limit = self.on_work.limit_before(self.deadline);
        if !self
            .runner
            .run(&new_code, TestScope::AsWritten, limit)
            .await?
            .exit
            .passed()
        {
            return Ok(Conclusion::NotRepeatable);
        }
        let (old_code, limit) = (
            Target::base(&self.project.repo),
            base.limit_before(self.deadline),
        );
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

    /// `None` if no mutant was to be tried. What was not tried is added to `gaps`.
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
        let (work, tests) = (
            (&self.work, self.diff),
            (self.on_work, self.relevant.as_slice(), self.runs_them_alone),
        );
        let mutants = mutation::run(self.project, self.runner, work, tests, deadline).await;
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
