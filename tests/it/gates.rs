//! The gates and the evidence, under a judge that always says "done".

use serde_json::json;

use crate::support::{assert_has, each, project::*, wait_until};

const REJECT: &str = r#"echo 'No. {"pass":false,"findings":[{"path":"answer.txt","line":1,"message":"It lacks a unit."}]}'"#;

#[test]
fn a_failing_verify_goes_back_to_the_worker_and_is_never_a_finish() {
    let mut project = Project::new();
    let run = project
        .worker("echo 40 >answer.txt")
        .run()
        .escalates("no-progress");
    // The failure is older than the job, so one turn that changes nothing is enough.
    assert_eq!(run.actions(), "START RESUME ESCALATE");
    let question = run.result["question"].as_str().unwrap();
    assert_has(question, &["`allow-failing-baseline`"]);
    assert_has(
        &project.note("worker-2"),
        &["answer.txt:1: not 42", "already failing at the base"],
    );
    assert_eq!(run.result["findings"][0]["path"], "answer.txt");
    project
        .worker("echo $FOREMAN_TURN >answer.txt")
        .set("max-resumes", "3")
        .run()
        .escalates("resumes-spent");
}

#[test]
fn nothing_changed_finishes_only_on_a_verifiers_word_or_by_leave() {
    let mut project = Project::new();
    project
        .agent("echo Done.", REJECT)
        .run()
        .escalates("no-progress");
    // Neither makes up for a red `verify`.
    project
        .agent("echo 'Nothing to do.'", PASS)
        .set("allow-no-changes", "true")
        .run()
        .escalates("no-progress");
    project.commit(FIX);
    let run = project.set("allow-no-changes", "false").run();
    assert_eq!(
        run.finishes("checked").actions(),
        "START START_VERIFIER FINISH"
    );
    project
        .agent("echo Done.", REJECT)
        .run()
        .escalates("no-progress");
    project.set("allow-no-changes", "true");
    assert_eq!(project.run().finishes("checked").actions(), "START FINISH");
}

#[test]
fn without_verify_a_verifier_decides_and_no_verdict_is_no_pass() {
    let mut project = Project::new();
    project
        .set("verify", "")
        .agent(&format!("{FIX}; echo Done."), REJECT)
        .run()
        .escalates("no-progress");
    assert_has(
        &project.note("worker-2"),
        &["answer.txt:1: It lacks a unit."],
    );
    project.sh("git checkout -q .");
    project
        .agent(&format!("{FIX}; echo Done."), "echo 'Looks fine to me.'")
        .run()
        .escalates("no-verdict");
    project.sh("git checkout -q .");
    let run = project
        .agent(
            &format!("{FIX}; echo Done."),
            &format!("echo vandal >answer.txt; {PASS}"),
        )
        .run()
        .finishes("reviewed");
    assert_eq!(project.sh("cat answer.txt"), "42");
    assert_has(&run.stderr, &["Foreman ran no tests"]);
}

#[test]
#[ignore = "slow"]
fn a_verifier_that_hangs_is_stopped_and_tried_again() {
    let mut project = Project::new();
    project.set("verify", "").set("idle-seconds", "1").agent(
        &format!("{FIX}; echo Done."),
        &format!("mkdir $NOTES/once && {}; {PASS}", hang_for(1)),
    );
    assert_eq!(
        project.run().finishes("reviewed").actions(),
        "START START_VERIFIER STOP_VERIFIER START_VERIFIER FINISH"
    );
    assert_has(&project.note("verifier-1"), &["It hung, and was stopped"]);
}

#[test]
fn a_doubting_judge_calls_the_verifier_and_keeps_the_last_word() {
    let mut project = Project::new();
    let run = project
        .judge(json!({"ready_to_finish": 0.74}))
        .run()
        .escalates("judge-unconvinced");
    assert_eq!(run.actions(), "START START_VERIFIER ESCALATE");
    let run = Project::new()
        .set("require-verifier", "false")
        .judge(json!({"needs_verification": 0.65}))
        .run()
        .finishes("proven");
    assert_eq!(run.actions(), "START START_VERIFIER FINISH");
}

