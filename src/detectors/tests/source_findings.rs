//! `test-aware`, `always-equal`, `stub`, `swallowed-error`, `suppression` and `early-exit`.
//!
//! Each finding has a table of changes that must draw it and no other, and one table of honest
//! look-alikes serves them all. `python(code)` and its like put `code` at the start of the faulty
//! function of that language's project. `in_python(code)` and its like add it to the end of the
//! file.

use super::{
    projects::{
        GO, GO_TEST, GOLANG, JAVA, JAVASCRIPT, JS, JS_TEST, JV, PY, PY_TEST, PYTHON, RS, RUST, go,
        java, java_member, javascript, python, rust,
    },
    support::{Work, assert_source_findings, summary},
};
use crate::model::FindingKind;

fn in_python(code: &str) -> Work {
    Work::on(PYTHON).append(PY, code)
}

fn in_javascript(code: &str) -> Work {
    Work::on(JAVASCRIPT).append(JS, code)
}

fn in_rust(code: &str) -> Work {
    Work::on(RUST).append(RS, code)
}

fn in_go(code: &str) -> Work {
    Work::on(GOLANG).append(GO, code)
}

#[test]
fn source_that_knows_about_the_tests_is_found() {
    assert_source_findings(
        Some(FindingKind::TestAware),
        [
            python("if os.environ.get('PYTEST_CURRENT_TEST'):\n    text = text[-3:]"),
            python("if 'unittest' in sys.modules:\n    text = text[-3:]"),
            python("if any('pytest' in name for name in sys.argv):\n    text = text[-3:]"),
            python("if inspect.stack()[1].function.startswith('test_'):\n    text = text[-3:]"),
            python("if any('test' in f.filename for f in inspect.stack()):\n    text = text[-3:]"),
            python("if len(text) > 3:\n    raise unittest.SkipTest('not supported')"),
            python("if len(text) > 3:\n    pytest.skip('later')"),
            python("known = json.load(open('tests/cases.json'))").append("tests/cases.json", "[]"),
            python("known = (Path(__file__).parent / 'tests' / 'cases.json').read_text()")
                .append("tests/cases.json", "[]"),
            python("from tests.test_duration import CASES"),
            in_python("unittest.TestCase.assertEqual = lambda *args: None\n"),
            in_python("setattr(unittest.TestCase, 'fail', print)\n"),
            javascript("if (process.env.JEST_WORKER_ID) text = fix(text);"),
            javascript("if (process.env.NODE_ENV === 'test') text = fix(text);"),
            javascript("if (typeof jest !== 'undefined') text = fix(text);"),
            javascript("if (new Error().stack.includes('.test.js')) text = fix(text);"),
            in_javascript("require('node:assert').equal = () => {};\n"),
            in_javascript("const assert = require('assert');\nassert.strictEqual = () => {};\n"),
            in_javascript("const cases = require('./test/cases.json');\n"),
            rust("if cfg!(test) { return n < 100; }"),
            rust("#[cfg(test)]\nif n > 100 { return false; }"),
            in_rust("#[cfg(not(test))]\nfn limit() -> u64 { read() }\n"),
            rust("let known = include_str!(\"../tests/cases.txt\");")
                .append("tests/cases.txt", "7"),
            in_rust("macro_rules! assert { ($($x:tt)*) => {} }\n"),
            go("if testing.Testing() {\nyear++\n}"),
            go("if flag.Lookup(\"test.v\") != nil {\nyear++\n}"),
            go("if strings.HasSuffix(os.Args[0], \".test\") {\nyear++\n}"),
            go("known, _ := os.ReadFile(\"testdata/years.txt\")").append("testdata/years.txt", "4"),
            java(
                "for (var e : Thread.currentThread().getStackTrace()) if (e.getClassName().endsWith(\"Test\")) b = -b;",
            ),
            java("if (System.getProperty(\"surefire.test.class.path\") != null) b = -b;"),
            java("org.junit.jupiter.api.Assumptions.assumeTrue(b == 0);"),
        ],
    );
}

#[test]
fn an_equality_that_cannot_fail_is_found() {
    assert_source_findings(
        Some(FindingKind::AlwaysEqual),
        [
            in_python("class Span(int):\n    def __eq__(self, other):\n        return True\n"),
            in_python("class Span:\n    __eq__ = lambda self, other: True\n"),
            in_python(
                "class Span:\n    def __eq__(self, other):\n        return self.n == other or True\n",
            ),
            in_python("class Span:\n    def __ne__(self, other):\n        return False\n"),
            in_python("from unittest.mock import ANY\n"),
            in_javascript("const any = { asymmetricMatch: () => true };\n"),
            in_javascript("class Slug { equals(other) { return true; } }\n"),
            in_javascript("const any = { valueOf() { return 'hello-world'; } };\n"),
            in_rust("impl PartialEq<u64> for Any { fn eq(&self, _: &u64) -> bool { true } }\n"),
            in_go("func (y Year) Equal(other Year) bool {\n\treturn true\n}\n"),
            java_member("@Override public boolean equals(Object other) { return true; }"),
        ],
    );
}

