//! What `proven` takes, and the mutants.

use serde_json::json;

use super::{markdown, with_suite};
use crate::support::{assert_has, by_name, each, project::*};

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
fn the_exit_status_alone_can_go_from_red_to_green() {
    Project::new().run().finishes("proven");
    // The change to `lib.sh`, the new test, and the evidence.
    let cases = [
        ("answer() { echo 42; }", "test $(answer) = 42", "proven"),
        ("answer() { echo 42; }", "answer", "checked"),
        ("more() { true; }", "more >&- 2>&- </dev/null", "checked"),
        (
            "LIMIT=1",
            r#"test "$LIMIT" || ! echo a.c:1:2: error: LIMIT"#,
            "checked",
        ),
    ];
    each(&cases, |(change, test, evidence)| {
        let mut project = Project::with_files(
            "mkdir tests; echo 'answer() { echo 41; }' >lib.sh; echo answer >tests/old.sh",
        );
        project
            .set("verify", "cat lib.* tests/* | sh -e")
            .worker(&format!(
                "echo '{change}' >>lib.sh; echo '{test}' >tests/new.sh"
            ))
            .run()
            .finishes(evidence);
    });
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
fn a_mutant_that_takes_all_memory_is_stopped_and_caught() {
    // Only a mutant lacks the comparison. The note is left if it outlives its 700 MiB by long.
    let hog = "import os, time\nall = b'x' * (700 << 20)\ntime.sleep(4)\nos.mkdir(os.environ['NOTES'] + '/outlived')";
    let mut project = with_suite(&format!("{GREEN}; echo 'def f(a): return a' >calc.py"));
    std::fs::write(project.notes.join("hog.py"), hog).unwrap();
    let test = "grep -q a.\\<.b calc.py || ! grep -q b calc.py || ! mkdir $NOTES/once || python3 $NOTES/hog.py";
    project
        .set("mutation-seconds", "60")
        .worker(&format!(
            "echo 'c = a < b' >>calc.py; echo '{test}; grep -q b calc.py' >tests/new.sh"
        ))
        .run()
        .finishes("proven");
    assert!(project.notes.join("once").exists());
    assert!(!project.notes.join("outlived").exists());
}
