//! Reports that are torn or huge, runners that die, and too little room or time.

use super::{kinds, with_suite};
use crate::support::{assert_has, assert_lacks, each, project::*};

const REPORT: &str = r#"<testsuite><testcase classname="Answer" name="is42">$(grep -qx 42 answer.txt || echo '<failure/>')</testcase></testsuite>"#;

fn writing_a_report(afterwards: &str) -> Project {
    let mut project = Project::new();
    let write = format!("cat >report.xml <<EOF\n{REPORT}\nEOF");
    project.set("verify", &format!("{write}\nsh test.sh\n{afterwards}"));
    project
}

#[test]
fn a_whole_report_gives_each_tests_result() {
    let run = writing_a_report("").run().finishes("proven");
    assert_eq!(run.result["observed"]["proof"]["tests"][0], "Answer > is42");
}

#[test]
fn a_torn_or_huge_report_is_not_checked_and_changes_no_verdict() {
    let cases = [
        (
            "echo '<testsuite><testcase' >report.xml",
            "`report.xml` cannot be read",
        ),
        ("head -c 40000000 /dev/zero >>report.xml", "over 32 MiB"),
    ];
    each(&cases, |(damage, cause)| {
        let run = writing_a_report(damage).run().finishes("checked");
        assert_eq!(kinds(&run.result["findings"]), "");
        assert_has(&run.result["unchecked"].to_string(), &[cause]);
    });
}

#[test]
fn a_runner_that_dies_midway_is_not_taken_to_have_lost_tests() {
    let mut project =
        with_suite("echo 'if grep -q 42 answer.txt; then kill -9 $PPID; fi' >tests/b.sh");
    let run = project
        .set("max-resumes", "0")
        .run()
        .escalates("resumes-spent");
    assert_has(
        &run.result["unchecked"].to_string(),
        &["ended before its tests did"],
    );
    assert_lacks(&kinds(&run.result["findings"]), &["test-"]);
}

#[test]
fn without_a_room_no_worker_is_started() {
    let mut project = with_suite("");
    let missing = project.path("missing");
    let run = project
        .env("TMPDIR", &missing.to_string_lossy())
        .run()
        .escalates("verify-not-run");
    assert_has(
        run.result["reason"].as_str().unwrap(),
        &["the clean copy could not be prepared", "TMPDIR"],
    );
    assert_eq!(project.note("worker-1"), "");
}

#[test]
fn a_base_that_never_ends_costs_the_proof_and_not_the_finish() {
    // The baseline may take half of the run, and the proof half of the rest.
    let (first, later) = (hang_for(60), hang_for(30));
    let hang = format!("if mkdir $NOTES/first; then {first}; else {later}; fi");
    let mut project = with_suite(&format!(
        "echo 'grep -qx 42 answer.txt || {hang}' >tests/answer.sh"
    ));
    let run = project
        .set("timeout-minutes", "1.9")
        .run()
        .finishes("reviewed");
    assert!(run.result["observed"]["before"].is_null());
    assert_has(
        &run.stderr,
        &["Not proven by `verify`: too little time was left"],
    );
}
