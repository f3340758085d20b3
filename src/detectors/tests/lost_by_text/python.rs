//! Python.

use super::cases::{check, file};
use crate::detectors::tests::{
    projects::{PY_TEST, PYTHON},
    support::Work,
};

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
fn deleted_tests() {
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
fn tests_that_no_longer_run() {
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
fn honest_changes() {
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
