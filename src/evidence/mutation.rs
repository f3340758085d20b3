//! Breaks the changed lines in small ways, and sees whether a test notices.

use std::{
    collections::{BTreeSet, HashSet},
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    checks::WorkDiff,
    project::Project,
    runners::TestScope,
    verify::{Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{
    clock,
    detectors::RawFinding,
    languages::{self, Mutant},
    model::{FindingKind, Mutation, TestId, TestStatus},
    repo::Change,
};

const MAX_MUTANTS: usize = 200;

/// A mutant, with the file that it is of.
struct FileMutant<'a> {
    change: &'a Change,
    text: &'a str,
    mutant: Mutant,
}

/// What became of one mutant.
enum MutantOutcome {
    /// By these tests, if the runner names them.
    Caught(Vec<TestId>),
    Survived,
    /// It does not compile or load, so no test had its say.
    Invalid,
}

/// How the mutants of one change came out.
#[derive(Default)]
pub struct Mutants {
    pub record: Mutation,
    /// How many there was no time for.
    pub untried: usize,
    /// Of the relevant tests alone: how many mutants they ran on, and how many they caught.
    pub tried_by_relevant: usize,
    pub caught_by_relevant: usize,
    /// The relevant tests that caught one.
    pub catchers: BTreeSet<TestId>,
}

/// Tries mutants of the work until `deadline`, first with the `relevant` tests and then with all.
pub async fn run(
    project: &Project,
    runner: &mut VerifyRunner,
    (work, diff): (&Target, &WorkDiff),
    (intact, relevant, can_run_alone): (&TestRun, &[TestId], bool),
    deadline: Instant,
) -> Result<Mutants, Obstacle> {
    let candidates = candidates(diff);
    let mut trial = MutantTrial {
        project,
        runner,
        work,
        intact,
        deadline,
    };
    let mut result = Mutants {
        untried: candidates.len(),
        ..Mutants::default()
    };
    let scope = if can_run_alone {
        TestScope::Only(relevant)
    } else {
        TestScope::All
    };
    let mut left = Vec::new();
    for candidate in candidates.iter().take(MAX_MUTANTS) {
        if relevant.is_empty() {
            left.push(candidate);
            continue;
        }
        let Some(outcome) = trial.run(candidate, scope).await? else {
            break;
        };
        result.tried_by_relevant += usize::from(!matches!(outcome, MutantOutcome::Invalid));
        if let MutantOutcome::Caught(tests) = &outcome {
            let catchers = Vec::from_iter(tests.iter().filter(|id| relevant.contains(id)));
            result.caught_by_relevant += usize::from(!catchers.is_empty());
            result.catchers.extend(catchers.into_iter().cloned());
        }
        match outcome {
            MutantOutcome::Survived => left.push(candidate),
            outcome => result.count(project, candidate, &outcome),
        }
    }
    // Another test may protect the line, so only all of them together can show that none does.
    for candidate in left {
        match trial.run(candidate, TestScope::AsWritten).await? {
            Some(outcome) => result.count(project, candidate, &outcome),
            None => break,
        }
    }
    Ok(result)
}

impl Mutants {
    fn count(&mut self, project: &Project, candidate: &FileMutant, outcome: &MutantOutcome) {
        self.untried -= 1;
        self.record.tried += usize::from(!matches!(outcome, MutantOutcome::Invalid));
        self.record.caught += usize::from(matches!(outcome, MutantOutcome::Caught(_)));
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
        if matches!(outcome, MutantOutcome::Survived) && !is_known {
            self.record.unprotected.push(finding);
        }
    }
}

/// The best mutant of each file comes before the second best of any.
fn candidates(diff: &WorkDiff) -> Vec<FileMutant<'_>> {
    let mut ranked = Vec::new();
    for (file, change) in diff.sources() {
        let text = file.new.as_deref().unwrap_or_default();
        let mutants = languages::mutants(&file.path, text, &file.added_lines());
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
    work: &'a Target,
    intact: &'a TestRun,
    deadline: Instant,
}

impl MutantTrial<'_> {
    /// `None` once the time is up.
    async fn run(
        &mut self,
        candidate: &FileMutant<'_>,
        scope: TestScope<'_>,
    ) -> Result<Option<MutantOutcome>, Obstacle> {
        if clock::now() >= self.deadline {
            return Ok(None);
        }
        let target = self.target(candidate)?;
        let endless = clock::now() + self.intact.took * 3 + Duration::from_secs(5);
        match self
            .runner
            .run(&target, scope, endless.min(self.deadline))
            .await
        {
            Ok(run) => Ok(Some(self.outcome(&run, scope))),
            // It loops for ever, and `verify` would not pass.
            Err(Obstacle::OutOfTime) if endless < self.deadline => {
                Ok(Some(MutantOutcome::Caught(Vec::new())))
            }
            Err(Obstacle::OutOfTime) => Ok(None),
            Err(obstacle) => Err(obstacle),
        }
    }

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
        Ok(self
            .work
            .with_tree(&store.with_changes(&self.work.tree, &[change])?))
    }

    fn outcome(&self, run: &TestRun, scope: TestScope) -> MutantOutcome {
        let (results, intact) = (&run.results, &self.intact.results);
        if !intact.are_known() {
            return if run.exit.passed() {
                MutantOutcome::Survived
            } else {
                MutantOutcome::Caught(Vec::new())
            };
        }
        let is_reliable = |id: &&TestId| {
            intact
                .get(id)
                .is_some_and(|it| it.status == TestStatus::Passed && !it.is_flaky)
        };
        let failed: Vec<_> = results
            .with_status(TestStatus::Failed)
            .filter(is_reliable)
            .cloned()
            .collect();
        let unloaded: HashSet<_> = results.with_status(TestStatus::Unloaded).collect();
        if !failed.is_empty() || results.has_died {
            MutantOutcome::Caught(failed)
        } else if !results.are_known() || unloaded.iter().any(|id| !intact.is_failing(id)) {
            MutantOutcome::Invalid
        } else if scope.goes_on_after_a_failure() || run.exit == self.intact.exit {
            MutantOutcome::Survived
        } else {
            // Some other check noticed it, such as one that gives no results.
            MutantOutcome::Caught(Vec::new())
        }
    }
}
