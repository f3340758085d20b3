//! The runs that a proof takes.

use std::{collections::BTreeSet, time::Instant};

use super::{candidates, conclusion::Conclusion};
use crate::{
    evidence::{
        checks::WorkDiff,
        inspection::Inspected,
        languages,
        mutation::{self, Mutants},
        old_checks::OldChecks,
        project::Project,
        runners::{Scope, Status, TestId, TestResults},
        self_check,
        verify::{Obstacle, Target, TestRun, VerifyRunner},
    },
    model::{Exit, Proof},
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
    /// The tests that are most likely to be about the change, and that pass by themselves.
    relevant: Vec<TestId>,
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
        let conclusion = self.try_tests(likely.clone()).await?;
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
                return self.try_tests(all).await;
            }
        }
        Ok(conclusion)
    }

    async fn try_tests(&mut self, tests: Vec<TestId>) -> Result<Conclusion, Obstacle> {
        if tests.is_empty() {
            return Ok(Conclusion::NoNewTest);
        }
        // They must pass again, and by themselves, or a failure by themselves would show nothing.
        let again = self.run_only(&self.work.clone(), &tests).await?;
        self.relevant = self.repeated(tests, &again, Status::Passed);
        if self.relevant.is_empty() {
            return Ok(Conclusion::NotRepeatable);
        }
        let old_code = Target::base(&self.project.repo).with_tree(&self.diff.with_old_code);
        let first = self.run_only(&old_code, &self.relevant.clone()).await?;
        let new_names = candidates::new_names(self.diff);
        let (mut failed, mut unloaded, mut passed) = (Vec::new(), Vec::new(), Vec::new());
        for id in self.relevant.clone() {
            match first.get(&id) {
                Some(it) if it.status == Status::Passed => passed.push(id),
                Some(it) if it.is_flaky || it.status == Status::Skipped => {}
                Some(it) if !candidates::lacks_new_code(&it.error, &new_names) => failed.push(id),
                // It did not compile, unless the runner died or some other check stopped the run.
                None if first.has_died || (new_names.is_empty() && !first.has_unloaded()) => {}
                _ => unloaded.push(id),
            }
        }
        self.note_flaky_at_the_base(&passed);
        if !failed.is_empty() {
            let second = self.run_only(&old_code, &failed).await?;
            let proving = self.repeated(failed, &second, Status::Failed);
            if proving.is_empty() || self.diff.changes_only_comments() {
                return Ok(Conclusion::NotRepeatable);
            }
            return Ok(Conclusion::ByTests(proving));
        }
        if !unloaded.is_empty() {
            self.relevant = unloaded;
            return Ok(Conclusion::DoesNotLoad {
                caught: 0,
                tried: 0,
            });
        }
        Ok(if passed.len() == self.relevant.len() {
            Conclusion::PassesOnOldCode
        } else {
            Conclusion::DoesNotRunOnOldCode
        })
    }

    /// Those of `tests` that have `status` in `again` too. One with the opposite result is flaky.
    fn repeated(&mut self, tests: Vec<TestId>, again: &TestResults, status: Status) -> Vec<TestId> {
        let mut repeated = Vec::new();
        for id in tests {
            match again.get(&id) {
                Some(it) if it.status == status && !it.is_flaky => repeated.push(id),
                Some(it) if it.status.has_run() => drop(self.flaky.insert(id)),
                _ => {}
            }
        }
        repeated
    }

    /// `passed` on the old code. If that is the base, any of them that failed there is flaky.
    fn note_flaky_at_the_base(&mut self, passed: &[TestId]) {
        if let Some(base) = self.base.filter(|_| self.diff.only_adds_tests()) {
            let has_failed = |id: &&TestId| base.results.status(id) == Some(Status::Failed);
            self.flaky.extend(passed.iter().filter(has_failed).cloned());
        }
    }

    async fn run_only(
        &mut self,
        target: &Target,
        tests: &[TestId],
    ) -> Result<TestResults, Obstacle> {
        let limit = self.on_work.limit_before(self.deadline);
        match self.runner.run(target, Scope::Only(tests), limit).await {
            // The old code may well loop for ever.
            Err(Obstacle::OutOfTime) if limit < self.deadline => {
                Ok(TestResults::of_a_dead_runner())
            }
            result => Ok(result?.results),
        }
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
            .run(&new_code, Scope::AsWritten, limit)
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
        let again = self.runner.run(&old_code, Scope::AsWritten, limit).await?;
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
        let deadline = (Instant::now() + allowed).min(self.deadline);
        let (work, tests) = (
            (&self.work, self.diff),
            (self.on_work, self.relevant.as_slice()),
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
