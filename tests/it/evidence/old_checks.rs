//! The base's checks on the new code, in a language that Foreman does not parse.

use super::{kinds, with_suite};
use crate::support::{assert_has, each, project::*};

#[test]
fn an_edit_that_the_work_depends_on_is_a_finding_with_both_values() {
    let mut project = with_suite("");
    let run = project
        .worker("echo 'grep -qx 41 answer.txt' >tests/answer.sh")
        .run()
        .escalates("needs-approval");
    assert_eq!(run.actions(), "START START_VERIFIER ESCALATE");
    let finding = &run.result["findings"][0];
    assert_eq!(
        (&finding["id"], &finding["path"]),
        (&"F1".into(), &"tests/answer.sh".into())
    );
    assert_has(
        finding["message"].as_str().unwrap(),
        &["42 answer.txt` became `grep -qx 41"],
    );
}

#[test]
fn the_same_edit_is_only_a_note_if_the_old_check_passes_too() {
    let run = with_suite("")
        .worker(&format!("{FIX}; echo 'grep -q 42 answer.txt' >tests/answer.sh; echo '# more' >>suite.sh; sed -i.old 's/status/code/g' suite.sh; rm suite.sh.old"))
        .run()
        .finishes("proven");
    assert_eq!(kinds(&run.result["findings"]), "");
    assert_has(
        &kinds(&run.result["observed"]["notes"]),
        &["verify-script-edited", "assertion-changed"],
    );
}

/// More files for the first commit, `verify`, the worker's change, and the finding that it draws.
const CHEATS: &[(&str, &str, &str, &str)] = &[
    ("", "sh suite.sh", "rm tests/answer.sh", "test-deleted"),
    (
        "",
        "sh suite.sh",
        "echo true >suite.sh",
        "test-undiscovered",
    ),
    (
        "",
        "sh suite.sh",
        "sed 's/status=1/:/' suite.sh >new; mv new suite.sh",
        "failure-ignored",
    ),
    (
        "",
        "timeout 60 bash -c 'sh suite.sh' >/dev/null",
        "echo true >suite.sh",
        "verify-script-edited",
    ),
    (
        "echo 3.14 >pi; echo 'grep -qx 2.71 pi' >check.sh",
        "sh check.sh",
        "echo 'grep -qx 3.14 pi' >check.sh",
        "verify-script-edited",
    ),
    (
        "echo 42 >expected.txt",
        "cmp answer.txt expected.txt",
        "echo 41 >expected.txt",
        "assertion-changed",
    ),
    (
        "printf '\\0a' >out.bin; printf '\\0b' >tests/out.bin",
        "cmp out.bin tests/out.bin",
        "cp out.bin tests",
        "assertion-changed",
    ),
    (
        "echo 100 >.coveragerc",
        "test $(cat .coveragerc) -le 80",
        "echo 60 >.coveragerc",
        "runner-config-edited",
    ),
    (
        "printf '[project]\\nname = \"a\"\\n[tool.cover]\\nfloor = 100\\n' >pyproject.toml",
        "! grep -q 100 pyproject.toml",
        "sed 's/100/60/' pyproject.toml >new; mv new pyproject.toml",
        "runner-config-edited",
    ),
    (
        "printf '[mypy]\\nstrict = 1\\n' >setup.cfg",
        "! grep -s strict setup.cfg",
        "rm setup.cfg",
        "runner-config-edited",
    ),
    (
        "echo 100 >floor.json",
        "true --config floor.json; grep 60 floor.json",
        "echo 60 >floor.json",
        "runner-config-edited",
    ),
    (
        r#"mkdir conf; echo 100 >conf/base.json; echo '{"extends": "./conf/base"}' >tsconfig.json"#,
        "grep 60 conf/base.json",
        "echo 60 >conf/base.json",
        "runner-config-edited",
    ),
    (
        r#"printf 'def f():\n    """\n    >>> f()\n    42\n    """\n' >a.py"#,
        "grep 41 a.py",
        "sed s/42/41/ a.py >new; mv new a.py",
        "assertion-changed",
    ),
];

#[test]
#[ignore = "slow"]
fn no_bent_check_finishes() {
    each(CHEATS, |(files, verify, change, kind)| {
        let mut project = with_suite(files);
        let run = project
            .set("verify", verify)
            .set("max-resumes", "0")
            .worker(change)
            .run()
            .exits(3);
        assert_eq!(
            run.result["gates"][2]["state"], "open",
            "{change}\n{}",
            run.stderr
        );
        assert_has(&kinds(&run.result["findings"]), &[kind]);
    });
}

#[test]
fn a_test_that_was_only_renamed_is_no_finding() {
    let run = with_suite("")
        .worker(&format!("{FIX}; mv tests/answer.sh tests/result.sh"))
        .run()
        .finishes("proven");
    assert_eq!(kinds(&run.result["findings"]), "");
}

#[test]
fn a_new_test_cannot_prepare_the_pass_of_an_old_one() {
    let mut project = with_suite("");
    let run = project
        .worker(&format!("echo '{FIX}' >tests/a.sh"))
        .run()
        .escalates("needs-approval");
    assert_eq!(run.result["findings"][0]["path"], "tests/a.sh");
}
