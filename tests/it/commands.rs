//! The smaller commands.

use crate::support::{assert_has, project::*};

#[test]
#[ignore = "slow"]
fn the_demo_needs_nothing_and_shows_each_ending() {
    let demo = Project::new()
        .foreman(&["demo", "--out", "../demo"])
        .exits(0);
    assert_has(
        &demo.stderr,
        &[
            "scripted",
            "announced a next step",
            "F1 hard-coded",
            "1 passed only on the old code",
            "FINISH: ",
            "ESCALATE (needs-human)",
            "blocked/run/report.html",
        ],
    );
}

#[test]
fn doctor_says_how_to_fix_each_thing() {
    let mut project = Project::new();
    assert_has(
        &project.with_settings(&["doctor"]).exits(0).stdout,
        &["✓ repository", "✓ worker", "cannot be steered", "✓ judge"],
    );
    project
        .set("worker-command", "no-agent")
        .set("verify", "no-runner")
        .set("judge", "anthropic")
        .sh("rm -rf .git");
    assert_has(
        &project.with_settings(&["doctor"]).exits(2).stdout,
        &[
            "git init",
            "correct `worker-command`",
            "correct `verify`",
            "set ANTHROPIC_API_KEY",
        ],
    );
}

#[test]
fn judge_scores_the_checkout_with_one_call() {
    let project = Project::new();
    project.commit(FIX);
    assert_has(
        &project
            .with_settings(&["judge", "--base", "HEAD~"])
            .exits(0)
            .stdout,
        &["ready_to_finish          0.95     threshold 0.75, met"],
    );
    assert_eq!(
        (
            project.note("judge").matches("<job>").count(),
            project.note("judge").contains("+42")
        ),
        (1, true)
    );
    project
        .with_settings(&["judge", "--base", "nowhere"])
        .refuses(&["not a commit"]);
}

#[test]
fn report_finds_the_latest_run_or_says_that_there_is_none() {
    let project = Project::new();
    project.foreman(&["report"]).refuses(&["no run yet"]);
    let run = project.run();
    assert_eq!(
        project.foreman(&["report", "--format", "json"]).result,
        run.result
    );
    assert_has(
        &project.foreman(&["report"]).stdout,
        &[" FINISH: ", "### Gates"],
    );
    project
        .foreman(&["report", "nothing"])
        .refuses(&["foreman runs"]);
}

#[test]
fn completions_know_the_settings() {
    assert_has(
        &Project::new()
            .foreman(&["completions", "bash"])
            .exits(0)
            .stdout,
        &["--max-resumes", "calibrate"],
    );
}
