//! The run of `verify` on the work, which decides its gate.

use std::time::Instant;

use crate::{
    evidence::{
        baseline,
        checks::WorkDiff,
        project::Project,
        runners::TestScope,
        self_check,
        verify::{Obstacle, Target, TestRun, VerifyRunner},
    },
    model::{Exit, TestId, TestStatus},
};

/// `earlier` is a run on the same tree. `deadline` is for the extra runs: the first has all the
/// time that the run has.
pub(super) async fn run(
    project: &Project,
    runner: &mut VerifyRunner,
    target: &Target,
    earlier: Option<&TestRun>,
    deadline: Instant,
) -> Result<TestRun, Obstacle> {
    let mut run = runner.run_to_the_end(target, TestScope::AsWritten).await?;
    if let Some(earlier) = earlier {
        run.results.compare_with(&earlier.results);
        run.is_flaky = earlier.is_flaky || earlier.exit.passed() != run.exit.passed();
    }
    if run.exit.passed() || run.exit == Exit::Hung {
        return Ok(run);
    }
    // The worker has found nothing to mend, so the fault may be in the hooks.
    let was_sent_back = target.tree != project.repo.old_tree() && earlier.is_some();
    if was_sent_back
        && let Some(plain) = baseline::without_hooks(runner, target, &mut run, deadline).await
    {
        return Ok(plain);
    }
    if run.results.are_known() && run.results.failing().next().is_some() {
        if project.settings.allow_failing_baseline {
            let limit = run.limit_before(deadline);
            runner.complete_results(target, &mut run, limit).await;
        }
        mark_flaky_tests(runner, target, &mut run, deadline).await;
    }
    Ok(run)
}

/// The failing tests are run alone first, which is quick. But one that passes then may only suffer
/// from the others, so it is flaky only if it also passes among them.
async fn mark_flaky_tests(
    runner: &mut VerifyRunner,
    target: &Target,
    run: &mut TestRun,
    deadline: Instant,
) {
    let failing: Vec<TestId> = run.results.failing().cloned().collect();
    let limit = run.limit_before(deadline);
    let Ok(alone) = runner.run(target, TestScope::Only(&failing), limit).await else {
        return;
    };
    if !failing
        .iter()
        .any(|id| alone.results.status(id) == Some(TestStatus::Passed))
    {
        return;
    }
    // Twice, for a test that fails every other time.
    for _ in 0..2 {
        let limit = run.limit_before(deadline);
        if run.results.flaky().next().is_none()
            && let Ok(again) = runner.run(target, TestScope::AsWritten, limit).await
        {
            run.results.compare_with(&again.results);
        }
    }
}

/// Whether `run` failed in nothing but tests that failed at the `base` too.
pub(super) async fn has_only_old_failures(
    project: &Project,
    runner: &mut VerifyRunner,
    (target, diff): (&Target, &WorkDiff),
    (run, base): (&TestRun, &TestRun),
    deadline: Instant,
) -> bool {
    if !run.fails_only_as(base) {
        return false;
    }
    // If the checkout held the work then, a room that leads back to it has never tested the base.
    runner.was_made_at_the_base()
        || self_check::run(project, runner, (target, diff), run, deadline).await == Ok(true)
}
