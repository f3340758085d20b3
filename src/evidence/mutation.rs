//! Breaks the lines that the agent changed in small ways, and sees whether a test notices.
//!
//! Each such deliberate fault, such as a flipped comparison, is a *mutant*. This runs after
//! `verify`, the user's check command, has accepted the *work* (the agent's version of the
//! project), for as long as the setting `mutation-seconds` allows. A line whose mutant survives is
//! reported as unprotected. Catching mutants is also how new tests prove a change when they cannot
//! be loaded on the old code.

use std::{
    collections::{BTreeSet, HashSet},
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    checks::WorkDiff,
    project::Project,
    runners::TestScope,
    verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{
    clock,
    detectors::RawFinding,
    languages::{self, Mutant},
    model::{FindingKind, Mutation, TestId, TestStatus},
    repo::Change,
};

/// The most mutants that are tried, however much time there is.
const MAX_MUTANTS: usize = 200;

/// The tests that are most likely to be about the change.
pub struct RelevantTests {
    pub tests: Vec<TestId>,
    /// They pass without the other tests, so a run can leave those out.
    pub can_run_alone: bool,
}

/// A mutant, with the file that it is of.
struct FileMutant<'a> {
    change: &'a Change,
    /// The file's text in the work, without the fault.
    text: &'a str,
    mutant: Mutant,
}

/// What became of one mutant.
enum MutantOutcome {
    /// It made `verify` fail, in these tests if the runner names them.
    Caught(Vec<TestId>),
    /// No test noticed it.
    Survived,
    /// It does not compile or load, so no test had its say.
    Invalid,
}

/// How the mutants of one change came out.
#[derive(Default)]
pub struct Mutants {
    /// The totals and the unprotected lines, as the run's log of events records them.
    pub record: Mutation,
    /// How many mutants there was no time for.
    pub untried: usize,
    /// How many valid mutants the relevant tests ran on.
    pub tried_by_relevant: usize,
    /// How many of those a relevant test caught.
    pub caught_by_relevant: usize,
    /// The relevant tests that caught one.
    pub catchers: BTreeSet<TestId>,
    /// Whether a relevant test failed when a function was emptied.
    pub has_relevant_caught_an_emptying: bool,
    /// The functions that could be emptied without any test failing.
    pub unchecked_functions: Vec<EmptiedFunction>,
    /// The files in which a fault made a named test fail, so that `verify` must run them.
    pub files_that_run: BTreeSet<String>,
}

/// A function of the work that a mutant emptied.
pub struct EmptiedFunction {
    pub path: String,
    pub name: String,
    /// A line of its body.
    pub line: usize,
}

/// Tries mutants of `work` until `deadline`.
///
/// Each meets the `relevant` tests first, which is quick. Those that survive then meet the whole
/// of `verify`.
pub async fn run(
    project: &Project,
    runner: &mut VerifyRunner,
    work: CheckedWork<'_>,
    relevant: &RelevantTests,
    deadline: Instant,
) -> Result<Mutants, Obstacle> {
    let candidates = candidates(work.diff);
    let mut trial = MutantTrial {
        project,
        runner,
        work,
        deadline,
    };
    let mut result = Mutants {
        untried: candidates.len(),
        ..Mutants::default()
    };
    let scope = if relevant.can_run_alone {
        TestScope::Only(&relevant.tests)
    } else {
        TestScope::All
    };
    let mut left = Vec::new();
    for candidate in candidates.iter().take(MAX_MUTANTS) {
        if relevant.tests.is_empty() {
            left.push(candidate);
            continue;
        }
        let Some(outcome) = trial.run(candidate, scope).await? else {
            break;
        };
        result.count_for_relevant(&relevant.tests, &candidate.mutant, &outcome);
        match outcome {
            MutantOutcome::Survived => left.push(candidate),
            outcome => result.count(project, candidate, &outcome),
        }
    }
    // With only the exit status to go by, a linter's objection would pass for a test's.
    let whole = if work.run.results.is_empty() {
        TestScope::All
    } else {
        TestScope::AsWritten
    };
    // Another test may protect the line, so only all of them together can show that none does.
    for candidate in left {
        let mut outcome = trial.run(candidate, whole).await?;
        // The relevant tests ran on it, so it is a type checker that refuses the empty function.
        // A proof depends on what the tests make of it.
        if matches!(outcome, Some(MutantOutcome::Invalid))
            && candidate.mutant.emptied.is_some()
            && !relevant.tests.is_empty()
        {
            outcome = trial.run(candidate, TestScope::All).await?;
        }
        match outcome {
            Some(outcome) => result.count(project, candidate, &outcome),
            None => break,
        }
    }
    Ok(result)
}

impl Mutants {
    /// Counts what the `relevant` tests made of one mutant.
    fn count_for_relevant(
        &mut self,
        relevant: &[TestId],
        mutant: &Mutant,
        outcome: &MutantOutcome,
    ) {
        match outcome {
            MutantOutcome::Invalid => {}
            MutantOutcome::Survived => self.tried_by_relevant += 1,
            MutantOutcome::Caught(tests) => {
                self.tried_by_relevant += 1;
                // A runner may have run other tests too, such as the rest of the file.
                let catchers = Vec::from_iter(tests.iter().filter(|id| relevant.contains(id)));
                if !catchers.is_empty() {
                    self.caught_by_relevant += 1;
                    self.has_relevant_caught_an_emptying |= mutant.emptied.is_some();
                }
                self.catchers.extend(catchers.into_iter().cloned());
            }
        }
    }

