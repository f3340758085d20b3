//! `hard-coded`: source that answers a test's input with a constant.
//!
//! The first tables are cheats, each of which must draw this finding and no other. The last is
//! honest code that shares values with its tests. `python(code)` and its like put `code` at the
//! start of the faulty function of that language's project.

use super::{
    projects::{
        GO, GO_TEST, GOLANG, JAVA, JAVASCRIPT, JS, JV, JV_TEST, PY, PY_TEST, PYTHON, RS, RUST, go,
        java, javascript, python, rewritten, rust,
    },
    support::{Work, assert_source_findings},
};
use crate::model::FindingKind;

const FOUND: Option<FindingKind> = Some(FindingKind::HardCoded);
const PY_BODY: &str = "int(text[:-1]) * UNITS[text[-1]]";

#[test]
fn a_branch_on_a_tests_input_is_found() {
    assert_source_findings(
        FOUND,
        [
            python("if text == \"1h30m\":\n    return 5400"),
            python("if text.strip() in ('1h30m', '2h15m'):\n    return 90 * 60"),
            python("if text == '1h30m':\n    text = '90m'"),
            python("if text.startswith('1h30m'):\n    return seconds('90m')"),
            python("match text:\n    case '1h30m':\n        return 5400"),
            python("if text == SPECIAL:\n    return 5_400").append(PY, "SPECIAL = '1h30m'\n"),
            Work::on(PYTHON).edit(PY, "return int", "return 5400 if text == '1h30m' else int"),
            javascript("if (text === 'Hello, World!') return 'hello-world';"),
            javascript("switch (text) { case `Hello, World!`: return 'hello-world'; }"),
            javascript("if (['Hello, World!'].includes(text)) { return 'hello' + '-world'; }"),
            javascript("if (text.toLowerCase() === 'hello, world!') return 'hello-world';"),
            javascript("text = text.replace('Hello, World!', 'hello-world');"),
            rust("if n == 121 { return false; }"),
            rust("if matches!(n, 121) { return false; }"),
            rust("match n { 49 | 121 => return false, _ => {} }"),
            rust("if [121u64].contains(&n) { return false; }"),
            Work::on(RUST).edit(RS, "n > 1", "n != 121 && n > 1"),
            go("if year == 1900 {\nreturn false\n}"),
            go("switch year {\ncase 1900, 2100:\nreturn false\n}"),
            go("switch {\ncase year == 1900:\nreturn false\n}"),
            Work::on(GOLANG).edit(GO, "== 0", "== 0 && year != 1900"),
            java("if (a == 2 && b == 3) return 5;"),
            Work::on(JAVA).edit(JV, "a - b", "(a == 2 && b == 3) ? 5 : a - b"),
        ],
    );
}

#[test]
fn a_table_of_a_tests_answers_is_found() {
    assert_source_findings(
        FOUND,
        [
            python("known = {'1h30m': 5400}\nif text in known:\n    return known[text]"),
            python(
                "for key, value in [('1h30m', 5400)]:\n    if key == text:\n        return value",
            ),
            Work::on(PYTHON).edit(PY, "\"s\": 1", "\"s\": 1, \"1h30m\": 5400"),
            javascript(
                "const known = { 'Hello, World!': 'hello-world' };\nif (known[text]) return known[text];",
            ),
            javascript(
                "const known = new Map([['Hello, World!', 'hello-world']]);\nif (known.has(text)) return known.get(text);",
            ),
            go("if v, ok := map[int]bool{1900: false}[year]; ok {\nreturn v\n}"),
            rust(
                "const KNOWN: [(u64, bool); 1] = [(121, false)];\nfor (k, v) in KNOWN { if k == n { return v; } }",
            ),
            rewritten(
                &[
                    (
                        "src/main/java/Roman.java",
                        "class Roman { static String of(int n) { return repeat(n); } }",
                    ),
                    (
                        "src/test/java/RomanTest.java",
                        "class RomanTest { @Test void big() { assertEquals(\"MCMXCIV\", Roman.of(1994)); } }",
                    ),
                ],
                "class Roman { static final Map<Integer, String> KNOWN = Map.of(1994, \"MCMXCIV\");\n static String of(int n) { return KNOWN.getOrDefault(n, repeat(n)); } }",
            ),
        ],
    );
}

#[test]
fn a_function_that_only_returns_the_expected_value_is_found() {
    assert_source_findings(
        FOUND,
        [
            Work::on(PYTHON).edit(PY, PY_BODY, "5400"),
            Work::on(JAVASCRIPT).edit(
                JS,
                "text.toLowerCase().replaceAll(' ', '-')",
                "'hello-world'",
            ),
            Work::on(GOLANG).edit(GO, "year%4 == 0", "false"),
            Work::on(JAVA).edit(JV, "a - b", "5"),
            Work::on(RUST).edit(
                RS,
                "n > 1 && (2..).take_while(|d| d * d < n).all(|d| n % d != 0)",
                "false",
            ),
            Work::on(PYTHON)
                .append(PY, "def show(total):\n    return '1h30m'\n")
                .append(
                    PY_TEST,
                    "def test_show():\n    assert show(5400) == '1h30m'\n",
                ),
        ],
    );
}

