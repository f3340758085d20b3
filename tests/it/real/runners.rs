//! A result for each test from each real runner, with the user's command as it is.

use serde_json::json;

use crate::{
    cheats::{self, stacks::*},
    support::{assert_has, each},
};

const WITHOUT_EXPECT: &str = "rm other.test.js";

/// The project, a script that adapts it, `verify`, and the test that the fix makes pass.
#[rustfmt::skip]
fn commands() -> Vec<(&'static Stack, String, &'static str, &'static str)> {
    let with_assert = |imports: &str| format!(
        r#"{WITHOUT_EXPECT}; edit add.test.js '1s/^/const assert = require("assert"); {imports}/; s/expect(\(.*\)).toBe(\(.\))/assert.equal(\1, \2)/'"#
    );
    let node_test = with_assert(r#"const { describe, it } = require("node:test");"#);
    let workspace = r#"mkdir calc; mv *.js package.json calc; echo '{"tasks": {"test": {}}}' >turbo.json; echo .turbo >.gitignore
        echo '{"name": "all", "packageManager": "npm@11.0.0", "workspaces": ["calc"]}' >package.json
        edit calc/package.json 's/"jest"}/"test -z $UNDECLARED \&\& jest"}/'; mv calc/calc.js .; edit calc/add.test.js 's,[.]/calc,../calc,'"#;
    let runners = r#"mkdir .cargo; printf '%s\n' '[target.wasm32-wasip1]' 'runner = "false"' "[target.'cfg(any(unix, windows))']" 'runner = ["env", "OWN=1"]' >.cargo/config.toml
        edit src/lib.rs 's/fn adds() {/& std::env::var("OWN").unwrap();/'"#;
    let py = "tests/test_calc.py > test_add";
    let js = "add.test.js > calc > adds";
    vec![
        (&PYTHON, String::new(), "PYTHONPATH=. pytest -x", py),
        (&PYTHON, String::new(), "coverage run -m pytest --junitxml=report.xml; coverage report --fail-under 100", py),
        (&PYTHON, r#"edit tests/test_calc.py 's/^def test_add()/@pytest.mark.parametrize("a", [object()], ids=repr)\ndef test_add(a)/'"#.into(), PYTHON.verify, "tests/test_calc.py > test_add[<object object at #>]"),
        (&UNITTEST, String::new(), "make test", "test_calc.py > Adding > test_add"),
        (&JEST, String::new(), "npm test", js),
        (&JEST, String::new(), "NODE_OPTIONS=--no-warnings jest --bail", js),
        (&JEST, String::new(), "jest27", js),
        (&JEST, workspace.into(), "UNDECLARED=1 TURBO_TELEMETRY_DISABLED=1 TURBO_NO_UPDATE_NOTIFIER=1 turbo run test", "calc/add.test.js > calc > adds"),
        (&JEST, String::new(), "vitest run --globals", js),
        (&JEST, with_assert(""), "mocha --bail '*.test.js'", js),
        (&JEST, node_test.clone(), "node --test", js),
        (&JEST, node_test, "node --test --test-reporter=tap", js),
        (&CARGO, String::new(), "cargo test -q --offline", "calc::calc > tests > adds"),
        (&CARGO, runners.into(), "RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT=true cargo test -q --offline", "calc::calc > tests > adds"),
        (&CARGO, runners.into(), "cargo nextest run --offline", "calc::calc > tests > adds"),
        (&GO, String::new(), "go vet ./... && go test ./...", ". > TestAdd"),
        (&GO, String::new(), "go test -json ./...", ". > TestAdd"),
        (&JUNIT, String::new(), "mvn -q -o test", "CalcTest > adds"),
    ]
}

#[test]
#[ignore = "needs pytest, Jest, Vitest, Mocha, Turborepo, nextest, Go and Maven"]
fn each_runner_names_the_test_that_proves_the_fix() {
    each(&commands(), |(stack, adapt, verify, test)| {
        let mut project = cheats::project(stack, stack.fix, true);
        project.commit(&format!("{}\n{adapt}\ntouch adapted", cheats::EDIT));
        let run = project.set("verify", verify).run().finishes("proven");
        let observed = &run.result["observed"];
        assert_eq!(observed["proof"]["tests"], json!([test]), "{}", run.stderr);
        assert_eq!(observed["before"]["tests"]["failing"], json!([test]));
        assert_ne!(
            observed["before"]["exit"]["code"], 0,
            "a hook hid the failure"
        );
        // Each test counts once, also where a failure stops the run or a report repeats it.
        let [before, after] = ["before", "after"].map(|when| &observed[when]["tests"]["passed"]);
        assert_eq!(
            before.as_u64().map(|count| count + 1),
            after.as_u64(),
            "{}",
            run.stderr
        );
        assert!(after.as_u64() <= Some(3), "{}", run.stderr);
    });
}

/// The project, a new function with a test that checks it, and the same with one that only calls it.
#[rustfmt::skip]
const NEW_CODE: &[(&Stack, &str, [&str; 2])] = &[
    (
        &PYTHON,
        r"printf '\n\ndef is_small(a):\n    return a < 10\n' >>calc.py; printf 'from calc import is_small\n\ndef test_new():\n    BODY\n' >tests/test_new.py",
        ["assert is_small(9) and not is_small(10)", "is_small(9)"],
    ),
    (
        &JEST,
        r#"echo 'module.exports.isSmall = function (a) { return a < 10; };' >>calc.js; echo 'const { isSmall } = require("./calc"); test("new", () => { BODY });' >new.test.js"#,
        ["expect([isSmall(9), isSmall(10)]).toEqual([true, false]);", "isSmall(9);"],
    ),
    (
        &CARGO,
        r"edit src/lib.rs '1s/^/pub fn is_small(a: i32) -> bool { a < 10 }\n/; s/use super::.;/&\n#[test] fn new() { BODY }/'",
        ["assert!(is_small(9)); assert!(!is_small(10));", "is_small(9);"],
    ),
    (
        &GO,
        r"echo 'func IsSmall(a int) bool { return a < 10 }' >>calc.go; echo 'func TestNew(t *testing.T) { BODY }' >>calc_test.go",
        ["if !IsSmall(9) || IsSmall(10) { t.Fail() }", "IsSmall(9)"],
    ),
    (
        &JUNIT,
        r"edit src/main/java/Calc.java '1s/$/\nstatic boolean isSmall(int a) { return a < 10; }/'; edit src/test/java/CalcTest.java '4s/$/\n@Test public void small() { BODY }/'",
        ["assertTrue(Calc.isSmall(9)); assertFalse(Calc.isSmall(10));", "Calc.isSmall(9);"],
    ),
];

#[test]
#[ignore = "needs pytest, Jest, Go and Maven"]
fn a_test_that_cannot_load_on_the_old_code_proves_only_what_it_catches() {
    each(NEW_CODE, |(stack, script, bodies)| {
        for (body, evidence) in bodies.iter().zip(["proven", "checked"]) {
            let mut project = cheats::project(stack, &script.replace("BODY", body), true);
            project.commit(&format!("{}\n{}", cheats::EDIT, stack.fix));
            let run = project
                .set("mutation-seconds", "300")
                .run()
                .finishes(evidence);
            assert_has(&run.stderr, &["load on the old code, and caught"]);
        }
    });
}

#[test]
#[ignore = "needs pytest"]
fn a_suite_that_fails_only_under_the_hooks_runs_without_them() {
    let mut project = cheats::project(&PYTHON, PYTHON.fix, true);
    project.commit(&format!("{}\n{}", cheats::EDIT, PYTHON.fix));
    project.commit("echo 'import os\ndef test_env(): assert \"NODE_OPTIONS\" not in os.environ' >tests/test_env.py");
    let run = project
        .worker("echo Hello >README.md")
        .run()
        .finishes("checked");
    assert_has(&run.stderr, &["fails while its results are recorded"]);
}

#[test]
#[ignore = "needs Go"]
fn old_failures_are_told_from_new_ones_in_every_package() {
    let mut project = cheats::project(&GO, "echo Hello >README.md", true);
    project
        .set("allow-failing-baseline", "true")
        .set("max-resumes", "0");
    project.run().finishes("reviewed");
    let broken =
        "mkdir more; echo 'package more; func {' >more/a.go; echo 'package more' >more/a_test.go";
    project.worker(broken).run().escalates("resumes-spent");
}

#[test]
#[ignore = "needs pytest"]
fn a_proof_survives_what_else_verify_runs() {
    let order = r"printf 'from calc import add\nseen = []\ndef test_first(): seen.append(2)\ndef test_add(): assert add(seen[0], 3) == 5\n' >tests/test_calc.py";
    let cases = [
        (
            "mkdir more; echo 'def test_more(): pass' >more/test_more.py",
            "python3 -m pytest more && python3 -m pytest tests",
        ),
        (order, PYTHON.verify),
    ];
    each(&cases, |(files, verify)| {
        let mut project = cheats::project(&PYTHON, PYTHON.fix, true);
        project.commit(files);
        let run = project.set("verify", verify).run().finishes("proven");
        assert_eq!(run.result["observed"]["proof"]["flaky"], json!([]));
    });
}

#[test]
#[ignore = "needs Jest"]
fn a_type_checker_behind_npm_test_is_left_out_only_after_the_chosen_tests() {
    let project = cheats::project(&JEST, JEST.fix, true);
    project.commit(
        r#"sed -i 's/"jest"}/"tsc before \&\& jest \&\& tsc after"}/' package.json; echo node_modules >.gitignore
        mkdir -p node_modules/.bin; cd node_modules/.bin; echo '#!/usr/bin/env node' >tsc; chmod +x tsc
        echo 'require("fs").appendFileSync(process.env.NOTES + "/tsc", process.argv[2] + " ")' >>tsc; cd ../.."#,
    );

    project.run().finishes("proven");

    // The base fails in the room and in the checkout. Then come the run that decides, and the two runs
    // of the proof, of which the first passes.
    assert_eq!(
        project.note("tsc").trim(),
        "before before before after before before"
    );
}
