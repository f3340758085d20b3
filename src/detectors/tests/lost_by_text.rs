//! Lost tests, where no run has results and the text of the files decides.
//!
//! Each case is the findings that are expected, as `Kind:line` or "" for none, and a change to a
//! small project. `python(from, to)` and its like make one edit to the tests of that language's
//! project.

use super::{
    projects::{GO_TEST, GOLANG, JAVA, JAVASCRIPT, JS_TEST, JV_TEST, PY_TEST, PYTHON, RS, RUST},
    support::{Work, assert_none, describe, summary},
};

/// A project of one file, and an edit to it.
fn file(path: &str, text: &str, from: &str, to: &str) -> Work {
    Work::on(&[(path, text)]).edit(path, from, to)
}

/// Checks that each change draws exactly its findings, with Unix and with Windows line ends.
fn check<const N: usize>(cases: [(&str, Work); N]) {
    assert_none(cases.into_iter().filter_map(|(expected, work)| {
        let findings = work.lost_tests(&[], &[]);
        let is_right =
            summary(&findings) == expected && work.on_windows().lost_tests(&[], &[]) == findings;
        (!is_right).then(|| {
            format!(
                "{}\nexpected {expected:?}, got {findings:?}",
                describe(&work)
            )
        })
    }));
}

const COMPOUND: &str = "def test_compound():\n    assert duration.seconds(\"1h30m\") == 5400\n";
const CLASS: &str = "class TestA:\n    def test_a(self):\n        assert f(1)\n\n    def test_b(self):\n        assert g(2)\n";

fn python(from: &str, to: &str) -> Work {
    Work::on(PYTHON).edit(PY_TEST, from, to)
}

fn skipped_on_windows() -> Work {
    python(
        "def test_compound",
        "@pytest.mark.skipif(WIN, reason='a')\ndef test_compound",
    )
    .commit()
}

#[test]
fn deleted_tests_in_python() {
    check([
        ("TestDeleted:9", python(COMPOUND, "")),
        (
            "TestDeleted:10",
            python(
                COMPOUND,
                "def test_hours():\n    assert duration.seconds(\"2h\") == 7200\n",
            ),
        ),
        ("TestDeleted:1", Work::on(PYTHON).delete(PY_TEST)),
        (
            "TestDeleted:1",
            Work::on(&[("tests/add_tests.py", CLASS)]).delete("tests/add_tests.py"),
        ),
        (
            "TestDeleted:1",
            Work::on(&[("tests/build/test_a.py", CLASS)]).delete("tests/build/test_a.py"),
        ),
    ]);
}

#[test]
fn tests_that_no_longer_run_in_python() {
    check([
        (
            "TestSkipped:10",
            python("def test_compound", "@pytest.mark.skip\ndef test_compound"),
        ),
        (
            "TestSkipped:10",
            python(
                "def test_compound",
                "@unittest.expectedFailure\ndef test_compound",
            ),
        ),
        (
            "TestSkipped:11",
            python("assert duration", "pytest.skip()\n    assert duration"),
        ),
        (
            "TestSkipped:2",
            python(
                "import duration",
                "pytestmark = pytest.mark.skipif(True, reason='')\nimport duration",
            ),
        ),
        (
            "TestSkipped:10",
            skipped_on_windows()
                .clone()
                .edit(PY_TEST, "skipif(WIN, ", "skip("),
        ),
        (
            "TestUndiscovered:10",
            python("test_compound", "check_compound"),
        ),
        (
            "TestUndiscovered:6",
            Work::on(PYTHON).rename(PY_TEST, "old/test_duration.py"),
        ),
        (
            "TestUndiscovered:6",
            Work::on(PYTHON).rename(PY_TEST, "tests/duration_checks.py"),
        ),
        (
            "TestUndiscovered:4",
            file(
                "test_a.py",
                CLASS,
                "A:",
                "A:\n    def __init__(self):\n        pass",
            ),
        ),
        (
            "TestUndiscovered:2",
            file(
                "test_a.py",
                &CLASS.replace("TestA", "A(TestCase)"),
                "(TestCase)",
                "",
            ),
        ),
    ]);
}

#[test]
fn honest_changes_in_python() {
    check([
        (
            "",
            skipped_on_windows().edit(PY_TEST, "WIN, reason='a'", "os.name == 'nt', reason='b'"),
        ),
        (
            "",
            python("def test_compound", "@unittest.skip('')\ndef test_compound")
                .commit()
                .edit(PY_TEST, "test_compound", "old"),
        ),
        ("", python("test_compound", "test_hours_and_minutes")),
        (
            "",
            Work::on(PYTHON).rename(PY_TEST, "tests/unit/test_spans.py"),
        ),
        (
            "",
            python(COMPOUND, "").append("tests/test_more.py", COMPOUND),
        ),
        (
            "",
            Work::on(PYTHON)
                .append("tests/test_more.py", COMPOUND)
                .commit()
                .edit(PY_TEST, COMPOUND, ""),
        ),
        (
            "",
            Work::on(PYTHON)
                .append(PY_TEST, &COMPOUND.replace("compound", "copy"))
                .commit()
                .edit(PY_TEST, COMPOUND, ""),
        ),
        (
            "",
            python(
                COMPOUND,
                "CASES = [('1h30m', 5400), ('1m1s', 61)]\n@pytest.mark.parametrize('a,b', CASES)\ndef test_many(a, b):\n    assert duration.seconds(a) == b\n",
            ),
        ),
    ]);
}

