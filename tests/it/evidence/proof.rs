//! What `proven` takes, and the mutants.

use serde_json::json;

use super::{markdown, with_suite};
use crate::support::{assert_has, assert_lacks, by_name, each, project::*};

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
#[ignore = "slow"]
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
#[ignore = "slow"]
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
    let weak = project.run().finishes("checked");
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

/// `name` crashes for `None`, and no test calls `unused`.
const PYTHON: &str = r#"printf 'LIMIT = 1\ndef name(user):\n    return user.upper()\n' >app.py
printf 'def unused():\n    return 1\n' >other.py
printf 'import unittest, app\nclass T(unittest.TestCase):\n    def test_old(self): pass\n' >test_app.py"#;
const UNITTEST: &str = "python3 -B -m unittest";
const GUARD: &str = "sed -i 's/user.upper()/user and user.upper()/' app.py";

fn new_test(body: &str) -> String {
    format!("echo '    def test_new(self): {body}' >>test_app.py")
}

#[test]
#[ignore = "slow"]
fn a_test_that_passes_with_its_subject_emptied_proves_nothing() {
    let limit = "sed -i 's/LIMIT = 1/LIMIT = 2/; s/upper/lower/' app.py";
    let checks = r#"assert [app.name(None), app.name("a")] == [None, "A"]"#;
    let behind_a_linter = format!("./mypy; {UNITTEST}");
    let without_results = "python3 -BISc \"import sys; sys.path += ['.']; import test_app as t; \
        [f(0) for n, f in vars(t.T).items() if 'test' in n]\"";
    // The change, the new test, `verify`, and the evidence.
    let cases = [
        (GUARD, "app.name(None)", UNITTEST, "checked"),
        (GUARD, "app.name(None)", without_results, "checked"),
        (GUARD, checks, UNITTEST, "proven"),
        (GUARD, "app.name(None)", &behind_a_linter, "checked"),
        (limit, "assert app.LIMIT == 2", UNITTEST, "proven"),
    ];
    each(&cases, |(change, test, verify, evidence)| {
        let run = Project::with_files(&format!(
            "{PYTHON}\necho '! grep None app.py' >mypy; chmod +x mypy"
        ))
        .set("verify", verify)
        .set("mutation-seconds", "60")
        .worker(&format!("{change}; {}", new_test(test)))
        .run()
        .finishes(evidence);
        let is_undone = run.stderr.contains("when a changed function is emptied");
        assert_eq!(is_undone, *evidence == "checked", "{}", run.stderr);
    });
}

#[test]
#[ignore = "slow"]
fn an_unchanged_step_that_turns_green_is_a_proof_wherever_the_tests_come() {
    let lint = "if grep -H 'return user.upper()$' app.py; then exit 1; fi";
    let (before, after) = (format!("{lint}\n{UNITTEST}"), format!("{UNITTEST}\n{lint}"));
    let with_a_test = format!("{GUARD}; {}", new_test("pass"));
    let suppressed = "sed -i 's/upper()/upper()  # noqa/' app.py";
    let step = "Proven: an unchanged step";
    // `verify`, the work, the evidence, and the sentence.
    let cases = [
        (before.as_str(), GUARD, "proven", step),
        (&after, GUARD, "proven", step),
        (&before, &with_a_test, "proven", step),
        (lint, GUARD, "proven", step),
        (&before, suppressed, "checked", "suppresses a check"),
    ];
    let clear = r#"echo '{"pass":true,"cleared":{"F1":"The job asks for it."}}'"#;
    each(&cases, |(verify, work, evidence, sentence)| {
        let run = Project::with_files(PYTHON)
            .set("verify", verify)
            .set("mutation-seconds", "60")
            .agent(&format!("{work}; echo Done."), clear)
            .run()
            .finishes(evidence);
        assert_has(&run.stderr, &[sentence]);
        assert_lacks(&run.stderr, &["new tests", "new and changed"]);
    });
}

#[test]
fn a_step_that_stops_the_old_code_is_not_blamed_on_the_tests() {
    let work = "printf 'def more(): pass\\n' >>app.py";
    let run = Project::with_files(PYTHON)
        .set(
            "verify",
            &format!("test $(cat app.py test_app.py | wc -l) != 7; {UNITTEST}"),
        )
        .worker(&format!("{work}; {}", new_test("pass")))
        .run()
        .finishes("checked");
    assert_has(&run.stderr, &["`verify` failed before any test ran"]);
}

#[test]
fn a_file_of_tests_with_one_result_proves_the_work_if_it_gained_a_test() {
    each(&["add_test", "all"], |name| {
        Project::with_files(
            "echo 'int add(int a, int b) { return a; }' >add.c
            printf '#include \"add.c\"\nint main() {\n  return 0;\n}\n' >add_test.c",
        )
        .set(
            "verify",
            &format!(
                "cc add_test.c -o $NOTES/t; echo 1..1
                $NOTES/t && echo ok - {name} || ! echo not ok - {name}"
            ),
        )
        .worker("sed -i 's/a;/a + b;/' add.c; sed -i '2a if (add(1, 2) != 3) return 1;' add_test.c")
        .run()
        .finishes("proven");
    });
}

#[test]
#[ignore = "slow"]
fn the_tests_that_the_work_adds_are_named() {
    let (added, new) = (new_test("app.name(\"a\")"), ["test_app.py > T > test_new"]);
    let moved = "mv test_app.py test_moved.py";
    let red_at_first = format!("grep -q test_new test_app.py; {UNITTEST}");
    // `verify`, the work, and the names.
    let cases: [(&str, &str, &[&str]); 5] = [
        (UNITTEST, &added, &new),
        (&red_at_first, &added, &new),
        ("true", &added, &new),
        ("true", "echo true >new_test.sh", &["new_test.sh"]),
        (UNITTEST, moved, &[]),
    ];
    each(&cases, |(verify, work, names)| {
        let mut project = Project::with_files(PYTHON);
        let run = project.set("verify", verify).worker(work).run();
        let proof = &run.result["observed"]["proof"];
        assert_eq!(proof["new_tests"], json!(names), "{}", run.stderr);
    });
}

#[test]
#[ignore = "slow"]
fn source_that_verify_leaves_out_is_named_although_it_runs_the_rest() {
    let proving = new_test("app.name(None)");
    let others = "echo 'int a;' >fast.c; echo 'x = 1' >>other.py; echo '# A.' >notes.py
        mkdir old; echo 'x = 1' >old/app.py";
    each(
        &[(proving.as_str(), "proven"), ("true", "checked")],
        |(test, evidence)| {
            let run = Project::with_files(PYTHON)
                .set("verify", UNITTEST)
                .worker(&format!("{GUARD}; {others}; {test}"))
                .run()
                .finishes(evidence);
            let unrun = &run.result["observed"]["proof"]["unrun_source"];
            assert_eq!(unrun.as_array().unwrap().len(), 3, "{unrun}");
            assert_has(&unrun.to_string(), &["fast.c", "other.py", "old/app.py"]);
        },
    );
}
