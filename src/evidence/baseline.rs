//! Runs `verify` on the base, before any worker.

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

/// What `verify` did at the base.
pub async fn run(
    project: &Project,
    runner: &mut VerifyRunner,
    deadline: Instant,
) -> Result<TestRun, Obstacle> {
    let base = Target::base(&project.repo);
    let mut run = runner.run(&base, TestScope::AsWritten, deadline).await?;
    // A worker would install them in its checkout, where they do not count.
    if run.exit.is_missing_command() && install_what_is_missing(runner, deadline).await {
        run = runner.run(&base, TestScope::AsWritten, deadline).await?;
    }
    if run.exit.passed() || run.exit == Exit::Hung {
        return Ok(run);
    }
    if let Some(plain) = without_hooks(runner, &base, &mut run, deadline).await {
        return Ok(plain);
    }
    runner.complete_results(&base, &mut run, deadline).await;
    Ok(run)
}

async fn install_what_is_missing(runner: &mut VerifyRunner, deadline: Instant) -> bool {
    let installing = clock::timeout_at(deadline, runner.install_what_is_missing());
    let result = installing.await.unwrap_or(Err(Obstacle::OutOfTime));
    result
        .inspect_err(|obstacle| tracing::debug!("nothing was installed: {obstacle}"))
        .unwrap_or(false)
}

/// Collecting results must never change the verdict. If `failed` is the hooks' doing, this turns
/// them off, and returns a run that passed without them. If it was chance, it marks the flaky tests.
pub async fn without_hooks(
    runner: &mut VerifyRunner,
    target: &Target,
    failed: &mut TestRun,
    deadline: Instant,
) -> Option<TestRun> {
    if !runner.uses_hooks || failed.took * 2 > clock::until(deadline) {
        return None;
    }
    let plain = runner.run(target, TestScope::Plain, deadline).await.ok()?;
    if !plain.exit.passed() {
        return None;
    }
    // Each kind runs twice in a row, so that a test which fails every other time blames neither.
    let plain_again = runner.run(target, TestScope::Plain, deadline).await.ok()?;
    let mut is_the_hooks_doing = plain_again.exit.passed();
    for _ in 0..2 {
        let again = runner
            .run(target, TestScope::AsWritten, deadline)
            .await
            .ok()?;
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

/// The line of the timeline for `result`.
pub fn record(project: &Project, result: &Result<TestRun, Obstacle>) -> BaselineRun {
    match result {
        Ok(run) => {
            let missing = checks::named_in_output(&project.verify_command(), &run.output)
                .filter(|_| run.exit.is_missing_command());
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
