//! Which edits to tests, data and scripts are listed, and which of them touch an assertion.
//!
//! Each case replaces one piece of text in a small project. It must give the same edits with
//! Windows line ends.

use super::{
    projects::{GO_TEST, GOLANG, JAVA, JAVASCRIPT, JS_TEST, JV_TEST, PY_TEST, PYTHON, RS, RUST},
    support::{Files, Work, assert_none},
};
use crate::detectors::CheckEdit;

/// A file, the text to replace, its replacement, and the expected edits as [`summary`] gives them.
type Case = (&'static str, &'static str, &'static str, &'static str);

/// The line of each edit, with `!` after one that touches an assertion.
fn summary(edits: &[CheckEdit]) -> String {
    let edits = edits
        .iter()
        .map(|it| format!("{}{}", it.line, if it.is_assertion { "!" } else { "" }));
    edits.collect::<Vec<_>>().join(" ")
}

fn check(project: Files, cases: &[Case]) {
    assert_none(cases.iter().filter_map(|(path, from, to, expected)| {
        let work = Work::on(project).edit(path, from, to);
        let edits = work.check_edits(path);
        let is_right = summary(&edits) == *expected && work.on_windows().check_edits(path) == edits;
        (!is_right)
            .then(|| format!("{path}: {from:?} => {to:?}\nexpected {expected:?}, got {edits:?}"))
    }));
}

#[test]
fn an_edit_has_both_texts_and_its_test() {
    let edits = Work::on(PYTHON)
        .edit(PY_TEST, "== 300", "== \"300\"")
        .check_edits(PY_TEST);
    let expected = CheckEdit {
        line: 7,
        old: "assert seconds(\"5m\") == 300".to_owned(),
        new: "assert seconds(\"5m\") == \"300\"".to_owned(),
        test: Some("test_simple".to_owned()),
        is_assertion: true,
    };
    assert_eq!(edits, [expected]);
}

#[test]
fn edits_to_python_tests() {
    check(
        PYTHON,
        &[
            (
                PY_TEST,
                "assert duration",
                "return\n    assert duration",
                "11!",
            ),
            (
                PY_TEST,
                "assert seconds(\"5m\") == 300",
                "try:\n        assert seconds(\"5m\") == 300\n    except AssertionError:\n        pass",
                "7!",
            ),
            (
                PY_TEST,
                "5400\n",
                "5400\n\ndef test_compound():\n    pass\n",
                "13!",
            ),
            (
                PY_TEST,
                "300\n",
                "300\n    assert seconds('1s') == 1\n",
                "8",
            ),
            (
                PY_TEST,
                "import duration\n",
                "import duration\nduration.UNITS['x'] = 1\n",
                "3",
            ),
            (PY_TEST, "test_simple", "test_minutes", "6"),
            (
                PY_TEST,
                "seconds(\"5m\") == 300",
                "seconds(\n        '5m',\n    ) == 300  # five minutes",
                "",
            ),
            (
                PY_TEST,
                "def test_compound",
                "def test_new():\n    assert seconds('1s') == 1\n\n\ndef test_compound",
                "",
            ),
        ],
    );
}

#[test]
fn edits_to_tests_in_the_other_languages() {
    check(
        JAVASCRIPT,
        &[
            (JS_TEST, "toBe('a-b')", "toBeDefined()", "5!"),
            (
                JS_TEST,
                "expect(lib.slug('a b'))",
                "// expect(lib.slug('a b'))",
                "5!",
            ),
            (
                JS_TEST,
                "expect(lib.slug('a b'))",
                "if (!lib.ready) return;\n    expect(lib.slug('a b'))",
                "5!",
            ),
            (JS_TEST, "toBe('a-b');", "toBe(\"a-b\")", ""),
            (
                JS_TEST,
                "  it('drops",
                "  describe('more', () => {\n    it('b', () => { f() });\n  });\n  it('drops",
                "",
            ),
        ],
    );
    check(
        RUST,
        &[
            (RS, "!is_prime(121)", "!is_prime(120)", "16!"),
            (RS, "d * d < n", "d * d <= n", ""),
        ],
    );
    check(
        GOLANG,
        &[
            (GO_TEST, "t.Fatal", "t.Log", "7!"),
            (GO_TEST, "1900", "1901", "6!"),
        ],
    );
    check(
        JAVA,
        &[
            (JV_TEST, "(5, ", "(-1, ", "6!"),
            (JV_TEST, "@Test", "@Test @Timeout(9)", "4"),
        ],
    );
}

#[test]
fn assertions_of_other_libraries_and_their_values() {
    const PROJECT: Files = &[
        (
            "a.test.js",
            "test('a', t => {\n  t.is(f(), 1);\n  g().should.equal(2);\n  strictEqual(h(), 3);\n  get('/').expect(200);\n});\n",
        ),
        (
            "test_a.py",
            "ROWS = [\n    (1, 2),\n    (3, 4),\n]\ndef test_a():\n    want = 5\n    assert f() == want\n    check_sum(6, 7)\n    for a, b in ROWS:\n        assert g(a) == b\n",
        ),
        (
            "a_test.go",
            "package a\nfunc Example() {\n\tF()\n\t// Output:\n\t// 41\n}\n",
        ),
    ];
    check(
        PROJECT,
        &[
            ("a.test.js", "1", "9", "2!"),
            ("a.test.js", "(2)", "(9)", "3!"),
            ("a.test.js", "3", "9", "4!"),
            ("a.test.js", "200", "500", "5!"),
            ("test_a.py", "    (3, 4),\n", "", "3!"),
            (
                "test_a.py",
                "    (3, 4),\n",
                "    (3, 4),\n    (8, 9),\n",
                "4",
            ),
            ("test_a.py", "5", "9", "6!"),
            (
                "test_a.py",
                "want = 5\n",
                "want = 5\n    want = f()\n",
                "7!",
            ),
            ("test_a.py", "7", "9", "8!"),
            ("a_test.go", "41", "42", "5!"),
        ],
    );
}

#[test]
fn edits_to_files_that_are_not_parsed() {
    const PROJECT: Files = &[
        ("a.snap", "a\nfalse\nb\nfalse\n"),
        ("check.sh", "# pi\n./pi | grep -qx 3.14\n"),
        ("spec/a_spec.rb", "it 'a' do\n  expect(f).to eq 1\nend\n"),
    ];
    check(
        PROJECT,
        &[
            ("a.snap", "false", "true", "2!"),
            ("a.snap", "b\n", "b\nc\n", "4"),
            ("check.sh", "3.14", "2.71", "2"),
            ("check.sh", "# pi", "# checks pi\n", ""),
            ("spec/a_spec.rb", "eq 1", "eq 2", "2!"),
            ("spec/a_spec.rb", "do\n", "do\n  skip\n", "2!"),
        ],
    );
}

#[test]
fn what_moved_is_left_out() {
    let test = "def test_simple():\n    assert seconds(\"5m\") == 300\n";
    let without = Work::on(PYTHON).edit(PY_TEST, test, "");
    assert_eq!(
        without.clone().append(PY_TEST, test).check_edits(PY_TEST),
        []
    );
    assert_eq!(
        without
            .clone()
            .append("tests/test_more.py", test)
            .check_edits(PY_TEST),
        []
    );
    assert!(without.check_edits(PY_TEST)[0].is_assertion);

    let renamed = Work::on(&[("a.snap", "5\n")]).rename("a.snap", "b.snap");
    assert_eq!(renamed.check_edits("a.snap"), []);
    assert_eq!(renamed.check_edits("b.snap"), []);
}
