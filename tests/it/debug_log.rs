//! `debug.log`, and the same lines on stderr.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::{
    judges::answering,
    support::{
        assert_has, assert_lacks, by_name,
        http::{Reply, serve},
        project::{FIX, Project, answers},
    },
};

#[test]
fn it_has_each_git_call_request_retry_spawn_kill_and_ignored_event_in_its_span() {
    let has_failed = AtomicBool::new(false);
    let judge = serve(move |request| {
        if has_failed.swap(true, Ordering::Relaxed) {
            answering(&request, &answers(json!({})))
        } else {
            Reply::text(503, "")
        }
    });
    let mut project = Project::new();
    project
        .in_real_time()
        .set("judge", "systemone")
        .set("judge-command", "")
        .set("judge-url", &judge.url);
    project.set("idle-seconds", "1").set("max-retries", "0");
    project.agent(&format!("{FIX}; printf 'half a line'; sleep 300"), "true");
    let run = project.run().escalates("retries-spent");
    assert_has(
        &run.file("debug.log"),
        &[
            "git rev-parse --path-format=absolute",
            "effect{name=\"check_job\"}: foreman::judge::http: POST /v1/systemone: 503",
            "retrying in 500ms",
            "run{id=",
            "effect{name=\"run_worker\"}:turn{number=1}: foreman::process::child: spawned /bin/sh -c",
            "killing with SIGTERM",
            "ignored the event Output phase=\"stopping\"",
            "effect{name=\"save\"}: foreman::repo::git: git diff-tree",
            "ended in ESCALATE (retries-spent)",
        ],
    );
    assert_lacks(&run.stderr, &["DEBUG"]);
}

#[test]
fn either_switch_shows_it_on_stderr_with_no_secret_and_no_workflow_command() {
    let key = "Zq7-planted-Xk29";
    for (switch, value) in by_name([
        ("FOREMAN_LOG", "debug"),
        ("FOREMAN_LOG", "trace"),
        ("RUNNER_DEBUG", "1"),
    ]) {
        let mut project = Project::new();
        project.env(switch, value).env("DEPLOY_KEY", key);
        // The secret stands where a line that was cut first would show half of it.
        let padding: String = (3700..4000).step_by(8).map(|_| format!("{key} ")).collect();
        project.worker(&format!(
            "{FIX} # {key} ##[error]boom\n::error::boom 2>/dev/null # {}{padding}",
            "x".repeat(3300)
        ));
        let run = project.run().finishes("proven");
        for log in [run.file("debug.log"), run.stderr] {
            assert_has(&log, &["DEBUG", "git status", "[REDACTED]"]);
            assert_lacks(&log, &["Zq7", "##[", "\n::error"]);
        }
    }
}