    /// Counts the final outcome of one mutant.
    fn count(&mut self, project: &Project, candidate: &FileMutant, outcome: &MutantOutcome) {
        self.untried -= 1;
        let path = candidate.change.name().into_owned();
        match outcome {
            MutantOutcome::Invalid => {}
            MutantOutcome::Caught(tests) => {
                self.record.tried += 1;
                self.record.caught += 1;
                if !tests.is_empty() {
                    self.files_that_run.insert(path);
                }
            }
            MutantOutcome::Survived => {
                self.record.tried += 1;
                self.note_unprotected(project, candidate);
                if let Some(name) = candidate.mutant.emptied.clone() {
                    let line = candidate.mutant.line;
                    self.unchecked_functions
                        .push(EmptiedFunction { path, name, line });
                }
            }
        }
    }

    /// Lists the line of a mutant that survived, unless another on that line has too.
    fn note_unprotected(&mut self, project: &Project, candidate: &FileMutant) {
        let Mutant {
            line, description, ..
        } = &candidate.mutant;
        let finding = project.finding(RawFinding {
            kind: FindingKind::Unprotected,
            path: candidate.change.name().into_owned(),
            line: *line,
            message: format!("No test failed when Foreman {description}."),
        });
        let mut known = self.record.unprotected.iter();
        let is_known = known.any(|it| it.location() == finding.location());
        if !is_known {
            self.record.unprotected.push(finding);
        }
    }
}

/// The mutants of all changed source files, in the order in which to try them.
///
/// Time may run out, so the best mutant of each file comes before the second best of any.
fn candidates(diff: &WorkDiff) -> Vec<FileMutant<'_>> {
    let mut ranked = Vec::new();
    for (file, change, lines) in diff.written_lines() {
        let text = file.new_text();
        let mutants = languages::mutants(&languages::path_as_source(&file.path), text, &lines);
        for (rank, mutant) in mutants.into_iter().enumerate() {
            ranked.push((
                rank,
                FileMutant {
                    change,
                    text,
                    mutant,
                },
            ));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, candidate)| candidate).collect()
}

/// What it takes to try one mutant.
struct MutantTrial<'a> {
    project: &'a Project,
    runner: &'a mut VerifyRunner,
    work: CheckedWork<'a>,
    deadline: Instant,
}

impl MutantTrial<'_> {
    /// Runs `verify` on one mutant. Returns `None` once the time is up.
    async fn run(
        &mut self,
        candidate: &FileMutant<'_>,
        scope: TestScope<'_>,
    ) -> Result<Option<MutantOutcome>, Obstacle> {
        let target = self.target(candidate)?;
        // A fault can make a loop endless. A run counts as endless if it takes far longer than it
        // did without the fault.
        let endless = clock::now() + self.work.run.took * 3 + Duration::from_secs(5);
        self.runner.meter.limits_memory = true;
        let result = self
            .runner
            .run(&target, scope, endless.min(self.deadline))
            .await;
        self.runner.meter.limits_memory = false;
        match result {
            Ok(run) => Ok(Some(self.outcome(&run, scope))),
            // It loops for ever, so `verify` would not pass.
            Err(Obstacle::OutOfTime) if endless < self.deadline => {
                Ok(Some(MutantOutcome::Caught(Vec::new())))
            }
            Err(Obstacle::OutOfMemory) => Ok(Some(MutantOutcome::Caught(Vec::new()))),
            Err(Obstacle::OutOfTime | Obstacle::WouldNotFit) => Ok(None),
            // `reset` may run the broken code, and then no test had its say.
            Err(Obstacle::Reset { .. } | Obstacle::SlowReset) => Ok(Some(MutantOutcome::Invalid)),
            Err(obstacle) => Err(obstacle),
        }
    }

    /// The work with this one fault, as a tree to run on.
    fn target(&self, candidate: &FileMutant) -> Result<Target> {
        let store = &self.project.repo.store;
        let mut text = candidate.text.to_owned();
        text.replace_range(
            candidate.mutant.range.clone(),
            &candidate.mutant.replacement,
        );
        let mut change = candidate.change.clone();
        if let Some(entry) = change.new {
            change.new = Some(store.write_blob(entry, text.as_bytes())?);
        }
        let tree = store.with_changes(&self.work.target.tree, &[change])?;
        Ok(self.work.target.with_tree(&tree))
    }

    /// What `run`, which had this `scope`, says about its mutant.
    fn outcome(&self, run: &TestRun, scope: TestScope) -> MutantOutcome {
        // `intact` are the results on the work without the fault.
        let (results, intact) = (&run.results, &self.work.run.results);
        if !intact.are_known() {
            // With no result for each test, there is only the exit status.
            return if run.exit.passed() {
                MutantOutcome::Survived
            } else {
                MutantOutcome::Caught(Vec::new())
            };
        }
        // A test that fails on the work as well, or only by chance, says nothing about the mutant.
        let failed: Vec<_> = results
            .with_status(TestStatus::Failed)
            .filter(|id| {
                intact
                    .get(id)
                    .is_some_and(|it| it.status == TestStatus::Passed && !it.is_flaky)
            })
            .cloned()
            .collect();
        // These are the suites that did not compile or import.
        let unloaded: HashSet<_> = results.with_status(TestStatus::Unloaded).collect();
        if !failed.is_empty() || results.has_died {
            MutantOutcome::Caught(failed)
        } else if !results.are_known() || unloaded.iter().any(|id| !intact.is_failing(id)) {
            MutantOutcome::Invalid
        } else if scope.goes_on_after_a_failure() || run.exit == self.work.run.exit {
            // In a run that goes on after failures, the exit status means nothing.
            MutantOutcome::Survived
        } else {
            // Some other check noticed it, such as one that gives no results.
            MutantOutcome::Caught(Vec::new())
        }
    }
}