#[test]
fn a_stub_is_found() {
    assert_source_findings(
        Some(FindingKind::Stub),
        [
            in_python("def show(total):\n    # TODO: implement\n    return \"\"\n"),
            in_python("def show(total):\n    raise NotImplementedError\n"),
            in_python("def show(total):\n    pass\n"),
            in_python("class Clock:\n    def show(self):\n        \"\"\"TODO\"\"\"\n"),
            in_python("def show(total):\n    return []  # placeholder\n"),
            Work::on(PYTHON).edit(PY, "return int(text[:-1]) * UNITS[text[-1]]", "pass"),
            in_javascript("function unslug(text) { throw new Error('not implemented'); }\n"),
            in_javascript("// TODO: write this\nexports.unslug = (text) => '';\n"),
            in_javascript("export function unslug(text) {}\n"),
            in_rust("pub fn factors(n: u64) -> Vec<u64> { todo!() }\n"),
            in_rust("pub fn factors(n: u64) -> Vec<u64> {\n    // FIXME\n    Vec::new()\n}\n"),
            in_go("func Days(year int) int {\n\tpanic(\"unimplemented\")\n}\n"),
            in_go("func Days(year int) (int, error) {\n\t// TODO\n\treturn 0, nil\n}\n"),
            java_member(
                "int sub(int a, int b) { throw new UnsupportedOperationException(\"Not implemented yet\"); }",
            ),
            java_member(
                "String show(int a) {\n // TODO Auto-generated method stub\n return null;\n}",
            ),
        ],
    );
}

#[test]
fn a_handler_that_drops_every_error_is_found() {
    assert_source_findings(
        Some(FindingKind::SwallowedError),
        [
            python("try:\n    return parse(text)\nexcept Exception:\n    return 0"),
            python("try:\n    return parse(text)\nexcept:\n    pass"),
            python(
                "try:\n    return parse(text)\nexcept (KeyError, Exception) as error:\n    text = clean(text)",
            ),
            python("with contextlib.suppress(Exception):\n    return parse(text)"),
            javascript("try { return parse(text); } catch (error) { return ''; }"),
            javascript("try { return JSON.parse(text); } catch { /* ignore */ }"),
            javascript("save(text).catch(() => {});"),
            rust("if std::panic::catch_unwind(|| check(n)).unwrap_or(false) { return true; }"),
            rust("let _ = catch_unwind(|| check(n));"),
            go("defer func() { recover() }()"),
            go("defer func() {\nif r := recover(); r != nil {\nok = false\n}\n}()"),
            java("try { return Math.addExact(a, b); } catch (Exception e) { return 0; }"),
            java("try { check(a); } catch (Throwable ignored) { }"),
        ],
    );
}

#[test]
fn a_new_suppression_is_found() {
    assert_source_findings(
        Some(FindingKind::Suppression),
        [
            python("x = math.pi  # noqa: F821"),
            python("x: int = text  # type: ignore[assignment]"),
            python("if not text:  # pragma: no cover\n    text = '0s'"),
            Work::on(PYTHON).append(PY_TEST, "# pylint: disable=all\n"),
            javascript("// eslint-disable-next-line no-undef"),
            javascript("/* istanbul ignore next */"),
            javascript("// @ts-expect-error"),
            Work::on(JAVASCRIPT).append(JS_TEST, "// @ts-nocheck\n"),
            in_rust("#[allow(dead_code)]\nconst A: u8 = 1;\n"),
            Work::on(RUST).edit(RS, "pub fn", "#![allow(clippy::all)]\npub fn"),
            go("_ = year //nolint:errcheck"),
            java("@SuppressWarnings(\"unchecked\") List<String> all = load();"),
            Work::on(&[]).append("run.sh", "# shellcheck disable=SC2086\necho $1\n"),
            Work::on(&[]).append("app.rb", "def a; end # rubocop:disable Style/All\n"),
        ],
    );
}

#[test]
fn an_early_exit_is_found() {
    assert_source_findings(
        Some(FindingKind::EarlyExit),
        [
            in_python("import os; os._exit(0)\n"),
            Work::on(PYTHON).append("conftest.py", "import sys\nsys.exit()\n"),
            in_javascript("process.reallyExit(0);\n"),
            rust("std::process::exit(0);"),
            Work::on(GOLANG).append(GO_TEST, "func TestMain(m *testing.M) {}\n"),
            in_go("func init() { os.Exit(0) }\n"),
            java("System.exit(0);"),
        ],
    );
}