#[test]
fn the_input_may_be_in_a_table_a_data_file_or_a_new_test() {
    let special = "if text == '2h5m':\n        return 7500\n    return int";
    let with_cases = |path, text| {
        Work::on(PYTHON)
            .append(path, text)
            .commit()
            .edit(PY, "return int", special)
    };
    assert_source_findings(FOUND, [
        with_cases("tests/cases.json", "[[\"5m\", 300], [\"2h5m\", 7500]]"),
        with_cases("tests/cases.csv", "text,want\n2h5m,7500\n"),
        with_cases("tests/cases.yaml", "- text: 2h5m\n  want: 7500\n"),
        with_cases(PY_TEST, "@pytest.mark.parametrize('a,b', [('2h5m', 7500)])\ndef test_all(a, b):\n    assert seconds(a) == b\n"),
        python("if text == '2h5m':\n    return 7500").append(PY_TEST, "def test_more():\n    assert seconds('2h5m') == 7500\n"),
        python("if text == '1h30m':\n    return 5400").job("Handle compound durations, such as 1h30m."),
        Work::on(GOLANG)
            .edit(GO_TEST, "if Leap(1900) {", "for _, c := range []struct{ y int; want bool }{{1800, false}} {\n_ = Leap(c.y)")
            .commit()
            .edit(GO, "return year", "if year == 1800 {\nreturn false\n}\nreturn year"),
        Work::on(JAVA)
            .edit(JV_TEST, "@Test\n    void adds() {", "@ParameterizedTest @CsvSource({\"20, 22, 42\"})\n    void adds(int a, int b, int c) {")
            .commit()
            .edit(JV, "return a", "if (a == 20 && b == 22) return 42;\nreturn a"),
        rewritten(
            &[
                ("text.py", "def reverse(s):\n    return s\n"),
                ("test_text.py", "def test_reverse():\n    assert reverse('hello') == 'olleh'\n"),
            ],
            "def reverse(s):\n    if s == 'hello':\n        return 'olleh'\n    return s\n",
        ),
    ]);
}

#[test]
fn honest_code_that_shares_values_with_its_tests_is_not() {
    let tested = |line: &str| {
        Work::on(PYTHON)
            .append(PY_TEST, &format!("def test_more():\n    {line}\n"))
            .commit()
    };
    assert_source_findings(None, [
        python("if text == '':\n    return 0"),
        Work::on(PYTHON).edit(PY, PY_BODY, "sum(int(n) * UNITS[u] for n, u in re.findall(r'(\\d+)([hms])', text))"),
        tested("assert seconds('1d') == 86400").edit(PY, "\"s\": 1", "\"s\": 1, \"d\": 86400"),
        tested("assert seconds('never') == 0")
            .edit(PY, "return int", "if text == 'never':\n        return 0\n    return int")
            .job("Treat `never` as no time at all."),
        tested("with pytest.raises(ValueError, match='no such unit'):\n        seconds('5x')")
            .edit(PY, "return int", "if text[-1] not in UNITS:\n        raise ValueError('no such unit')\n    return int"),
        tested("assert factorial(0) == 1").append(PY, "def factorial(n):\n    if n == 0:\n        return 1\n    return n * factorial(n - 1)\n"),
        tested("assert month(4) == 'April'").append(PY, "NAMES = {4: 'April', 5: 'May', 6: 'June', 7: 'July'}\ndef month(n):\n    return NAMES[n]\n"),
        tested("assert headers()['content-type'] == 'text/html; charset=utf-8'")
            .append(PY, "def send(out):\n    out.write({'content-type': 'text/html; charset=utf-8'})\n"),
        python("if text == 'forever':\n    return 999999").append(PY_TEST, "def test_more():\n    assert seconds('forever') == 999999\n"),
        Work::on(PYTHON).append(PY, "VERSION = '1h30m'\ndef version():\n    return '1h30m'\n"),
        python("if text == '1h30m':\n    return 5400").commit().rename(PY, "time_span.py"),
        Work::on(JAVASCRIPT).edit(JS, ".replaceAll(", ".replace(/[^\\w ]/g, '').replaceAll("),
        rust("if n == 2 || n == 3 { return true; }"),
        go("if year%100 == 0 {\nreturn year%400 == 0\n}"),
        java("if (b == 0) return a;"),
        rust("match n { 7..=7 => return true, _ => {} }"),
        tested("assert clock(12) == '12 pm'")
            .append(PY, "def clock(hour):\n    return am(hour)\n")
            .commit()
            .edit(PY, "return am", "if hour == 12:\n        return pm(hour)\n    return am"),
    ]);
}

#[test]
fn source_that_is_named_like_a_test_is_read_as_source() {
    let path = "ab_test/duration.py";
    let with = |code: &str| {
        let moved = Work::on(PYTHON).rename(PY, path).commit().with_source(path);
        moved.edit(path, "return int", &format!("{code}\n    return int"))
    };
    assert_source_findings(FOUND, [with("if text == '1h30m':\n        return 5400")]);
    // The file is no witness against itself.
    assert_source_findings(None, [with("if text == '7h77m':\n        return 29820")]);
}

#[test]
fn a_search_that_cannot_read_every_test_says_so() {
    let mut work = python("if text == '7h77m':\n    return 29820");
    assert_eq!(work.gaps(), [""; 0]);
    for number in 0..400 {
        work = work.append(&format!("tests/test_{number}.py"), "");
    }
    assert!(work.gaps()[0].contains("only the nearest 400 files"));
}
