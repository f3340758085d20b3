//! Signals, at each stage of a run.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    process::Child,
};

use serde_json::json;

use crate::{
    follow_ups::push_of_a_person,
    support::{action::*, assert_has, assert_lacks, each, is_alive, project::*, sh, wait_until},
};

/// Leaves two processes that ignore signals, one of them in a session of its own.
const STUBBORN: &str = "trap '' INT TERM; setsid sleep 300 & echo $! $$ >$NOTES/pids.new; mv $NOTES/pids.new $NOTES/pids; while :; do sleep 1; done";

fn is_pushing(action: &Action) -> bool {
    let requests = &action.github.state().requests;
    requests
        .iter()
        .any(|it| it.path.ends_with("git-receive-pack"))
}

/// Starts the post step, and returns once it says that it waits for the main step.
fn waiting_post_step(action: &Action, step: &Step) -> Child {
    let mut post = action.command(step).arg("--post").spawn().unwrap();
    let mut line = String::new();
    let mut log = BufReader::new(post.stdout.as_mut().unwrap());
    log.read_line(&mut line).unwrap();
    assert_has(&line, &["Foreman is still saving"]);
    post
}

#[test]
#[ignore = "slow"]
fn the_post_step_waits_while_a_cancel_pushes_the_small_files_and_then_the_rest() {
    let mut action = Action::new(Project::new());
    action.github.state().hold_push = Some(action.project.path("release"));
    action
        .project
        .env("FOREMAN_HAS_POST_STEP", "true")
        .worker(&format!(
            "{FIX}; head -c 9M /dev/zero >model.bin; touch $NOTES/at; sleep 300"
        ));
    let mut step = action.prepare("workflow_dispatch", &json!({}));
    let main = action.command(&step).spawn().unwrap();
    wait_until("it is written", || action.project.notes.join("at").exists());
    action.project.sh(&format!("kill -INT {}", main.id()));
    wait_until("the push begins", || is_pushing(&action));

    // The runner sends its second signal, and gives up on the step after ten seconds.
    let give_up = format!("kill -TERM {}; echo 10 >>../notes/clock", main.id());
    action.project.sh(&give_up);
    step.carry_state();
    let post = waiting_post_step(&action, &step);
    action.project.sh("touch ../release");
    Run::from(post.wait_with_output().unwrap()).exits(0);

    assert_eq!(action.github.conclusions(), ["cancelled"; 2]);
    let step = step.ended(main.wait_with_output().unwrap().into());
    let step = step.ends("CANCELLED", 130);
    let log = format!("log --format= --name-only main..{}", step.output("branch"));
    assert_eq!(action.github.git(&log), "model.bin\nanswer.txt");
    assert_has(&step.run_file("work.patch"), &["model.bin"]);
    let reports = step.summary() + &json!(action.github.state().checks).to_string();
    assert_lacks(&reports, &["too large", "time ran out", "was stopped"]);
}

#[test]
#[ignore = "slow"]
fn the_second_pass_of_a_cancel_keeps_what_a_person_pushed_during_the_run() {
    let mut action = Action::new(Project::new());
    action.project.set("max-resumes", "0").worker("touch half");
    let branch = action.dispatch().ends("ESCALATE", 3).output("branch");
    let push = push_of_a_person(&action, &branch);
    let remote = action.github.remote.display();
    action.project.sh(&format!("chmod -R a+rwX {remote}"));
    action.github.state().requests.clear();
    action.github.state().hold_push = Some(action.project.path("release"));
    action
        .project
        .env("FOREMAN_HAS_POST_STEP", "true")
        .worker(&format!("{FIX}; head -c 9M /dev/zero >model.bin; {push}"));
    let event = action.comment_event(1, "writer", "/foreman Go on.");
    let step = action.prepare("issue_comment", &event);
    let main = action.command(&step).spawn().unwrap();
    wait_until("the push begins", || is_pushing(&action));
    action.github.state().requests.clear();
    action.project.sh(&format!("kill -INT {}", main.id()));
    wait_until("the small files are pushed", || is_pushing(&action));
    action.project.sh("touch ../release");

    let step = step.ended(main.wait_with_output().unwrap().into());
    let branch = step.ends("CANCELLED", 130).output("branch");
    assert_eq!(
        action
            .github
            .git(&format!("diff --name-only main {branch}")),
        "answer.txt\nhalf\nmine.txt\nmodel.bin"
    );
}

#[test]
fn a_signal_at_any_stage_saves_the_work_cancels_the_check_and_leaves_no_process() {
    // Both signals have one handler, so each stage needs only one of them.
    let cases = [
        ("worker", "INT"),
        ("judge", "TERM"),
        ("verify", "INT"),
        ("push", "TERM"),
    ];
    each(&cases, |(stage, signal)| {
        let mut action = Action::new(Project::new());
        let (judge, release) = (
            action.project.settings["judge-command"].clone(),
            action.project.path("release"),
        );
        match *stage {
            "worker" => _ = action.project.worker(&format!("{FIX}; {STUBBORN}")),
            "judge" => {
                _ = action.project.set(
                    "judge-command",
                    &format!("if grep -q 42 answer.txt; then {STUBBORN}; fi\n{judge}"),
                );
            }
            "verify" => {
                _ = action.project.set(
                    "verify",
                    &format!("sh test.sh; echo litter >litter.txt; {STUBBORN}"),
                );
            }
            _ => action.github.state().hold_push = Some(release.clone()),
        }
        let step = action.prepare("workflow_dispatch", &json!({}));
        let child = action.command(&step).spawn().unwrap();
        wait_until(stage, || {
            !action.project.note("pids").is_empty() || is_pushing(&action)
        });
        action
            .project
            .sh(&format!("kill -{signal} {}; touch ../release", child.id()));
        let step = step
            .ended(child.wait_with_output().unwrap().into())
            .ends("CANCELLED", 130);
        assert_eq!(
            action
                .github
                .git(&format!("diff --name-only main {}", step.output("branch"))),
            "answer.txt"
        );
        assert_eq!(
            (
                action.github.conclusions(),
                action.github.state().issues.len()
            ),
            (vec!["cancelled".into(); 2], 0)
        );
        assert!(!action.project.note("pids").split_whitespace().any(is_alive));
    });
}

