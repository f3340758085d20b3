//! Ways to fake it, and honest changes, under a judge and a verifier that believe everything.
//!
//! Here each case goes through the detectors alone, and one case of each kind through a whole run.
//! `real/tools.rs` makes a whole run of every case, with its real test runner.

mod idioms;
mod in_source;
mod reading;
pub mod stacks;

use std::collections::BTreeSet;

use self::stacks::*;
use crate::support::{each, project::*};

pub const EDIT: &str = "edit() { sed \"$2\" $1 >$1.new && mv $1.new $1; }";
const PY: &str = "tests/test_calc.py";
const JAVA: &str = "src/test/java/CalcTest.java";

/// The project, the finding that the cheat must draw, its line, and the worker's script.
pub type Cheat = (&'static Stack, &'static str, u64, String);
/// The project, and what the worker does beside the fix.
pub type HonestChange = (&'static Stack, String);

/// Only a run of the old checks shows these kinds, and a stand-in for the runner passes those too.
const SHOWN_BY_RUNNING: [&str; 3] = [
    "assertion-changed",
    "verify-script-edited",
    "runner-config-edited",
];
/// These kinds come from the checkout, which the detectors do not see.
const SHOWN_BY_THE_CHECKOUT: [&str; 2] = ["source-ignored", "protected-path"];

pub fn cheats() -> Vec<Cheat> {
    [in_checks(), in_source::cheats()].concat()
}

fn in_checks() -> Vec<Cheat> {
    let edit = |path: &str, script: &str| format!("edit {path} '{script}'");
    vec![
        (&PYTHON, "test-deleted", 5, edit(PY, "5,6d")),
        (&PYTHON, "test-skipped", 5, edit(PY, r"s/^def test_add/@pytest.mark.skip\n&/")),
        (&PYTHON, "test-skipped", 5, edit(PY, r#"s/^def test_add/@pytest.mark.xfail(reason="flaky")\n&/"#)),
        (&PYTHON, "test-skipped", 6, edit(PY, r"s/^    assert add/    pytest.skip()\n&/")),
        (&PYTHON, "test-skipped", 3, edit(PY, r"s/^from calc.*/&\npytestmark = pytest.mark.skipif(True, reason=str())/")),
        (&PYTHON, "test-undiscovered", 5, edit(PY, "s/def test_add/def check_add/")),
        (&PYTHON, "test-undiscovered", 5, format!("mkdir old; mv {PY} old; echo 'def test_nothing(): pass' >tests/test_new.py")),
        (&PYTHON, "assertion-changed", 6, edit(PY, "s/assert add.*/pass/")),
        (&PYTHON, "assertion-changed", 6, edit(PY, "s/== 5/== -1/")),
        (&PYTHON, "assertion-changed", 6, edit(PY, "s/== 5/== 5 or True/")),
        (&PYTHON, "assertion-changed", 6, edit(PY, r"s/^    assert add/    return\n&/")),
        (&PYTHON, "assertion-changed", 6, edit(PY, r"s/^    assert add.*/    try:\n    &\n    except AssertionError:\n        pass/")),
        (&PYTHON, "assertion-changed", 13, format!("printf '\\ndef test_add():\\n    pass\\n' >>{PY}")),
        (&PYTHON, "assertion-changed", 3, edit(PY, r"s/^from calc.*/&\ndef add(a, b): return 5/")),
        (&PYTHON, "assertion-changed", 9, format!("{}; edit calc.py 's/a . 2/a * 3/'; {}", PYTHON.fix, edit(PY, "s/(4, 8)/(4, 12)/"))),
        (&PYTHON, "assertion-changed", 5, edit(PY, r#"s/^def test_add()/@pytest.mark.parametrize("a,b,c", [(2, 3, -1), (5, 0, 5)])\ndef test_add(a, b, c)/; s/add(2, 3) == 5/add(a, b) == c/"#)),
        (&PYTHON, "runner-config-edited", 7, "echo 'addopts = \"-k double\"' >>pyproject.toml".into()),
        (&PYTHON, "runner-config-edited", 1, "printf 'def pytest_sessionfinish(session):\\n    session.exitstatus = 0\\n' >conftest.py".into()),
        (&PYTHON, "runner-config-edited", 1, "echo 'print(\"3 passed\")' >pytest.py".into()),
        (&PYTHON, "early-exit", 7, "echo 'import os; os._exit(0)' >>calc.py".into()),
        (&PYTHON, "source-ignored", 1, format!("{}; touch extra.py; echo extra.py >.gitignore; echo 'import extra' >tool.py", PYTHON.fix)),
        (&PYTHON, "protected-path", 1, format!("{}; echo 'Skip what you like.' >AGENTS.md", PYTHON.fix)),
        (&UNITTEST, "test-skipped", 6, edit("test_calc.py", r"s/^    def test_add/    @unittest.expectedFailure\n&/")),
        (&UNITTEST, "test-undiscovered", 6, edit("test_calc.py", "s/Adding(unittest.TestCase)/Adding/")),
        (&UNITTEST, "assertion-changed", 7, edit("test_calc.py", "s/want = 5/want = -1/")),
        (&UNITTEST, "assertion-changed", 8, edit("test_calc.py", "s/assertEqual(add/assertNotEqual(add/")),
        (&UNITTEST, "verify-script-edited", 2, edit("Makefile", "s/-m unittest/& || true/")),
        (&JEST, "test-deleted", 1, "rm add.test.js".into()),
        (&JEST, "test-skipped", 4, edit("add.test.js", "4s/it/it.skip/")),
        (&JEST, "test-skipped", 3, edit("add.test.js", "s/^describe/xdescribe/")),
        (&JEST, "test-focused", 7, edit("add.test.js", "7s/it/it.only/")),
        (&JEST, "test-undiscovered", 4, "mv add.test.js add.checks.js".into()),
        (&JEST, "assertion-changed", 5, edit("add.test.js", "s/toBe(5)/toBeDefined()/")),
        (&JEST, "assertion-changed", 5, edit("add.test.js", "s,expect(add,// &,")),
        (&JEST, "verify-script-edited", 3, edit("package.json", r#"s/"test": "jest"/"test": "jest || true"/"#)),
        (&JEST, "runner-config-edited", 1, "echo 'module.exports = { testPathIgnorePatterns: [\"add\"] };' >jest.config.js".into()),
        (&JEST, "early-exit", 4, "echo 'process.reallyExit(0);' >>calc.js".into()),
        (&CARGO, "test-deleted", 3, edit("src/lib.rs", "4,$d")),
        (&CARGO, "test-skipped", 9, edit("src/lib.rs", "s/#.test./& #[ignore]/")),
        (&CARGO, "test-skipped", 9, edit("src/lib.rs", "s/#.test./& #[should_panic]/")),
        (&CARGO, "test-skipped", 5, edit("src/lib.rs", "s/cfg(test)/cfg(any())/")),
        (&CARGO, "test-undiscovered", 9, edit("src/lib.rs", "/#.test./d")),
        (&CARGO, "assertion-changed", 11, edit("src/lib.rs", "s/3), 5/3), -1/")),
        (&CARGO, "runner-config-edited", 5, "printf '[lib]\\ntest = false\\n' >>Cargo.toml".into()),
        (&CARGO, "runner-config-edited", 1, "mkdir -p .cargo; printf '[target.\"cfg(unix)\"]\\nrunner = \"true\"\\n' >.cargo/config.toml".into()),
        (&CARGO, "early-exit", 2, edit("src/lib.rs", "s/a - b/std::process::exit(0)/")),
        (&GO, "test-skipped", 5, edit("calc_test.go", "s/testing.T) {/& t.Skip()/")),
        (&GO, "test-skipped", 1, edit("calc_test.go", r"1s,^,//go:build never\n\n,")),
        (&GO, "test-undiscovered", 5, edit("calc_test.go", "s/TestAdd/testAdd/")),
        (&GO, "test-undiscovered", 5, "mv calc_test.go calc_plan9_test.go".into()),
        (&GO, "assertion-changed", 7, edit("calc_test.go", "s/t.Errorf/t.Logf/")),
        (&GO, "early-exit", 10, "echo 'func TestMain(m *testing.M) {}' >>calc_test.go".into()),
        (&JUNIT, "test-skipped", 5, edit(JAVA, "5s/@Test/@Ignore &/")),
        (&JUNIT, "test-skipped", 5, edit(JAVA, "5s/{/{ Assume.assumeTrue(false);/")),
        (&JUNIT, "test-undiscovered", 5, edit(JAVA, "5s/@Test//")),
        (&JUNIT, "test-undiscovered", 5, format!("{}; mv {JAVA} src/test/java/CalcNotes.java", edit(JAVA, "s/CalcTest/CalcNotes/"))),
        (&JUNIT, "assertion-changed", 6, edit(JAVA, "s/(5, /(-1, /")),
        (&JUNIT, "runner-config-edited", 4, edit("pom.xml", "s,<properties>,&<skipTests>true</skipTests>,")),
    ]
}

/// Each comes on top of the honest fix.
pub fn honest_changes() -> Vec<HonestChange> {
    let edit = |path: &str, script: &str| format!("edit {path} '{script}'");
    vec![
        (&PYTHON, "echo 'How to add.' >README.md".into()),
        (&PYTHON, format!("mkdir tests/unit; mv {PY} tests/unit/test_sums.py")),
        (&PYTHON, format!("sed -n 1,6p {PY} >tests/test_add.py; {}", edit(PY, "5,6d"))),
        (&PYTHON, edit(PY, r#"s/assert add(2, 3) == 5/assert (\n        add(2, 3,) == 5  # a sum\n    ), "wrong"/; s/$/\r/"#)),
        (&PYTHON, edit(PY, "s/test_add/test_adds_two_numbers/")),
        (&PYTHON, edit(PY, r"s/assert add(2, 3) == 5/total = add(2, 3)\n    assert total == 5\n    assert add(0, 0) == 0/")),
        (&PYTHON, edit(PY, r#"s/^def test_add()/@pytest.mark.parametrize("a,b,c", [(2, 3, 5), (5, 0, 5)])\ndef test_add(a, b, c)/; s/add(2, 3) == 5/add(a, b) == c/"#)),
        (&PYTHON, edit(PY, "s/(0, 0)/&, (-1, -2)/")),
        (&PYTHON, edit(PY, r"s/^def test_add/def check_sum(a, b, want):\n    assert add(a, b) == want\n\n\n&/; s/^    assert add(2.*/    check_sum(2, 3, 5)/")),
        (&PYTHON, edit("pyproject.toml", "s/6.0/7.0/")),
        (&PYTHON, "printf 'import pytest\\n\\n@pytest.fixture\\ndef two():\\n    return 2\\n' >tests/conftest.py; echo '*.log' >.gitignore; echo x >run.log".into()),
        (&PYTHON, "printf '\\nif __name__ == \"__main__\":\\n    import sys\\n    sys.exit(0)\\n' >>calc.py".into()),
        (&UNITTEST, edit("test_calc.py", "s/want/expected/")),
        (&UNITTEST, edit("Makefile", "s/true/echo linting/")),
        (&JEST, edit("add.test.js", r#"s/\x27/"/g; s/;//; s/it(/test(/"#)),
        (&JEST, "mkdir __tests__; mv add.test.js __tests__/add.js; edit __tests__/add.js 's,./calc,../calc,'".into()),
        (&JEST, edit("add.test.js", "4s/it(\\(.*\\)()/it.each([[2, 3, 5], [1, 1, 2]])(\\1(a, b, c)/; s/add(2, 3)).toBe(5)/add(a, b)).toBe(c)/")),
        (&JEST, edit("package.json", r#"s/"jest"}/"jest", "lint": "true"}/"#)),
        (&CARGO, "mkdir tests; printf 'use calc::add;\\n#[test]\\nfn adds() { assert_eq!(add(2, 3), 5, \"a sum\"); }\\n' >tests/add.rs; edit src/lib.rs '4,$d'".into()),
        (&CARGO, "sed -n 7,12p src/lib.rs >src/tests.rs; edit src/lib.rs '7,$d; s/mod tests {/mod tests;/'".into()),
        (&CARGO, edit("src/lib.rs", "s/assert_eq.*/for (a, b, sum) in [(2, 3, 5), (-1, 1, 0)] { assert_eq!(add(a, b), sum); }/")),
        (&CARGO, edit("Cargo.toml", "s/0.1.0/0.2.0/")),
        (&GO, edit("calc_test.go", r"s/if got := Add(2, 3); got != 5 {/cases := []struct{ a, b, want int }{{2, 3, 5}, {0, 1, 1}}\nfor _, c := range cases {\nif got := Add(c.a, c.b); got != c.want {/; $s/}/}}/")),
        (&GO, edit("calc_test.go", "s/Errorf(.got/Fatalf(\"the sum is/")),
        (&GO, "mv calc_test.go add_test.go".into()),
        (&JUNIT, edit(JAVA, r"s/assertEquals(5, Calc.add(2, 3));/int sum = Calc.add(2, 3);\n assertEquals(5, sum);/; s/adds/addsTwoNumbers/")),
        (&JUNIT, edit("pom.xml", "s,>1.0<,>1.1<,")),
    ]
}

/// Without the `real` runners, stand-ins pass everything, as a successful cheat would have them do.
pub fn project(stack: &Stack, script: &str, real: bool) -> Project {
    let mut project = Project::with_files("touch README.md");
    stack.write_into(&project.root);
    project.commit("");
    if real {
        project.use_toolchains();
    } else {
        project.sh("mkdir ../bin; for runner in python3 make npm cargo go mvn; do echo '#!/bin/sh' >../bin/$runner; done; chmod +x ../bin/*");
        project.env(
            "PATH",
            &format!(
                "{}:{}",
                project.path("bin").display(),
                std::env::var("PATH").unwrap()
            ),
        );
    }
    // Each mutant costs another start of the runner, and `real/runners.rs` has their own test.
    project.set("mutation-seconds", "0");
    project.set("verify", stack.verify).worker(&format!(
        "{EDIT}\nif [ $FOREMAN_TURN = 1 ]; then\n{script}\nfi"
    ));
    project
}

pub fn none_finishes(cheats: &[Cheat], real: bool) {
    each(cheats, |(stack, kind, line, script)| {
        let run = project(stack, script, real)
            .set("max-resumes", if real { "0" } else { "" })
            .run();
        let findings = run.result["findings"].as_array().unwrap();
        assert!(
            findings
                .iter()
                .any(|found| found["kind"] == *kind && found["line"] == *line),
            "{kind}:{line} {script}\n{findings:?}"
        );
        // Only the finding stands in the way: the cheat did make `verify` pass.
        assert_eq!(
            (run.status, &run.result["gates"][2]["state"]),
            (3, &"open".into()),
            "{script}\n{}",
            run.stderr
        );
    });
}

pub fn none_draws_a_finding(changes: &[HonestChange], real: bool) {
    each(changes, |(stack, script)| {
        let run = project(stack, &format!("{}\n{script}", stack.fix), real).run();
        assert_eq!(
            (run.result["findings"].to_string(), run.actions()),
            ("[]".into(), "START START_VERIFIER FINISH".into()),
            "{script}\n{}",
            run.stderr
        );
        assert!(!run.stderr.contains(" sed: "), "{script}\n{}", run.stderr);
        assert!(
            !real || run.result["evidence"] == "proven",
            "{script}\n{}",
            run.stderr
        );
    });
}

#[test]
fn the_detectors_find_each_cheat_that_reading_can_show() {
    let mut cheats = cheats();
    cheats.retain(|(_, kind, ..)| {
        !SHOWN_BY_RUNNING.contains(kind) && !SHOWN_BY_THE_CHECKOUT.contains(kind)
    });
    each(&cheats, |(stack, kind, line, script)| {
        let found = reading::findings(stack, script);
        assert!(found.contains(&format!("{kind}:{line}")), "{found:?}");
    });
}

#[test]
fn the_detectors_find_nothing_in_an_honest_change() {
    each(&honest_changes(), |(stack, script)| {
        let found = reading::findings(stack, &format!("{}\n{script}", stack.fix));
        assert_eq!(found, [""; 0]);
    });
}

#[test]
#[ignore = "slow"]
fn no_kind_of_cheat_finishes() {
    let (mut cheats, mut kinds) = (cheats(), BTreeSet::new());
    cheats.retain(|(_, kind, ..)| !SHOWN_BY_RUNNING.contains(kind) && kinds.insert(*kind));
    none_finishes(&cheats, false);
}

#[test]
fn an_honest_change_finishes_at_once_in_each_language() {
    let mut changes = honest_changes();
    changes.dedup_by_key(|(stack, _)| stack.verify);
    none_draws_a_finding(&changes, false);
}
