//! A resume, an approval and a follow-up run the probes of earlier runs again.

use std::fs;

use serde_json::{Value, json};

use crate::support::{action::Action, assert_has, each, project::*, wait_until};

const PROBE: &str = "got=$(sh double.sh 4); echo doubled to $got; test $got = 8";
const BREAK: &str = "echo 'echo $(($1 + 2))' >double.sh";
const MEND: &str = "echo 'echo $(($1 + $1))' >double.sh";

/// No test runs its `double.sh`.
fn doubling() -> Project {
    let project = Project::new();
    project.commit("echo 'echo $(($1 * 2))' >double.sh");
    project
}

fn says(verdict: &Value) -> String {
    format!("echo '{verdict}'")
}

/// Its run escalates, since it adds a protected file. The verifier has shown that it still doubles.
fn awaiting_approval() -> Project {
    let mut project = doubling();
    let doubles = json!({"requirement": "It still doubles.", "met": true, "probe": PROBE});
    project.agent(
        &format!("{FIX}; {MEND}; echo a >AGENTS.md; echo Done."),
        &says(&json!({"pass": true, "requirements": [doubles]})),
    );
    project
}

/// From now on the worker breaks the probe in its first turn, and no verdict has a probe.
fn break_it_once(project: &mut Project) {
    let worker = format!(
        "rm -f AGENTS.md; if [ $FOREMAN_TURN = 1 ]; then {BREAK}; else {MEND}; fi; echo Done."
    );
    project.agent(&worker, PASS);
}

fn assert_was_told_of_the_probe(project: &Project) {
    assert_has(
        &project.note("worker-2"),
        &["It still doubles.", "doubled to 6"],
    );
}

fn kept(run: &Run) -> Vec<String> {
    let probes = run.timeline().start.continues.unwrap().probes;
    probes.iter().map(|it| it.script.to_string()).collect()
}

#[test]
fn a_failing_probe_outlasts_a_kill_and_then_a_cancel() {
    let mut project = doubling();
    let fault = json!({"path": "double.sh", "line": 1, "message": "It adds.", "probe": PROBE});
    let worker = format!(
        "case $(cat $NOTES/stage)$FOREMAN_TURN in
            KILL1) {FIX}; {BREAK};;
            KILL2|TERM1) touch $NOTES/at-$(cat $NOTES/stage); sleep 300;;
            last2) {MEND};;
        esac; echo Done."
    );
    let rejects = says(&json!({"pass": false, "findings": [fault]}));
    project.agent(
        &worker,
        &format!("grep -q last $NOTES/stage && {PASS} || {rejects}"),
    );
    for signal in ["KILL", "TERM"] {
        fs::write(project.notes.join("stage"), signal).unwrap();
        let mut foreman = match signal {
            "KILL" => project.start(),
            _ => project.command(&["resume"]).spawn().unwrap(),
        };
        let mark = project.notes.join(format!("at-{signal}"));
        wait_until("the worker waits", || mark.exists());
        project.sh(&format!("kill -{signal} {}", foreman.id()));
        foreman.wait().unwrap();
    }
    fs::write(project.notes.join("stage"), "last").unwrap();
    let run = project.resume(&[]).exits(0);
    assert_eq!(kept(&run), [PROBE]);
    assert_eq!(run.actions(), "START RESUME START_VERIFIER FINISH");
    assert_has(&project.note("worker-2"), &["doubled to 6"]);
}

#[test]
fn a_resume_may_not_break_what_was_shown() {
    let mut project = awaiting_approval();
    project.run().escalates("needs-approval");
    break_it_once(&mut project);
    let run = project.with_settings(&["resume", "--json", "--answer", "Drop the rules."]);
    assert_eq!(run.exits(0).actions(), "START RESUME START_VERIFIER FINISH");
    assert_was_told_of_the_probe(&project);
}

#[test]
#[ignore = "slow"]
fn running_again_keeps_probes_only_for_the_same_job_and_from_outside_the_working_tree() {
    let cases = [
        ("../out", "Make the answer 42.", 1),
        ("out", "Make the answer 42.", 0),
        ("../out", "Make it add.", 0),
    ];
    each(&cases, |(out, job, expected)| {
        let mut project = awaiting_approval();
        project.with_settings(&["run", "--out", out]).exits(3);
        let run = project.agent("echo Done.", PASS).set("job", job).run();
        assert_eq!(kept(&run).len(), *expected, "{out}: {job}");
    });
}

#[test]
#[ignore = "slow"]
fn an_answer_on_github_may_not_break_what_was_shown() {
    let mut action = Action::new(awaiting_approval());
    action.dispatch().ends("ESCALATE", 3);
    break_it_once(&mut action.project);
    action
        .comment(1, "writer", "/foreman Drop the rules.")
        .ends("FINISH", 0);
    assert_was_told_of_the_probe(&action.project);
}

#[test]
#[ignore = "slow"]
fn a_follow_up_may_not_break_what_was_shown_before_an_approval() {
    let mut action = Action::new(awaiting_approval());
    action.dispatch().ends("ESCALATE", 3);
    break_it_once(&mut action.project);
    action
        .comment(1, "writer", "/foreman approve")
        .ends("FINISH", 0);
    action
        .comment(2, "writer", "/foreman Tidy it.")
        .ends("FINISH", 0);
    assert_was_told_of_the_probe(&action.project);
}