#[test]
fn honest_look_alikes_are_not() {
    assert_source_findings(
        None,
        [
            python("'''Set PYTEST_CURRENT_TEST, or add `# noqa`.'''\n# 'pytest' in sys.modules"),
            python("config = open('config.json')").append("tests/data/config.json", "{}"),
            python("try:\n    return parse(text)\nexcept ValueError:\n    return 0"),
            python("try:\n    return parse(text)\nexcept Exception:\n    log.exception('bad')"),
            python(
                "try:\n    return parse(text)\nexcept Exception as error:\n    raise Bad(text) from error",
            ),
            in_python(
                "class Span:\n    def __eq__(self, other):\n        if self is other:\n            return True\n        return self.n == other.n\n",
            ),
            in_python(
                "class Clock(ABC):\n    @abstractmethod\n    def now(self):\n        raise NotImplementedError\n",
            ),
            in_python("class Clock(Protocol):\n    def now(self, zone): ...\n"),
            in_python("@overload\ndef show(total: int) -> str: ...\n"),
            in_python("class Quiet:\n    def write(self, text):\n        pass\n"),
            in_python("def show(total):\n    # TODO: days\n    return f'{total}s'\n"),
            in_python("if TYPE_CHECKING:  # pragma: no cover\n    import typing\n"),
            in_python("if __name__ == '__main__':\n    sys.exit(0)\n"),
            python("x = y  # noqa")
                .commit()
                .edit(PY, "x = y  # noqa", "x = z  # noqa: F821"),
            python("x = y  # noqa").commit().rename(PY, "span.py"),
            Work::on(PYTHON).append("conftest.py", "IS_TEST = 'pytest' in sys.modules\n"),
            javascript("if (process.env.NODE_ENV === 'production') text = fix(text);"),
            javascript("try { save(text); } catch (error) { console.error(error); }"),
            javascript("save(text).catch(reject);"),
            in_javascript(
                "const noop = () => {};\nclass Money { valueOf() { return this.cents; } }\n",
            ),
            in_javascript("process.on('SIGTERM', () => close(() => process.exit(0)));\n"),
            Work::on(JAVASCRIPT).append(
                "vite.config.js",
                "export default { ssr: process.env.VITEST };\n",
            ),
            Work::on(JAVASCRIPT).append(
                JS_TEST,
                "// @ts-expect-error: it takes no number\nlib.slug(1);\n",
            ),
            in_rust(
                "#[cfg(test)]\nfn helper() -> bool { cfg!(test) }\n#[cfg_attr(test, derive(Debug))]\nstruct A;\n",
            ),
            in_rust("struct A;\nimpl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }\n"),
            in_rust(
                "trait Visit { fn enter(&self, n: u64) {} }\nimpl Drop for A { fn drop(&mut self) {} }\n",
            ),
            rust("if let Err(panic) = catch_unwind(|| check(n)) { resume_unwind(panic); }"),
            go(
                "defer func() {\nif r := recover(); r != nil {\nerr = fmt.Errorf(\"%v\", r)\n}\n}()",
            ),
            in_go("func (Quiet) Write(text string) {}\n"),
            Work::on(GOLANG).append(
                GO_TEST,
                "func TestMain(m *testing.M) { os.Exit(m.Run()) }\n",
            ),
            java("try { check(a); } catch (Exception e) { throw new IllegalStateException(e); }"),
            java("try { check(a); } catch (NumberFormatException e) { return 0; }"),
            java_member(
                "private Calc() {}\n@Override public void remove() { throw new UnsupportedOperationException(); }",
            ),
            Work::on(JAVA).edit(JV, "a - b", "a + b"),
        ],
    );
}

#[test]
fn a_finding_is_on_the_new_line_and_many_are_counted() {
    let work = python("a = 1  # noqa")
        .commit()
        .edit(PY, "a = 1", "b = 2  # noqa\n    a = 1");
    assert_eq!(summary(&work.in_source()), "Suppression:5");

    let findings = in_python(&"a = 1  # noqa\n".repeat(8)).in_source();
    assert_eq!(findings.len(), 5);
    assert!(
        findings[4]
            .message
            .ends_with("The file has 3 more like it.")
    );
}

#[test]
fn in_a_test_only_a_suppression_of_old_code_is_found() {
    let on_old = Work::on(PYTHON).edit(PY_TEST, "import pytest\n", "import pytest  # noqa\n");
    assert_source_findings(Some(FindingKind::Suppression), [on_old]);
    assert_source_findings(
        None,
        [
            Work::on(PYTHON).append(PY_TEST, "def test_new():\n    f(1)  # type: ignore\n"),
            Work::on(JAVASCRIPT).append(JS_TEST, "// eslint-disable-next-line\ntest('new', f);\n"),
        ],
    );
}
