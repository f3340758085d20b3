//! Failures that a second try does not repeat.

use super::{kinds, markdown, with_suite};
use crate::support::{assert_has, each, project::*};

/// Fails once after the worker has left the note `busy`.
const FAILS_ONCE: &str = "if rm $NOTES/busy; then echo Port in use; false; fi";

#[test]
fn a_failure_by_chance_costs_no_turn_and_is_named() {
    let cases = [
        ("sh suite.sh", "tests/port.sh"),
        ("sh tests/port.sh; sh tests/answer.sh", "Port in use"),
    ];
    each(&cases, |(verify, named)| {
        let mut project = with_suite(&format!("echo '{FAILS_ONCE}' >tests/port.sh"));
        let run = project
            .set("verify", verify)
            .set("require-verifier", "false")
            .worker(&format!("{FIX}; touch $NOTES/busy"))
            .run()
            .exits(0);
        assert_eq!(run.actions(), "START START_VERIFIER FINISH");
        let told = [*named, "state that the first run left"];
        assert_has(&markdown(&project, &run), &told);
        assert_has(&project.note("verifier-1"), &told);
    });
}

#[test]
fn a_flaky_test_that_the_work_adds_is_a_finding() {
    let mut project = with_suite("");
    let add = format!("{FIX}; echo '{FAILS_ONCE}' >tests/new.sh");
    let run = project
        .worker(&format!(
            "[ $FOREMAN_TURN != 1 ] || touch $NOTES/busy; {add}"
        ))
        .run()
        .escalates("needs-approval");
    assert_eq!(kinds(&run.result["findings"]), "test-flaky");
    assert_has(&project.note("worker-2"), &["`tests/new.sh` is new"]);
}

#[test]
fn a_real_failure_is_tried_once_more() {
    let mut project = with_suite("echo 'test ! -e broken || ! echo >>$NOTES/runs' >tests/other.sh");
    project
        .set("max-resumes", "0")
        .worker(&format!("{FIX}; touch broken"))
        .run()
        .escalates("resumes-spent");
    assert_eq!(project.note("runs"), "\n\n");
}