#[test]
fn a_protected_path_asks_a_person_and_the_worker_is_not_told_to_undo_it() {
    let mut project = Project::new();
    let run = project
        .worker(&format!("{FIX}; mkdir .github; echo x >.github/CODEOWNERS"))
        .run()
        .escalates("needs-approval");
    assert_eq!(
        (run.actions().as_str(), &run.result["findings"][0]["kind"]),
        ("START START_VERIFIER ESCALATE", &json!("protected-path"))
    );
}

#[test]
#[ignore = "slow"]
fn a_verify_that_hangs_is_missing_or_floods_is_reported_as_that() {
    let cases = [
        (&*hang_for(3), "resumes-spent", "hung"),
        ("./no-such-runner", "verify-missing", "a command is missing"),
        (
            "head -c 5000000 <(yes); exit 1",
            "resumes-spent",
            "It printed 5 MB",
        ),
    ];
    each(&cases, |(verify, rule, words)| {
        let mut project = Project::new();
        let run = project
            .set("verify", verify)
            .set("idle-seconds", "1")
            .set("max-resumes", "0")
            .run()
            .escalates(rule);
        assert_has(run.result["reason"].as_str().unwrap(), &[words]);
        assert_has(&run.file("work.patch"), &["+42"]);
    });
}

#[test]
fn what_verify_leaves_behind_is_not_work() {
    let mut project = Project::new();
    let run = project
        .set(
            "verify",
            "sh test.sh && echo 1 >coverage.txt && echo 43 >answer.txt",
        )
        .run()
        .finishes("proven");
    assert_eq!(run.result["changed_files"], json!(["answer.txt"]));
    assert_eq!(
        project.sh("cat answer.txt; git status --porcelain"),
        "42\n M answer.txt"
    );
}

#[test]
fn an_interrupted_proof_leaves_the_tree_byte_for_byte() {
    let mut project = Project::new();
    let state = "find . -type f ! -path './.git/foreman*' | sort | xargs cksum";
    project.worker(&format!("{FIX}; {state} >$NOTES/before"));
    let child = project
        .set(
            "verify",
            "sh test.sh || { test -e $NOTES/before; rm -r ./*; touch $NOTES/proving; sleep 300; }",
        )
        .start();
    wait_until("the proof runs", || project.notes.join("proving").exists());
    project.sh(&format!("kill -INT {}", child.id()));
    Run::from(child.wait_with_output().unwrap()).exits(130);
    assert_eq!(project.sh(state), project.note("before").trim_end());
    assert_eq!(project.sh("ls ../tmp"), "");
}

#[test]
fn the_rules_judge_finishes_on_proof_or_a_verifier_and_says_what_nobody_checked() {
    let run = Project::new()
        .set("judge", "auto")
        .set("judge-command", "")
        .set("require-verifier", "false")
        .run()
        .finishes("proven");
    assert_has(
        &run.stderr,
        &["Judge: rules", "Nobody compared the work with the job"],
    );
    Project::new()
        .set("judge", "rules")
        .set("verify", "true")
        .agent(&format!("{FIX}; echo Done."), REJECT)
        .run()
        .escalates("no-progress");
}

#[test]
fn a_job_that_the_rules_forbid_escalates_before_any_worker() {
    let mut project = Project::new();
    project.commit("echo 'Never use lodash.' >AGENTS.md");
    let run = project
        .set("job", "Use lodash here.")
        .judge(json!({"job_conflicts_with_rules": 0.8}))
        .run()
        .escalates("job-conflicts-with-rules");
    assert_eq!(
        (run.actions().as_str(), project.note("worker-1").as_str()),
        ("ESCALATE", "")
    );
    assert_has(&run.stderr, &["Use lodash here.", "Never use lodash."]);
}