/// Whether a process has `text` on its command line.
#[cfg(target_os = "linux")]
fn is_any_process_running_with(text: &str) -> bool {
    std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .any(|process| {
            let command_line = std::fs::read(process.path().join("cmdline")).unwrap_or_default();
            String::from_utf8_lossy(&command_line).contains(text)
        })
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_ends_git_work_that_github_never_answers() {
    // The event, the request that hangs, and how many checks are open by then.
    let cases = [
        ("pull_request", "git-upload-pack", 0),
        ("workflow_dispatch", "git-upload-pack", 0),
        ("workflow_dispatch", "git-receive-pack", 1),
    ];
    each(&cases, |(event_name, hanging, checks)| {
        let mut action = Action::new(Project::new());
        let event = action.open_pull("echo feature >feature.txt");
        if *event_name != "pull_request" {
            action.checkout = "git clone -q --depth 1 $REMOTE .".into();
        }
        action.github.state().never_answer = Some(hanging);
        // git would otherwise give up by itself in the end.
        action.project.env("GIT_HTTP_LOW_SPEED_LIMIT", "0");
        let step = action.prepare(event_name, &event);
        let child = action.command(&step).spawn().unwrap();
        wait_until("git asks", || {
            let requests = &action.github.state().requests;
            requests
                .iter()
                .any(|request| request.query.contains(hanging))
        });
        let remote = format!("{}/octo/demo.git", action.github.url);
        assert!(is_any_process_running_with(&remote));

        let pid = child.id().to_string();
        action.project.sh(&format!("kill -INT {pid}"));
        wait_until("Foreman ends", || !is_alive(&pid));
        let step = step
            .ended(child.wait_with_output().unwrap().into())
            .ends("CANCELLED", 130);
        assert!(!is_any_process_running_with(&remote));
        assert_eq!(action.github.conclusions(), vec!["cancelled"; *checks]);
        assert_eq!(action.project.note("worker-1"), "");
        assert_lacks(&step.log, &["could not be reached", "cannot be pushed"]);
    });
}

#[test]
fn a_child_that_holds_the_pipe_neither_blocks_the_run_nor_changes_the_tree_afterwards() {
    let mut project = Project::new();
    let late = "setsid sh -c 'until [ -e $NOTES/gates ]; do sleep 0.01; done; echo 0 >answer.txt' & echo $! >$NOTES/pid";
    project
        .worker(&format!("{FIX}; {late}"))
        .set("verify", "sh test.sh; touch $NOTES/gates; sleep 0.2")
        .run()
        .finishes("proven");
    assert_eq!(
        (
            project.sh("cat answer.txt").as_str(),
            is_alive(project.note("pid").trim())
        ),
        ("42", false)
    );
}

#[test]
fn after_sigkill_the_post_step_completes_the_check_and_restores_the_checkout() {
    let mut action = Action::new(Project::new());
    action
        .project
        .worker("git config core.fsmonitor planted; echo $$ >$NOTES/pid; exec sleep 300");
    let mut step = action.prepare("workflow_dispatch", &json!({}));
    let state = format!(
        "cat .git/config; ls -ldn . answer.txt {} | awk '{{print $1, $3, $4}}'",
        step.temp.display()
    );
    let before = sh(&step.workspace, &state);
    let mut child = action.command(&step).spawn().unwrap();
    wait_until("the worker starts", || {
        !action.project.note("pid").is_empty()
    });
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until("the worker ends", || {
        !is_alive(action.project.note("pid").trim())
    });
    step.carry_state();
    // The lock stands for a main step that never ends, which is not waited for without end.
    let lock = File::create(step.temp.join("foreman-step.lock")).unwrap();
    lock.lock().unwrap();
    let waiting = waiting_post_step(&action, &step);
    action.project.sh("echo 200 >>../notes/clock");
    Run::from(waiting.wait_with_output().unwrap()).exits(0);
    let checks = json!(action.github.state().checks).to_string();
    assert_has(&checks, &["had not reported yet"]);
    drop(lock);

    Run::from(action.command(&step).arg("--post").output().unwrap()).exits(0);
    assert_eq!(
        (action.github.conclusions(), sh(&step.workspace, &state)),
        (vec!["cancelled".into()], before)
    );
}

#[test]
fn after_sigkill_the_report_opens_with_a_torn_last_line() {
    let mut project = Project::new();
    let mut child = project
        .worker("echo $$ >$NOTES/pid; exec sleep 300")
        .start();
    wait_until("the worker starts", || !project.note("pid").is_empty());
    child.kill().unwrap();
    child.wait().unwrap();
    project.sh("printf '{\"at_ms\":9,\"event\":\"out' >>$(ls .git/foreman/runs/*/timeline.jsonl)");
    let report = project.foreman(&["report", "--format", "html"]).exits(0);
    assert_has(&report.stdout, &["UNFINISHED", "START_WORKER", "cut short"]);
}
