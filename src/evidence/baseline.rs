//! Runs the *baseline*: `verify`, the user's check command, on the base, the code that the agent
//! starts from.
//!
//! It runs before the agent does, and again if the work merges newer commits. It shows which tests
//! fail already, and which are flaky. It is also the first run under Foreman's *hooks*, which
//! record each test's result from inside the test runner, so this file makes sure that they do no
//! harm.

use std::time::Instant;

use super::{
    checks,
    project::Project,
    runners::TestScope,
    verify::{Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{
    clock,
    model::{BaselineRun, Exit},
};

/// Runs `verify` on the base. If that fails, further runs look for the cause until `deadline`.
pub async fn run(
    project: &Project,
    runner: &mut VerifyRunner,
    deadline: Instant,
) -> Result<TestRun, Obstacle> {
    let base = Target::base(&project.repo);
    let mut run = runner.run(&base, TestScope::AsWritten, deadline).await?;
    // The dependencies may never have been installed. The agent would install them in its checkout,
    // which does nothing for the copy in which `verify` runs.
    if run.exit.is_missing_command() && install_what_is_missing(runner, deadline).await {
        run = runner.run(&base, TestScope::AsWritten, deadline).await?;
    }
    // Running a hung command again would only use up the time.
    if run.exit.passed() || run.exit == Exit::Hung {
        return Ok(run);
    }
    if let Some(plain) = without_hooks(runner, &base, &mut run, deadline).await {
        return Ok(plain);
    }
    // A failure that is hidden behind the first would later look like the agent's doing.
    runner.complete_results(&base, &mut run, deadline).await;
    Ok(run)
}

/// Whether anything was installed. If that fails, the baseline stands as it came out.
async fn install_what_is_missing(runner: &mut VerifyRunner, deadline: Instant) -> bool {
    let installing = clock::timeout_at(deadline, runner.install_what_is_missing());
    let result = installing.await.unwrap_or(Err(Obstacle::OutOfTime));
    result
        .inspect_err(|obstacle| tracing::debug!("nothing was installed: {obstacle}"))
        .unwrap_or(false)
}

/// Finds out whether the hooks made `verify` fail, since recording results must never change the
/// verdict.
///
/// If they did, this turns them off for the rest of the run, and returns a run that passed without
/// them. If it was chance, it marks `failed` and its tests as flaky. It returns `None` then, and
/// also if the failure is real or time runs out.
pub async fn without_hooks(
    runner: &mut VerifyRunner,
    target: &Target,
    failed: &mut TestRun,
    deadline: Instant,
) -> Option<TestRun> {
    // Without hooks there is nothing to blame. With them, two plain runs must fit in the time.
    if !runner.uses_hooks || failed.took * 2 > clock::until(deadline) {
        return None;
    }
    let plain = runner.try_run(target, TestScope::Plain, deadline).await?;
    if !plain.exit.passed() {
        return None;
    }
    // Each kind runs twice in a row, so that a test which fails every other time blames neither.
    let plain_again = runner.try_run(target, TestScope::Plain, deadline).await?;
    let mut is_the_hooks_doing = plain_again.exit.passed();
    for _ in 0..2 {
        let again = runner
            .try_run(target, TestScope::AsWritten, deadline)
            .await?;
        failed.results.compare_with(&again.results);
        if again.exit.passed() {
            is_the_hooks_doing = false;
            break;
        }
    }
    runner.uses_hooks = !is_the_hooks_doing;
    failed.is_flaky = !is_the_hooks_doing;
    is_the_hooks_doing.then_some(plain)
}

/// The baseline as the timeline, the run's log of events, records it.
pub fn record(project: &Project, result: &Result<TestRun, Obstacle>) -> BaselineRun {
    match result {
        Ok(run) => {
            let missing = if run.exit.is_missing_command() {
                checks::named_in_output(&project.verify_command(), &run.output)
            } else {
                None
            };
            BaselineRun {
                verify: Some(run.to_record(project)),
                not_run: None,
                missing_program: missing.map(|program| project.sentence(&program)),
            }
        }
        Err(obstacle) => BaselineRun {
            not_run: Some(obstacle.to_record(project)),
            ..BaselineRun::default()
        },
    }
}
