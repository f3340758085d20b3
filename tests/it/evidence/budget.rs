//! How often `verify` is started, and which runs are left out when time is short.

use serde_json::json;

use super::with_suite;
use crate::support::{assert_has, each, project::*};

/// Two tests pass, one of them against a snapshot. `test_other` notes each run of the whole suite.
const FILES: &str = r#"echo 'def add(a, b): return abs(a) + b' >calc.py; printf 3 >sum.snap
cat >test_calc.py <<'EOF'
import unittest
from calc import add
class Sums(unittest.TestCase):
    def test_snapshot(self): self.assertEqual(str(add(-1, 2)), open("sum.snap").read())
EOF
cat >test_other.py <<'EOF'
import os, unittest
class Other(unittest.TestCase):
    def test_other(self): print(file=open(os.environ["NOTES"] + "/whole", "a"))
EOF"#;
const MEND: &str = "echo 'def add(a, b): return a + b' >calc.py";
const MEND_ZERO: &str = "echo 'def add(a, b): return abs(a) + b if b else a' >calc.py";
const NEW_TEST: &str =
    "echo '    def test_zero(self): self.assertEqual(add(-1, 0), -1)' >>test_calc.py";
const RED: &str = "printf 1 >sum.snap";
const MOVE: &str = "mv calc.py sums.py; sed s/calc/sums/ test_calc.py >new; mv new test_calc.py";

#[test]
#[ignore = "slow"]
fn each_kind_of_job_starts_verify_only_so_often() {
    // The kind, a change to the base, the work, the evidence, and the most starts.
    let cases = [
        ("docs", "", "echo Hello >README.md".to_owned(), "checked", 2),
        ("no new test", "", MEND_ZERO.into(), "checked", 3),
        (
            "new test",
            "",
            format!("{MEND_ZERO}; {NEW_TEST}"),
            "proven",
            5,
        ),
        ("red base", RED, MEND.into(), "proven", 5),
        (
            "red base, new test",
            RED,
            format!("{MEND}; {NEW_TEST}"),
            "proven",
            5,
        ),
        ("snapshot", "", format!("{MEND}; {RED}"), "proven", 6),
        ("moved file", "", MOVE.into(), "checked", 5),
    ];
    let clear = r#"echo '{"pass":true,"cleared":{"F1":"The job asks for it."}}'"#;
    each(&cases, |(_, base, work, evidence, most)| {
        let mut project = Project::with_files(&format!("{FILES}\n{base}"));
        let run = project
            .set("verify", "echo >>$NOTES/starts; python3 -B -m unittest")
            .agent(&format!("{work}; echo Done."), clear)
            .run()
            .finishes(evidence);
        let (starts, whole) = (project.note("starts").len(), project.note("whole").len());
        assert!(
            starts <= *most && whole <= 3,
            "{starts} starts, {whole} whole"
        );
        assert_has(&run.report(), &[&format!("verify ran {starts} times")]);
    });
}

#[test]
#[ignore = "slow"]
fn only_a_file_that_the_new_test_does_not_load_costs_another_whole_run() {
    for (import, unrun, whole) in [("import more", json!([]), 2), ("", json!(["more.py"]), 3)] {
        let mut project = Project::with_files(FILES);
        let work =
            format!("{MEND_ZERO}; echo '{import}' >>calc.py; echo 'x = 1' >more.py; {NEW_TEST}");
        let run = project
            .set("verify", "python3 -B -m unittest")
            .worker(&work)
            .run()
            .finishes("proven");
        let listed = run.result["observed"]["proof"]["unrun_source"].clone();
        assert_eq!((listed, project.note("whole").len()), (unrun, whole));
    }
}

#[test]
fn a_slow_suite_keeps_its_baseline_and_leaves_the_verifier_its_time() {
    // Each run takes 35 of the 120 minutes.
    let mut project = with_suite("");
    let run = project
        .set("verify", "echo 2100 >>$NOTES/clock; sh suite.sh")
        .set("idle-seconds", "7200")
        .run()
        .finishes("checked");
    assert_eq!(run.result["observed"]["before"]["tests"]["failed"], 1);
    assert_eq!(project.note("clock").lines().count(), 2);
    assert_has(
        &run.stderr,
        &["Not proven by `verify`: too little time was left"],
    );
}
