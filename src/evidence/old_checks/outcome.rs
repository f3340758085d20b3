//! Runs as few of the old checks as will show whether they pass.

use std::{collections::HashSet, time::Instant};

use crate::{
    clock,
    evidence::{
        checks::WorkDiff,
        runners::TestScope,
        verify::{Obstacle, Target, TestRun, VerifyRunner},
    },
    model::{TestId, TestStatus},
    test_results::TestResults,
};

/// How the base's checks came out on the work's source.
#[derive(Clone, Debug)]
pub enum OldChecks {
    /// Also if the work has not changed them.
    Passed,
    Failed(TestResults),
    /// With the reason, which reads on from "because".
    NotRun(String),
    /// `verify` itself did not pass, so they would show nothing.
    NotReached,
}

/// `on_work` is the run with the work's own checks, which was good enough for its gate.
pub async fn run(
    runner: &mut VerifyRunner,
    (work, diff): (&Target, &WorkDiff),
    on_work: &TestRun,
    base: Option<&TestRun>,
    deadline: Instant,
) -> OldChecks {
    if diff.with_old_checks == work.tree {
        return OldChecks::Passed;
    }
    let target = work.with_tree(&diff.with_old_checks);
    let result = match base.filter(|_| diff.only_adds_tests()) {
        // They have all just run as they were, and passed.
        Some(base) if base.exit.passed() => Ok(OldChecks::Passed),
        Some(base) if base.results.are_known() && on_work.results.are_known() => {
            run_those_that_failed(runner, &target, on_work, base, deadline).await
        }
        _ => run_all(runner, &target, on_work, deadline).await,
    };
    match result {
        Ok(OldChecks::Failed(results)) if every_edited_test_passes(diff, &results) => {
            OldChecks::Passed
        }
        Ok(outcome) => outcome,
        Err(obstacle) => OldChecks::NotRun(obstacle.to_string()),
    }
}

/// Then what fails is a check of the old tests themselves, such as their coverage or their style.
fn every_edited_test_passes(diff: &WorkDiff, results: &TestResults) -> bool {
    let suites: HashSet<_> = results.iter().map(|(id, _)| id.suite.as_str()).collect();
    results.are_known()
        && results.failing().next().is_none()
        && diff
            .edited_checks()
            .all(|file| suites.contains(file.path.as_str()))
}

/// A new test can leave something behind that makes an old one pass.
async fn run_those_that_failed(
    runner: &mut VerifyRunner,
    target: &Target,
    on_work: &TestRun,
    base: &TestRun,
    deadline: Instant,
) -> Result<OldChecks, Obstacle> {
    let mended = base
        .results
        .failing()
        .filter(|id| !on_work.results.is_failing(id));
    let mended: Vec<TestId> = mended.cloned().collect();
    if mended.is_empty() || pass(runner, target, &mended, on_work.limit_before(deadline)).await? {
        return Ok(OldChecks::Passed);
    }
    // They may only need the other tests before them.
    run_all(runner, target, on_work, deadline).await
}

async fn run_all(
    runner: &mut VerifyRunner,
    target: &Target,
    on_work: &TestRun,
    deadline: Instant,
) -> Result<OldChecks, Obstacle> {
    if on_work.took > clock::until(deadline) {
        return Err(Obstacle::OutOfTime);
    }
    let limit = on_work.limit_before(deadline);
    let mut run = match runner.run(target, TestScope::AsWritten, limit).await {
        // They had three times as long as the new ones took.
        Err(Obstacle::OutOfTime) if limit < deadline => {
            return Ok(OldChecks::Failed(TestResults::default()));
        }
        result => result?,
    };
    if run.exit.passed() {
        return Ok(OldChecks::Passed);
    }
    runner
        .complete_results(target, &mut run, on_work.limit_before(deadline))
        .await;
    if run.fails_only_as(on_work) {
        return Ok(OldChecks::Passed);
    }
    // If it was chance, they pass as a whole the next time. A few alone are quicker to try.
    let failing: Vec<TestId> = run.results.failing().cloned().collect();
    if !failing.is_empty()
        && pass(runner, target, &failing, on_work.limit_before(deadline))
            .await
            .unwrap_or(false)
        && let Ok(again) = runner
            .run(target, TestScope::AsWritten, on_work.limit_before(deadline))
            .await
        && again.exit.passed()
    {
        return Ok(OldChecks::Passed);
    }
    Ok(OldChecks::Failed(run.results))
}

async fn pass(
    runner: &mut VerifyRunner,
    target: &Target,
    tests: &[TestId],
    limit: Instant,
) -> Result<bool, Obstacle> {
    let results = runner
        .run(target, TestScope::Only(tests), limit)
        .await?
        .results;
    let has_passed = |id: &TestId| match id.name.as_str() {
        "" => results.failing().next().is_none(),
        _ => results.status(id) == Some(TestStatus::Passed),
    };
    Ok(results.are_known() && tests.iter().all(has_passed))
}
