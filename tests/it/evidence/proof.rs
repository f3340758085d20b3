//! What `proven` takes, and the mutants.

use serde_json::json;

use super::{markdown, with_suite};
use crate::support::{assert_has, by_name, project::*};

const GREEN: &str = "rm tests/answer.sh";

#[test]
fn a_new_test_proves_the_work_only_if_it_fails_on_the_old_code() {
    let mut project = with_suite(GREEN);
    let run = project
        .worker(&format!(
            "{FIX}; echo 'grep -q 42 answer.txt' >tests/new.sh; echo true >tests/idle.sh"
        ))
        .run()
        .finishes("proven");
    assert_eq!(
        run.result["observed"]["proof"]["tests"],
        json!(["tests/new.sh"])
    );
    assert_has(
        &markdown(&project, &run),
        &["Proven by 1 test", "`tests/new.sh`"],
    );

    let run = with_suite(GREEN)
        .worker(&format!("{FIX}; echo 'grep -q 4 answer.txt' >tests/new.sh"))
        .run()
        .finishes("checked");
    assert_has(&run.stderr, &["pass on the old code too"]);
}

#[test]
fn without_results_only_an_unchanged_check_that_was_red_is_proof() {
    Project::new().run().finishes("proven");
    with_suite(GREEN)
        .set("verify", "sh suite.sh >/dev/null")
        .worker(&format!(
            "{FIX}; echo 'grep -q 42 answer.txt' >tests/new.sh"
        ))
        .run()
        .finishes("checked");
}

#[test]
fn a_flaky_test_is_named_and_proves_nothing() {
    for (period, comparison) in by_name([(2, "="), (3, "="), (3, "!=")]) {
        for phase in 0..period {
            let flaky = format!(
                "echo >>$NOTES/runs; test $(( ($(wc -l <$NOTES/runs) + {phase}) % {period} )) {comparison} 0"
            );
            let mut project = with_suite(&format!("echo '{flaky}' >tests/answer.sh"));
            let run = project.set("max-resumes", "0").run();
            assert_ne!(run.result["evidence"], "proven", "{flaky}\n{}", run.stderr);
            if period == 2 {
                assert_has(&run.stderr, &["Flaky"]);
            }
        }
    }
}

/// `grep` stands in for an interpreter: the tests look at the text of a Python file.
fn with_mutants(test: &str) -> Project {
    let mut project = with_suite(&format!(
        "{GREEN}; echo 'grep -q def calc.py' >tests/other.sh; echo 'def zero(): pass' >calc.py"
    ));
    let function = r"\ndef is_small(a):\n    return a < 10\n";
    project.set("mutation-seconds", "60").worker(&format!(
        "printf '{function}' >>calc.py; echo '{test}' >tests/new.sh"
    ));
    project
}

#[test]
fn a_line_that_no_test_protects_is_named_and_blocks_nothing() {
    let project = with_mutants("grep -q is_small calc.py");
    let weak = project.run().finishes("proven");
    let unprotected = &weak.result["observed"]["proof"]["mutation"]["unprotected"];
    assert!(
        unprotected
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["line"] == 4),
        "{unprotected}"
    );
    assert_has(&weak.file("report.html"), &["Lines that no test protects"]);

    let strong = with_mutants(r#"grep -qx "    return a < 10" calc.py"#)
        .run()
        .finishes("proven");
    let mutation = &strong.result["observed"]["proof"]["mutation"];
    assert_eq!(
        (&mutation["caught"], &mutation["unprotected"]),
        (&mutation["tried"], &json!([]))
    );
}

#[test]
fn a_change_to_the_docs_takes_one_run_of_verify() {
    let mut project = with_suite(GREEN);
    project
        .set("verify", "echo >>$NOTES/runs; sh suite.sh")
        .worker("echo Hello >README.md; : >$NOTES/runs")
        .run()
        .finishes("checked");
    assert_eq!(project.note("runs"), "\n");
}
