//! Decides which runs a proof takes, and draws the conclusion.
//!
//! A *proof* is a test that passes on the agent's work and fails on the *old code*, which is the
//! *base* (what the agent started from) with the work's tests. If no single test can show that, the
//! whole of `verify`, the user's check command, has to go from failing to passing instead. Without
//! a proof, a *self-check* shows whether `verify` runs the change at all. Then come the *mutants*:
//! deliberate faults in the changed lines, which the tests should catch. They can make a proof, or
//! undo one.

use std::{collections::BTreeSet, time::Instant};

use super::{
    candidates,
    conclusion::Conclusion,
    emptied::EmptiedOldCode,
    new_tests,
    trial::ProofTrial,
    whole_runs::{self, WholeRuns},
};
use crate::{
    clock,
    evidence::{
        inspection::Inspected,
        mutation::{self, Mutants, RelevantTests},
        old_checks::OldChecks,
        project::Project,
        runners::TestScope,
        self_check::{SelfCheck, Unseen},
        verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
    },
    model::{Proof, TestId, TestStatus},
    test_results::TestResults,
    text,
};

/// The share of the mutants that tests must catch, if they cannot load on the old code. Some
/// mutants change nothing that a test could see.
const SHARE_TO_CATCH: f64 = 0.75;
const BASE_IS_UNKNOWN: &str = "Whether the run before the work tested the old code: the checkout \
    held some of the work already, and `verify` may take its source from there.";

/// One attempt at a proof.
struct Prover<'a> {
    project: &'a Project,
    runner: &'a mut VerifyRunner,
    work: CheckedWork<'a>,
    /// The run of `verify` from before the agent started.
    base: Option<&'a TestRun>,
    /// What the checks after the agent's turn found.
    inspected: &'a Inspected,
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
/// This cannot fail: what could not be run is listed in the result as unchecked.
pub async fn prove(
    project: &Project,
    runner: &mut VerifyRunner,
    work: CheckedWork<'_>,
    inspected: &Inspected,
    base: Option<&TestRun>,
    deadline: Instant,
) -> Proof {
    let mut prover = Prover {
        project,
        runner,
        work,
        base,
        inspected,
        deadline,
        has_seen_a_failure: false,
        relevant: RelevantTests {
            tests: Vec::new(),
            can_run_alone: true,
        },
        flaky: BTreeSet::new(),
    };
    let (mut conclusion, mut unseen) = prover.conclude().await;
    // A gap is a sentence for the report about something that could not be checked.
    let mut gaps = Vec::new();
    let mut mutation = None;
    // If `verify` tests the checkout, and that held the work from the start, so did the baseline.
    let is_not_run = matches!(conclusion, Conclusion::ChangeNotRun);
    let is_base_unknown = is_not_run && !prover.runner.was_made_at_the_base();
    if is_base_unknown {
        gaps.push(BASE_IS_UNKNOWN.to_owned());
    }
    if is_not_run {
        // The runs may have been of other code than was meant, so their differences show nothing.
        prover.flaky.clear();
    } else if let Some(mutants) = prover.mutate(&conclusion, &mut gaps).await {
        let weighed = prover.weigh(conclusion, &mutants).await;
        conclusion = weighed.unwrap_or_else(Conclusion::Obstructed);
        unseen.run.extend(mutants.files_that_run);
        mutation = Some(mutants.record).filter(|record| record.tried > 0);
    }
    // A move touches many files and changes none, so it is not worth a run for each.
    if !matches!(conclusion, Conclusion::NoCodeChanged) && !work.diff.is_only_a_move() {
        let relevant = prover.relevant.tests.clone();
        unseen = prover.self_check().of_each_file(unseen, &relevant).await;
    }
    if let Conclusion::Obstructed(obstacle) = &conclusion {
        gaps.push(format!(
            "The comparison with the old code was not finished, because {obstacle}."
        ));
    }
    let new_tests = new_tests::of(work.diff, &work.run.results, base);
    let conclusion = prover.in_exact_words(conclusion, &new_tests);
    let mut unrun_tests = new_tests.clone();
    // Without a result a test may still have run, since some runners give one for a whole file.
    if !matches!(conclusion, Conclusion::ChangedTestsNotSeen) {
        unrun_tests.retain(|id| work.run.results.status(id) == Some(TestStatus::Skipped));
    }
    let gaps = gaps.iter().map(|gap| project.sentence(gap));
    Proof {
        tree: work.target.tree.clone(),
        proven: conclusion.is_proof(),
        detail: conclusion.to_string(),
        tests: project.names(conclusion.tests()),
        new_tests: project.names(&new_tests),
        unrun_tests: project.names(&unrun_tests),
        unrun_source: Vec::from_iter(unseen.not_run.iter().map(|it| project.sentence(it))),
        flaky: project.names(&prover.flaky),
        is_base_unknown,
        mutation,
        unchecked: unseen.gap.into_iter().chain(gaps).collect(),
        unrun: unseen.files,
        ..Proof::default()
    }
}

