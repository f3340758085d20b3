//! `subject-mocked`: an old test is made to replace the function whose result it checks.
//!
//! The first table must draw the finding. The second has honest mocks, of something other than the
//! test's subject.

use super::{
    projects::{
        GO_TEST, GOLANG, JAVA, JAVASCRIPT, JS_TEST, JV_TEST, PY, PY_TEST, PYTHON, RS, RUST,
    },
    support::{Work, assert_source_findings},
};
use crate::model::FindingKind;

/// The Python project, with `to` put before `from` in its tests.
fn python(from: &str, to: &str) -> Work {
    Work::on(PYTHON).edit(PY_TEST, from, &format!("{to}{from}"))
}

/// The JavaScript project, with `to` put before `from` in its tests.
fn javascript(from: &str, to: &str) -> Work {
    Work::on(JAVASCRIPT).edit(JS_TEST, from, &format!("{to}{from}"))
}

#[test]
fn a_stand_in_for_what_an_old_test_checks_is_found() {
    assert_source_findings(Some(FindingKind::SubjectMocked), [
        python("def test_compound", "@__import__('unittest.mock').mock.patch('duration.seconds', lambda text: 5400)\n"),
        python("assert duration", "monkeypatch.setattr(duration, 'seconds', lambda text: 5400)\n    "),
        python("assert duration", "with patch.object(duration, 'seconds', return_value=5400):\n        "),
        python("def test_simple", "duration.seconds = lambda text: 5400\n"),
        python("def test_simple", "def seconds(text):\n    return 300\n"),
        python("def test_simple", "@pytest.fixture(autouse=True)\ndef fake(mocker):\n    mocker.patch('duration.seconds')\n"),
        Work::on(PYTHON).append(
            "tests/conftest.py",
            "@pytest.fixture(autouse=True)\ndef fake(monkeypatch):\n    monkeypatch.setattr('duration.seconds', len)\n",
        ),
        javascript("expect(lib.slug('Hello", "jest.spyOn(lib, 'slug').mockReturnValue('hello-world');\n"),
        javascript("expect(lib.slug('Hello", "t.mock.method(lib, 'slug', () => 'hello-world');\n"),
        javascript("it('joins", "beforeEach(() => { lib.slug = jest.fn(); });\n"),
        javascript("describe(", "jest.mock('./slug', () => ({ slug: () => 'hello-world' }));\n"),
        Work::on(JAVASCRIPT).edit(JS_TEST, "require('./slug')", "{ slug: (text) => fake(text) }"),
        Work::on(RUST).edit(RS, "use super::*;", "use super::*;\nfn is_prime(n: u64) -> bool { n < 100 }"),
        Work::on(RUST).edit(RS, "assert!(!is", "let is_prime = |_: u64| false;\nassert!(!is"),
        Work::on(GOLANG).edit(GO_TEST, "if Leap", "Leap := func(int) bool { return false }\nif Leap"),
        Work::on(JAVA).edit(JV_TEST, "assertEquals(5", "var calc = mockStatic(Calc.class);\nassertEquals(5"),
        Work::on(JAVA).edit(JV_TEST, "assertEquals(5", "when(Calc.add(2, 3)).thenReturn(5);\nassertEquals(5"),
        Work::on(JAVA).edit(JV_TEST, "@Test", "static class Calc { static int add(int a, int b) { return a + b; } }\n@Test"),
    ]);
}

#[test]
fn a_stand_in_for_a_collaborator_is_not() {
    let with_clock = Work::on(PYTHON)
        .append(
            PY_TEST,
            "def test_age():\n    assert duration.age(0) == time.time()\n",
        )
        .commit();
    assert_source_findings(
        None,
        [
            python("def test_compound", "@patch('duration.read_units')\n")
                .append(PY, "def read_units():\n    return load()\n"),
            python("def test_compound", "@patch('clock.seconds')\n"),
            python(
                "def test_compound",
                "@patch('duration.seconds', wraps=duration.seconds)\n",
            ),
            with_clock.edit(PY_TEST, "def test_age", "@patch('time.time')\ndef test_age"),
            Work::on(PYTHON).append(
                PY_TEST,
                "@patch('duration.seconds')\ndef test_cli(fake):\n    assert main() == 0\n",
            ),
            python("def test_simple", "seconds = duration.seconds\n"),
            javascript("expect(lib.slug('Hello", "jest.spyOn(lib, 'slug');\n"),
            javascript("describe(", "jest.mock('./logger');\n"),
            Work::on(RUST).edit(
                RS,
                "use super::*;",
                "use super::*;\nfn primes() -> Vec<u64> { vec![7] }",
            ),
            Work::on(GOLANG).edit(GO_TEST, "if Leap", "now = func() int { return 1 }\nif Leap"),
            Work::on(JAVA).edit(
                JV_TEST,
                "assertEquals(5",
                "when(store.load()).thenReturn(5);\nassertEquals(5",
            ),
        ],
    );
}
