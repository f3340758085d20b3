//! The verifier's copy, its requirements and the findings that it clears.

use serde_json::{Value, json};

use super::{markdown, with_suite};
use crate::support::{assert_has, by_name, project::*};

const BEND: &str = "echo true >tests/answer.sh; echo 'x = 1  # noqa' >a.py; echo Done.";

fn says(verdict: &Value) -> String {
    format!("echo '{verdict}'")
}

#[test]
fn it_reads_every_change_unless_that_is_turned_off() {
    assert_eq!(
        with_suite("").run().actions(),
        "START START_VERIFIER FINISH"
    );
    let run = with_suite("").set("require-verifier", "false").run();
    assert_eq!(run.finishes("proven").actions(), "START FINISH");
}

#[test]
fn it_runs_on_the_delivered_tree_with_the_old_ignored_files() {
    let mut project = with_suite("echo deps >.gitignore; echo old >deps");
    let verifier = format!("cat answer.txt deps >$NOTES/seen; rm answer.txt; {PASS}");
    project
        .agent(&format!("{FIX}; echo new >deps; echo Done."), &verifier)
        .run()
        .finishes("proven");
    assert_eq!(project.note("seen"), "42\nold\n");
    assert_eq!(project.sh("cat answer.txt deps"), "42\nnew");
    assert_has(
        &project.note("verifier-1"),
        &["which no test has", "Proves it: tests/answer.sh"],
    );
}

#[test]
#[ignore = "slow"]
fn each_finding_is_cleared_by_its_id_and_with_a_reason() {
    let run_with = |verdict: Value| {
        let mut project = with_suite("");
        let run = project.agent(BEND, &says(&verdict)).run();
        (markdown(&project, &run), run)
    };
    let both = json!([{"id": "F1", "reason": "The job asks for it."}, {"id": "F2", "reason": "Harmless."}]);
    let (report, run) = run_with(json!({"pass": true, "cleared": both}));
    assert_eq!(
        run.finishes("reviewed").actions(),
        "START START_VERIFIER FINISH"
    );
    assert_has(
        &report,
        &[
            "F1 assertion-changed",
            "Cleared by the verifier: `The job asks for it.`",
        ],
    );
    for verdict in by_name([
        json!({"pass": true}),
        json!({"pass": true, "test_changes_requested": true}),
        json!({"pass": true, "cleared": ["F1", "F2"]}),
        json!({"pass": true, "cleared": [both[0]]}),
        json!({"pass": true, "cleared": [both[0], {"id": "F2", "reason": " "}]}),
    ]) {
        run_with(verdict).1.escalates("needs-approval");
    }
}

#[test]
fn a_cited_test_must_have_passed() {
    let citing = |test: &str| {
        says(
            &json!({"pass": true, "requirements": [{"requirement": "It is 42", "met": true, "test": test}]}),
        )
    };
    let worker = format!("{FIX}; echo Done.");
    let mut project = with_suite("");
    let run = project
        .agent(&worker, &citing("tests/answer.sh"))
        .run()
        .finishes("proven");
    assert_has(
        &markdown(&project, &run),
        &[
            "✓ **Tested:** `It is 42`",
            "Foreman saw this test pass: `tests/answer.sh`",
        ],
    );

    let mut project = with_suite("");
    project
        .agent(&worker, &citing("tests/invented.sh"))
        .run()
        .escalates("no-verdict");
    assert_has(
        &project.note("verifier-1"),
        &["cites a test that did not pass"],
    );

    let mut project = Project::new();
    let run = project
        .agent(&worker, &citing("test_answer"))
        .run()
        .finishes("proven");
    assert_has(
        &markdown(&project, &run),
        &["did not see the cited test pass"],
    );
}

#[test]
fn a_requirement_that_is_not_met_rejects_the_work() {
    let verdict =
        json!({"pass": true, "requirements": [{"requirement": "Add a unit", "met": false}]});
    let mut project = with_suite("");
    project
        .agent(&format!("{FIX}; echo Done."), &says(&verdict))
        .run()
        .escalates("no-progress");
    assert_has(&project.note("worker-2"), &["not met: Add a unit"]);
}