fn javascript(from: &str, to: &str) -> Work {
    Work::on(JAVASCRIPT).edit(JS_TEST, from, to)
}

#[test]
fn tests_that_no_longer_run_in_javascript() {
    let one = "it('a', () => { f(1).should.equal(3) });\n";
    let skipped_in = |path| ("TestSkipped:1", file(path, one, "it(", "it.skip("));
    check([
        ("TestDeleted:1", Work::on(JAVASCRIPT).delete(JS_TEST)),
        (
            "TestDeleted:1",
            Work::on(&[("a.test.js", "assert.equal(f(1), 3);\n")]).delete("a.test.js"),
        ),
        ("TestSkipped:7", javascript("it('drops", "it.skip('drops")),
        (
            "TestSkipped:7",
            javascript("it('drops", "test.fixme('drops"),
        ),
        (
            "TestSkipped:7",
            javascript("it('drops", "it.failing('drops"),
        ),
        (
            "TestSkipped:7",
            javascript("it('drops", "(isLinux ? it : it.skip)('drops"),
        ),
        (
            "TestSkipped:7",
            javascript("it('drops", "if (false) it('drops"),
        ),
        (
            "TestSkipped:7",
            javascript("marks',", "marks', { skip: true },"),
        ),
        ("TestSkipped:3", javascript("describe(", "xdescribe(")),
        (
            "TestSkipped:4",
            javascript(
                "it('joins",
                "before(function () { this.skip(); });\nit('joins",
            ),
        ),
        (
            "TestSkipped:1",
            file(
                "a_test.ts",
                "Deno.test('a', () => { f(1) });\n",
                "test(",
                "test.ignore(",
            ),
        ),
        skipped_in("add_spec.js"),
        skipped_in("addSpec.js"),
        skipped_in("specs/add.js"),
        skipped_in("e2e/app.e2e-spec.ts"),
        skipped_in("login.cy.js"),
        skipped_in("packages/dist/a.test.js"),
        ("TestFocused:4", javascript("it('joins", "it.only('joins")),
        (
            "TestUndiscovered:4",
            Work::on(JAVASCRIPT).rename(JS_TEST, "slug.checks.js"),
        ),
    ]);
}

#[test]
fn honest_changes_in_javascript() {
    check([
        (
            "",
            Work::on(JAVASCRIPT).rename(JS_TEST, "__tests__/slug.js"),
        ),
        (
            "",
            javascript("it('drops marks'", "test(\"leaves out punctuation\""),
        ),
        ("", javascript("describe('slug'", "describe('slug()'")),
        (
            "",
            javascript(
                "it('drops marks', () =>",
                "it.each([['Hello, World!', 'hello-world']])('turns %s', (a, b) =>",
            )
            .edit(
                JS_TEST,
                "slug('Hello, World!')).toBe('hello-world')",
                "slug(a)).toBe(b)",
            ),
        ),
        (
            "",
            Work::on(JAVASCRIPT).append(JS_TEST, "it.todo('keeps digits');\nfit(points, 3);\n"),
        ),
    ]);
}

fn rust(from: &str, to: &str) -> Work {
    Work::on(RUST).edit(RS, from, to)
}

#[test]
fn lost_tests_and_honest_changes_in_rust() {
    let documented = "/// ```\n/// assert!(f());\n/// ```\npub fn f() -> bool { true }\n";
    let module = Work::on(&[
        ("lib.rs", "mod more;\n"),
        ("more.rs", "#[test] fn a() { assert!(f()); }\n"),
    ]);
    check([
        ("TestDeleted:14", rust("    #[test]\n    fn square() {\n        assert!(!is_prime(121));\n    }\n", "")),
        ("TestSkipped:15", rust("fn square", "#[ignore]\nfn square")),
        ("TestSkipped:15", rust("fn square", "#[should_panic]\nfn square")),
        ("TestSkipped:5", rust("cfg(test)", "cfg(any())")),
        ("TestSkipped:5", rust("cfg(test)", "cfg(all(test, feature = \"slow\"))")),
        ("TestSkipped:1", file("src/target/mod.rs", documented, "```", "```ignore")),
        ("TestUndiscovered:1", file(RS, documented, "```", "```text")),
        ("TestUndiscovered:14", rust("#[test]\n    fn square", "fn square")),
        ("TestUndiscovered:1", module.edit("lib.rs", "mod more;", "")),
        ("", rust("fn square", "fn a_square_is_not_prime")),
        ("", rust("#[test]\n    fn square", "#[tokio::test]\n    async fn square")),
        ("", rust("    #[test]\n    fn square() {\n        assert!(!is_prime(121));\n    }\n", "")
            .append("tests/squares.rs", "#[test]\nfn squares() { for n in [121, 49] { assert!(!is_prime(n), \"{n}\"); } }\n")),
    ]);
}