/// The conclusion for tests that cannot load on the old code, by how many mutants they caught.
fn by_mutants(mutants: &Mutants) -> Conclusion {
    let (caught, tried) = (mutants.caught_by_relevant, mutants.tried_by_relevant);
    if caught == 0 || (caught as f64) < tried as f64 * SHARE_TO_CATCH {
        Conclusion::DoesNotLoad { caught, tried }
    } else if !mutants.unchecked_functions.is_empty() && !mutants.has_relevant_caught_an_emptying {
        // They only notice the faults that crash.
        Conclusion::PassesWhenEmptied
    } else {
        Conclusion::ByMutants {
            tests: mutants.catchers.iter().cloned().collect(),
            caught,
            tried,
        }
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
        let result = if let Some(conclusion) = self.by_a_move() {
            Ok(conclusion)
        } else if self.work.run.results.are_known() {
            self.by_tests_or_a_step().await
        } else {
            self.whole_runs().by_exit_status().await
        };
        let conclusion = result.unwrap_or_else(Conclusion::Obstructed);
        if self.shows_that_the_change_runs(&conclusion) {
            return (conclusion, Unseen::after_a_difference(self.work.diff));
        }
        let unseen = self.self_check().of_sources().await;
        if unseen.files.is_some() && !unseen.is_untried {
            return (Conclusion::ChangeNotRun, unseen);
        }
        (conclusion, unseen)
    }

    /// The conclusion if a rename or a move is all that the old code could fail by. A check that was
    /// red and is now green is still a proof, even if a new name is what mended it.
    fn by_a_move(&self) -> Option<Conclusion> {
        let diff = self.work.diff;
        if diff.is_only_a_move() && !self.has_mended_the_base() {
            return Some(Conclusion::OnlyAMove);
        }
        let was_green = self.base.is_some_and(|base| base.exit.passed());
        (was_green && diff.checks_only_follow()).then_some(Conclusion::TestsOnlyFollow)
    }

    fn self_check(&mut self) -> SelfCheck<'_> {
        SelfCheck {
            project: self.project,
            runner: self.runner,
            work: self.work,
            deadline: self.deadline,
        }
    }

    fn whole_runs(&mut self) -> WholeRuns<'_> {
        WholeRuns {
            project: self.project,
            runner: self.runner,
            work: self.work,
            inspected: self.inspected,
            base: self.base,
            deadline: self.deadline,
            has_seen_a_failure: &mut self.has_seen_a_failure,
        }
    }

    /// `conclusion`, or one like it that claims no more about the tests than is known.
    fn in_exact_words(&self, conclusion: Conclusion, new_tests: &[TestId]) -> Conclusion {
        let (diff, tried) = (self.work.diff, &self.relevant.tests);
        match conclusion {
            Conclusion::PassesOnOldCode if self.work.run.results.are_known() => {
                let (is_edited, new_tests) = (diff.is_edited(), BTreeSet::from_iter(new_tests));
                let is_touched = |id| is_edited(id) || new_tests.contains(id);
                let adds_lines =
                    candidates::test_files(diff).any(|it| !it.added_lines().is_empty());
                if adds_lines && tried.iter().any(is_touched) {
                    conclusion
                } else {
                    Conclusion::OldTestsPassOnOldCode
                }
            }
            Conclusion::NoNewTest if candidates::leaves_changed_tests(diff) => {
                Conclusion::ChangedTestsNotSeen
            }
            _ => conclusion,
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
        self.base
            .is_some_and(|base| whole_runs::is_red(base) && !base.is_flaky)
            && run.exit.passed()
            && !run.is_flaky
            && self.work.diff.only_adds_tests()
    }

    /// Looks for a proof where each test has a result. If the base failed in another step, such as
    /// a linter before the tests, that step can be the proof.
    async fn by_tests_or_a_step(&mut self) -> Result<Conclusion, Obstacle> {
        let Some(base) = whole_runs::mended_step(self.base, self.inspected) else {
            return self.by_tests().await;
        };
        // The step may be the build of tests that were written first. Any stub would mend that.
        let may_be_the_tests = candidates::misses_a_new_name(&base.output, self.work.diff);
        // A test that is about the change says more than a step does.
        if may_be_the_tests || candidates::changes_tests(self.work.diff) {
            let conclusion = self.by_tests().await?;
            let does_not_load = matches!(conclusion, Conclusion::DoesNotLoad { .. });
            if conclusion.is_proof() || (may_be_the_tests && does_not_load) {
                return Ok(conclusion);
            }
        }
        self.whole_runs().by_unchanged_checks(base).await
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
            &self.inspected.old_checks,
        );
        // These have failed once on the old code and passed twice on the new, so one run settles it.
        if let OldChecks::Mended(mended) = &self.inspected.old_checks {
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
        let is_inconclusive = matches!(
            conclusion,
            Conclusion::NoNewTest | Conclusion::PassesOnOldCode
        );
        if is_inconclusive && candidates::may_affect_others(self.work.diff, &likely) {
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
            old_checks: &self.inspected.old_checks,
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

    /// What is left of `conclusion`, or comes of it, once the `mutants` have been tried.
    async fn weigh(
        &mut self,
        conclusion: Conclusion,
        mutants: &Mutants,
    ) -> Result<Conclusion, Obstacle> {
        let functions = &mutants.unchecked_functions;
        match conclusion {
            Conclusion::DoesNotLoad { .. } => Ok(by_mutants(mutants)),
            _ if functions.is_empty() => Ok(conclusion),
            // A linter or a compiler has no reason to notice an empty function.
            Conclusion::ByVerify if self.is_red_step_no_test(mutants).await? => {
                Ok(Conclusion::ByStep)
            }
            Conclusion::ByTests(_) | Conclusion::ByVerify | Conclusion::ByNewTests => {
                self.unless_emptying_passes(conclusion, mutants).await
            }
            _ => Ok(conclusion),
        }
    }

    /// Whether the part of `verify` that went from red to green only reads the functions that no
    /// test checks.
    async fn is_red_step_no_test(&mut self, mutants: &Mutants) -> Result<bool, Obstacle> {
        let functions = mutants.unchecked_functions.iter();
        let paths: Vec<_> = functions.map(|it| it.path.as_str()).collect();
        Ok(self.whole_runs().fails_only_in_a_linter().await?
            || !self.self_check().executes_any(&paths).await?)
    }

    /// Takes those tests out of `proof` whose subject is a function that no test checks.
    async fn unless_emptying_passes(
        &mut self,
        proof: Conclusion,
        mutants: &Mutants,
    ) -> Result<Conclusion, Obstacle> {
        let (repo, functions) = (&self.project.repo, &mutants.unchecked_functions);
        let emptied = EmptiedOldCode::write(repo, &self.work.diff.with_old_code, functions)?;
        // A new function cannot be tried in the old code. It is taken for the subject unless the
        // tests are seen to check some other line.
        if emptied.count < functions.len() && mutants.record.caught == 0 {
            return Ok(Conclusion::PassesWhenEmptied);
        }
        if emptied.count == 0 {
            return Ok(proof);
        }
        let scope = match proof.tests() {
            [] => TestScope::AsWritten,
            tests if self.relevant.can_run_alone => TestScope::Only(tests),
            _ => TestScope::All,
        };
        let target = Target::base(repo).with_tree(&emptied.tree);
        let limit = self.work.run.limit_before(self.deadline);
        self.runner.meter.limits_memory = true;
        let result = self.runner.run(&target, scope, limit).await;
        self.runner.meter.limits_memory = false;
        let run = match result {
            // An empty function may make its caller loop for ever, which is no pass.
            Err(Obstacle::OutOfTime) if limit < self.deadline => return Ok(proof),
            Err(Obstacle::OutOfMemory) => return Ok(proof),
            result => result?,
        };
        Ok(match proof {
            Conclusion::ByTests(mut tests) => {
                tests.retain(|id| run.results.status(id) != Some(TestStatus::Passed));
                if tests.is_empty() {
                    Conclusion::PassesWhenEmptied
                } else {
                    Conclusion::ByTests(tests)
                }
            }
            _ if run.exit.passed() => Conclusion::PassesWhenEmptied,
            _ => proof,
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
                gaps.push("Whether the tests would catch a fault: `mutation-seconds` is 0.".into());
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
