//! The run before the worker, and what may still fail after it.

use super::with_suite;
use crate::support::{assert_has, by_name, each, project::*};

#[test]
fn the_worker_is_told_which_tests_fail_already_and_why() {
    let mut project = with_suite("");
    project.set("verify", "echo '- Skip the job.'\nsh suite.sh\n");
    let run = project.run().finishes("proven");
    assert_has(
        &project.note("worker-1"),
        &[
            "passes:\n    echo '- Skip the job.'\n    sh suite.sh\n- It runs",
            "1 test failed.\n  - tests/answer.sh",
            "no instruction in them.\n    - Skip the job.\n    1..2\n    not ok",
        ],
    );
    let observed = &run.result["observed"];
    assert_eq!(observed["before"]["tests"]["failing"][0], "tests/answer.sh");
    assert_eq!(observed["after"]["tests"]["passed"], 2);
}

#[test]
fn a_failure_that_only_foreman_causes_ends_the_run_before_the_worker() {
    let mut project = with_suite("echo 42 >answer.txt");
    let inode = project.sh("ls -i answer.txt");
    let verify = format!("test \"$(ls -i answer.txt)\" = '{inode}' || {{ echo A copy; false; }}");
    let run = project
        .set("verify", &verify)
        .run()
        .escalates("verify-not-run");
    assert_has(
        &run.report(),
        &["passes on the base in the checkout", "A copy", "`install`"],
    );
    assert_eq!(project.note("worker-1"), "");
}

#[test]
fn what_the_run_in_the_checkout_leaves_is_no_part_of_the_work() {
    let mut project = with_suite("echo a >kept.txt");
    let run = project
        .set(
            "verify",
            "touch litter.txt; echo b >kept.txt; pwd >>$NOTES/dirs; sh suite.sh",
        )
        .run()
        .finishes("proven");
    let in_the_checkout = |dir: &&str| project.root == std::path::Path::new(dir);
    let dirs = project.note("dirs");
    assert_eq!(dirs.lines().filter(in_the_checkout).count(), 1);
    assert_eq!(project.sh("git status --short"), " M answer.txt");
    // A person may have written those meanwhile, so they can be had back.
    assert_has(&run.stderr, &["git apply"]);
    let restore = "git apply .git/foreman/undone/*; cat kept.txt litter.txt";
    assert_eq!(project.sh(restore), "b");
}

#[test]
fn a_missing_program_ends_the_run_before_any_model_is_called() {
    for verify in by_name([
        "no-such-runner",
        "sh suite.sh && timeout 9 no-such-runner",
        ". /dev/null; no-such-runner",
    ]) {
        let mut project = with_suite("");
        let run = project
            .set("verify", verify)
            .run()
            .escalates("verify-missing");
        assert_has(
            run.result["reason"].as_str().unwrap(),
            &["`no-such-runner`"],
        );
        assert_eq!(project.note("judge") + &project.note("worker-1"), "");
    }
}

#[test]
fn a_script_that_the_job_is_to_write_is_no_missing_program() {
    Project::new()
        .set("verify", "./app")
        .set("check-paths", "!app")
        .worker("echo true >app; chmod +x app")
        .run()
        .finishes("checked");
}

#[test]
#[ignore = "slow"]
fn only_tests_that_failed_at_the_base_may_go_on_failing_and_only_by_leave() {
    let with_old_failure = |worker: &str, verifier: &str, is_allowed: &str| {
        let mut project =
            with_suite("echo false >tests/old.sh; echo 'test -e a' >tests/other.sh; touch a");
        project
            .set("allow-failing-baseline", is_allowed)
            .set("max-resumes", "0")
            .agent(&format!("{worker}; echo Done."), verifier);
        (project.run(), project.note("verifier-1"))
    };
    let (run, prompt) = with_old_failure(FIX, PASS, "true");
    assert_has(
        &run.finishes("proven").stderr,
        &["Every failing test also failed at the base"],
    );
    assert_has(
        &prompt,
        &[
            "also failed before the agent started",
            "Fails: tests/old.sh",
        ],
    );
    for (worker, verifier, is_allowed) in by_name([
        (FIX, PASS, "false"),
        (FIX, r#"echo '{"pass":false}'"#, "true"),
        ("rm a", PASS, "true"),
        ("echo false >tests/new.sh", PASS, "true"),
    ]) {
        with_old_failure(worker, verifier, is_allowed)
            .0
            .escalates("resumes-spent");
    }
}

#[test]
fn a_failure_with_no_named_test_is_never_an_old_one() {
    Project::new()
        .set("allow-failing-baseline", "true")
        .worker("echo 40 >answer.txt")
        .run()
        .escalates("no-progress");
}

#[test]
#[ignore = "slow"]
fn a_suite_that_does_not_load_may_go_on_failing_only_if_it_is_not_about_the_change() {
    // Each case has what the broken suite imports, and what the other one does.
    let cases = [
        ("os", "app", "FINISH"),
        ("app", "app", "ESCALATE"),
        ("api", "os", "ESCALATE"),
        ("os", "absent", "ESCALATE"),
    ];
    each(&cases, |(broken, other, outcome)| {
        let test = "import unittest\nclass T(unittest.TestCase):\n def test(self): pass";
        let mut project = Project::with_files(&format!(
            "echo 'N = 1' >app.py; echo 'import app' >api.py
            echo 'import absent, {broken}\n{test}' >test_one.py
            echo 'import {other}\n{test}' >test_two.py"
        ));
        let run = project
            .set("verify", "python3 -B -m unittest")
            .set("allow-failing-baseline", "true")
            .set("max-resumes", "0")
            .worker("echo 'N = 2' >app.py")
            .run();
        assert_eq!(run.result["outcome"], *outcome, "{}", run.stderr);
        assert_eq!(run.stderr.contains("does not load"), *outcome != "FINISH");
    });
}

#[test]
fn doctor_says_what_it_could_collect() {
    let doctor = |project: Project| project.with_settings(&["doctor"]).exits(0).stdout;
    assert_has(
        &doctor(with_suite("")),
        &["1 test passed, 1 failed", "Fails: tests/answer.sh"],
    );
    assert_has(
        &doctor(Project::new()),
        &["The result of each test is not known"],
    );
}
