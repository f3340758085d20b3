//! Runs the *baseline*: `verify`, the user's check command, on the base, the code that the agent
//! starts from.
//!
//! It runs before the agent does, and again if the work merges newer commits. It shows which tests
//! fail already, and which are flaky. It is also the first run in the *room*, Foreman's clean copy of
//! the project, and under its *hooks*, which record each test's result from inside the test runner.
//! So a failure may be Foreman's doing, and this file finds that out before the base gets the blame.

use std::time::Instant;

use super::{
    checks,
    missing_files::MissingFiles,
    project::Project,
    runners::TestScope,
    verify::{Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{
    clock,
    model::{BaselineRun, Exit},
};

/// How many more times `verify` has to fail in the room, after it has passed in the checkout, before
/// that counts as more than chance.
const TRIES_BEFORE_GIVING_UP: usize = 2;

/// Runs `verify` on the base before any agent, and fits the room to the project. If `verify` fails,
/// further runs look for the cause until `deadline`.
pub async fn run_first(
    project: &Project,
    runner: &mut VerifyRunner,
    deadline: Instant,
) -> Result<TestRun, Obstacle> {
    let base = Target::base(&project.repo);
    let allowed = clock::until(deadline);
    try_the_install(project, runner, deadline).await?;
    let mut run = runner.run(&base, TestScope::AsWritten, deadline).await?;
    // The dependencies may never have been installed. The agent would install them in its checkout,
    // which does nothing for the copy in which `verify` runs.
    if run.exit.is_missing_command() && install_what_is_missing(runner, deadline).await? {
        try_the_install(project, runner, deadline).await?;
        run = runner.run(&base, TestScope::AsWritten, deadline).await?;
    }
    let mut untried = None;
    if !run.exit.passed() {
        let missing = MissingFiles::after(runner, &run);
        // This is the most common cause, and mending it takes no run in the checkout.
        if missing.are_any_named() {
            run = missing.supply(project, runner, run, deadline).await?;
        } else {
            untried = Some(missing);
        }
    }
    // A slow suite's first run is worth all of the time, but more would cost the work too much.
    runner.is_base_too_slow_to_retry = !run.exit.passed() && run.took * 4 >= allowed;
    if !run.exit.passed() && !runner.is_base_too_slow_to_retry {
        run = find_the_cause(project, runner, run, untried, deadline).await?;
    }
    // The agent is about to change the originals of the files that this run has changed.
    runner.set_up.tidy().await?;
    Ok(run)
}

/// Runs `verify` on the base once the work has merged newer commits of it.
pub async fn run_again(
    project: &Project,
    runner: &mut VerifyRunner,
    deadline: Instant,
) -> Result<TestRun, Obstacle> {
    let base = Target::base(&project.repo);
    let mut run = runner.run(&base, TestScope::AsWritten, deadline).await?;
    runner.complete_results(&base, &mut run, deadline).await;
    Ok(run)
}

/// Returns the run that stands for the base, after `failed` has failed on it. `missing` are the
/// withheld files, unless they have been tried.
async fn find_the_cause(
    project: &Project,
    runner: &mut VerifyRunner,
    mut failed: TestRun,
    missing: Option<MissingFiles>,
    deadline: Instant,
) -> Result<TestRun, Obstacle> {
    let base = Target::base(&project.repo);
    let in_the_checkout = runner.run_in_the_checkout(&failed, deadline).await?;
    let passes_for_the_user = in_the_checkout.as_ref().is_some_and(|it| it.exit.passed());
    // Chance is ruled out first, or the next thing to be tried would get the credit for it.
    if passes_for_the_user
        && let Some(passed) = pass_by_chance(runner, &base, &failed, deadline).await
    {
        return Ok(passed);
    }
    // On a restricted network, `verify` may have missed a host in a way that could not be seen.
    if passes_for_the_user
        && let Some(better) = runner.try_with_the_proxy(&base, &failed, deadline).await
    {
        failed = better;
        if failed.exit.passed() {
            return Ok(failed);
        }
    }
    if let Some(missing) = missing
        && (passes_for_the_user || missing.may_explain(&failed))
    {
        failed = missing.supply(project, runner, failed, deadline).await?;
    }
    if failed.exit.passed() {
        return Ok(failed);
    }
    if passes_for_the_user && let Some(passed) = without_rebuilds(runner, &base, deadline).await {
        return Ok(passed);
    }
    // The run in the checkout had no hooks, so if it failed they are not the cause.
    if (passes_for_the_user || in_the_checkout.is_none())
        && failed.exit != Exit::Hung
        && let Some(plain) = without_hooks(runner, &base, &mut failed, deadline).await
    {
        return Ok(plain);
    }
    if passes_for_the_user && !failed.is_flaky {
        for _ in 0..TRIES_BEFORE_GIVING_UP {
            if let Some(passed) = pass_by_chance(runner, &base, &failed, deadline).await {
                return Ok(passed);
            }
        }
        // The user has said that a run may finish with such tests still failing.
        let has_failing_tests = failed.results.failing().next().is_some();
        if !(project.settings.allow_failing_baseline && has_failing_tests) {
            return Err(Obstacle::OnlyInForeman {
                exit: failed.exit,
                output: failed.output,
                is_in_a_sandbox: project.exec.account.is_some(),
            });
        }
        runner.fails_only_in_foreman = true;
    }
    // A failure that is hidden behind the first would later look like the agent's doing.
    runner.complete_results(&base, &mut failed, deadline).await;
    Ok(failed)
}

/// Runs `verify` on `base` again, after it has `failed` there. Returns that run if it passes, with
/// the tests marked that are thus flaky.
async fn pass_by_chance(
    runner: &mut VerifyRunner,
    base: &Target,
    failed: &TestRun,
    deadline: Instant,
) -> Option<TestRun> {
    // Running a hung command again would only use up the time.
    if failed.exit == Exit::Hung {
        return None;
    }
    runner.set_up.discard_builds();
    let mut again = runner.try_run(base, TestScope::AsWritten, deadline).await?;
    again.results.compare_with(&failed.results);
    again.is_flaky = true;
    again.exit.passed().then_some(again)
}

/// Finds out whether `verify` fails because of a command that Foreman runs before it to build the
/// project. If so, this turns those off, and returns the run that passed without them.
async fn without_rebuilds(
    runner: &mut VerifyRunner,
    base: &Target,
    deadline: Instant,
) -> Option<TestRun> {
    if runner.outputs.used.is_empty() {
        return None;
    }
    runner.outputs.are_rebuilds_off = true;
    let run = runner.try_run(base, TestScope::AsWritten, deadline).await;
    let passed = run.filter(|run| run.exit.passed());
    runner.outputs.are_rebuilds_off = passed.is_some();
    passed
}

/// Finds out whether the setting `install` builds output that the room lacks.
async fn try_the_install(
    project: &Project,
    runner: &mut VerifyRunner,
    deadline: Instant,
) -> Result<(), Obstacle> {
    let trying = runner.outputs.try_the_install(project, &mut runner.set_up);
    let result = clock::timeout_at(deadline, trying).await;
    result.unwrap_or(Err(Obstacle::OutOfTime))
}

/// Whether anything was installed.
async fn install_what_is_missing(
    runner: &mut VerifyRunner,
    deadline: Instant,
) -> Result<bool, Obstacle> {
    let installing = clock::timeout_at(deadline, runner.set_up.install_what_is_missing());
    installing.await.unwrap_or(Err(Obstacle::OutOfTime))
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
                missing_program: missing.map(|program| project.sentence(&program)),
                ..BaselineRun::default()
            }
        }
        Err(obstacle) => BaselineRun {
            not_run: Some(obstacle.to_record_for_the_base(project)),
            ..BaselineRun::default()
        },
    }
}
