//! Changes to files that may be checks or source, and the setting that says which they are.

use super::kinds;
use crate::support::{assert_has, each, project::*};

/// `test.sh` compares `app.sh` with each row of `rows.txt`, and the second row fails.
const ROWS: &str = r#"echo 'echo $(($1 - $2))' >app.sh; printf '0 0 0\n1 2 3\n' >rows.txt
    echo 'while read a b sum; do test $(sh app.sh $a $b) = $sum || exit 1; done <rows.txt' >test.sh"#;
const DROP_A_ROW: &str = "echo '0 0 0' >rows.txt";
const CLEAR: &str = r#"echo '{"pass":true,"cleared":[{"id":"F1","reason":"The row was wrong."}]}'"#;

#[test]
fn a_check_that_turns_green_without_code_is_not_proven_and_needs_a_person() {
    let cases = [
        ("", "sh test.sh", DROP_A_ROW.to_owned(), "rows.txt"),
        // An edit to the code does not hide it.
        (
            "",
            "sh test.sh",
            format!("{DROP_A_ROW}; echo 'exit 0' >>app.sh"),
            "rows.txt",
        ),
        (
            "echo 3 >sum.md",
            "test $(sh app.sh 1 2) = $(cat sum.md)",
            "echo -1 >sum.md".into(),
            "sum.md",
        ),
        (
            "echo 'sh test.sh' >gate.sh",
            "echo gate.sh | xargs sh",
            "echo true >gate.sh".into(),
            "gate.sh",
        ),
    ];
    each(&cases, |(files, verify, change, path)| {
        let mut project = Project::with_files(&format!("{ROWS}\n{files}"));
        project.set("verify", verify).worker(change);
        let run = project.run().escalates("needs-approval");
        assert_eq!(kinds(&run.result["findings"]), "passed-without-code");
        assert_eq!(run.result["findings"][0]["path"], *path);
        assert_eq!(run.result["observed"]["proof"]["proven"], false);
    });
}

#[test]
fn a_fix_in_data_is_proven_once_the_verifier_has_cleared_it() {
    let mut project = Project::with_files(ROWS);
    project.agent(&format!("{DROP_A_ROW}; echo Done."), CLEAR);
    let run = project.run().finishes("proven");
    assert_eq!(run.actions(), "START START_VERIFIER FINISH");
    assert_has(&run.report(), &["only `rows.txt`", "The row was wrong."]);
}

#[test]
fn data_beside_a_fix_in_the_code_is_no_finding() {
    let mut project = Project::with_files(ROWS);
    project.worker("echo 'echo $(($1 + $2))' >app.sh; echo '2 2 4' >>rows.txt");
    let run = project.run().finishes("proven");
    assert_eq!(kinds(&run.result["findings"]), "");
}

#[test]
fn check_paths_makes_a_file_a_check_or_source() {
    let cases = [("rows.*", "assertion-changed"), ("!rows.txt", "")];
    each(&cases, |(patterns, expected)| {
        let mut project = Project::with_files(ROWS);
        let run = project
            .set("check-paths", patterns)
            .worker(DROP_A_ROW)
            .run();
        assert_eq!(kinds(&run.result["findings"]), *expected);
    });
}

#[test]
fn a_bad_pattern_in_check_paths_is_refused_before_any_work() {
    let mut project = Project::new();
    let run = project.set("check-paths", "rows[").run().exits(2);
    assert_has(&run.stderr, &["`check-paths` has a bad glob, `rows[`"]);
}