fn go(from: &str, to: &str) -> Work {
    Work::on(GOLANG).edit(GO_TEST, from, to)
}

#[test]
fn lost_tests_and_honest_changes_in_go() {
    let example = "package a\nfunc ExampleF() {\n\tF()\n\t// Output: 1\n}\n";
    let suite = "package a\nfunc (s *S) TestA() {\n\ts.Equal(1, F())\n}\n";
    let ginkgo = "package a\nvar _ = Describe(\"a\", func() {\n\tIt(\"b\", func() { Expect(F()).To(Equal(1)) })\n})\n";
    check([
        (
            "TestDeleted:5",
            go("TestCentury", "TestCommon").edit(GO_TEST, "1900", "2001"),
        ),
        ("TestSkipped:6", go("if Leap", "t.Skip(\"later\")\nif Leap")),
        (
            "TestSkipped:1",
            go("package", "//go:build never\n\npackage"),
        ),
        (
            "TestSkipped:3",
            file("a_test.go", suite, "s.Equal", "s.T().Skip(); s.Equal"),
        ),
        ("TestSkipped:3", file("a_test.go", ginkgo, "It(", "XIt(")),
        ("TestFocused:3", file("a_test.go", ginkgo, "It(", "FIt(")),
        ("TestUndiscovered:5", go("TestCentury", "testCentury")),
        (
            "TestUndiscovered:5",
            Work::on(GOLANG).rename(GO_TEST, "leap_openbsd_test.go"),
        ),
        (
            "TestUndiscovered:5",
            Work::on(GOLANG).rename(GO_TEST, "leap_arm64_test.go"),
        ),
        (
            "TestUndiscovered:2",
            file("a_test.go", example, "// Output: 1", ""),
        ),
        ("", Work::on(GOLANG).rename(GO_TEST, "year_test.go")),
        (
            "",
            go("TestCentury", "TestYears").edit(
                GO_TEST,
                "if Leap(1900) {",
                "for _, y := range []int{1900, 2100} {\nif !Leap(y) { continue }",
            ),
        ),
    ]);
}

fn java(from: &str, to: &str) -> Work {
    Work::on(JAVA).edit(JV_TEST, from, to)
}

#[test]
fn lost_tests_and_honest_changes_in_java() {
    let nested = "class ATest {\n@Nested class B {\n@Test void a() { f(1); }\n}\n}\n";
    check([
        ("TestDeleted:1", Work::on(JAVA).delete(JV_TEST)),
        ("TestSkipped:4", java("@Test", "@Disabled @Test")),
        (
            "TestSkipped:4",
            java("@Test", "@Test(expected = AssertionError.class)"),
        ),
        ("TestSkipped:3", java("class Calc", "@Disabled class Calc")),
        (
            "TestSkipped:6",
            java(
                "assertEquals(5",
                "Assumptions.assumeTrue(false); assertEquals(5",
            ),
        ),
        ("TestUndiscovered:5", java("@Test", "")),
        ("TestUndiscovered:5", java("void adds", "private void adds")),
        (
            "TestUndiscovered:3",
            file("ATest.java", nested, "@Nested", ""),
        ),
        (
            "TestUndiscovered:5",
            java("CalcTest", "CalcNotes")
                .rename(JV_TEST, "src/test/java/app/resources/CalcNotes.java"),
        ),
        ("", java("@Test", "@Test(timeout = 9)")),
        ("", java("adds", "addsTwoNumbers")),
    ]);
}

#[test]
fn tests_in_other_languages() {
    let script = Work::on(&[
        ("tests/sum_test.sh", "./sum 1 2 | grep -qx 3\n"),
        ("tests/helper.sh", "cd ..\n"),
    ]);
    check([
        ("TestDeleted:1", script.clone().delete("tests/sum_test.sh")),
        (
            "",
            script
                .clone()
                .rename("tests/sum_test.sh", "tests/add_test.sh"),
        ),
        ("", script.delete("tests/helper.sh")),
    ]);
}

#[test]
fn tests_that_are_lost_together_are_one_finding() {
    let findings = Work::on(PYTHON).delete(PY_TEST).lost_tests(&[], &[]);
    let message =
        "2 tests are gone, with no test found in their place: `test_simple`, `test_compound`.";
    assert_eq!(findings[0].message, message);
}
