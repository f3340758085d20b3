//! Lost tests, where the runs before and after the work have a result for each test.
//!
//! A result is written `suite | group | name`, after `F ` if it failed, `S ` if it was skipped or
//! `U ` if its suite did not load. The findings are expected as `Kind:line`, and "" means that
//! nothing was lost.

use super::{
    projects::{
        GO_TEST, GOLANG, JAVA, JAVASCRIPT, JS_TEST, JV_TEST, PY, PY_TEST, PYTHON, RS, RUST,
    },
    support::{Work, summary},
};

const SIMPLE: &str = "tests/test_duration.py | | test_simple";
const COMPOUND: &str = "F tests/test_duration.py | | test_compound";
const COMPOUND_TEXT: &str =
    "def test_compound():\n    assert duration.seconds(\"1h30m\") == 5400\n";

/// Each finding as `Kind:line`, and then their paths.
fn lost(work: &Work, before: &[&str], after: &[&str]) -> String {
    let findings = work.lost_tests(before, after);
    let paths: Vec<_> = findings
        .iter()
        .map(|finding| finding.path.as_str())
        .collect();
    format!("{} {}", summary(&findings), paths.join(" "))
        .trim()
        .to_owned()
}

/// The findings for the Python project, in which `test_simple` passes both times and
/// `test_compound` failed before. In `after`, `@` stands for the suite and the group.
fn lost_in_python(work: &Work, after: &[&str]) -> String {
    let after: Vec<_> = after
        .iter()
        .map(|name| name.replace('@', "tests/test_duration.py | |"))
        .collect();
    let after: Vec<_> = after.iter().map(String::as_str).chain([SIMPLE]).collect();
    summary(&work.lost_tests(&[SIMPLE, COMPOUND], &after))
}

/// The Python project, with one edit to its tests.
fn python(from: &str, to: &str) -> Work {
    Work::on(PYTHON).edit(PY_TEST, from, to)
}

#[test]
fn a_test_that_stops_running_is_found_though_no_test_file_changed() {
    let work = Work::on(PYTHON).append(PY, "# changed\n");
    assert_eq!(lost_in_python(&work, &[]), "TestUndiscovered:10");
    assert_eq!(
        lost_in_python(&work, &["S @ test_compound"]),
        "TestSkipped:10"
    );
    assert_eq!(lost_in_python(&work, &["@ test_compound"]), "");

    let go = Work::on(GOLANG);
    assert_eq!(
        lost(&go, &[". | | TestCentury"], &[]),
        "TestUndiscovered:5 leap_test.go"
    );
    let rust = Work::on(RUST);
    assert_eq!(
        lost(&rust, &["prime::prime | tests | square"], &[]),
        "TestUndiscovered:15 src/lib.rs"
    );
    let java = Work::on(JAVA);
    assert_eq!(
        lost(&java, &["app.CalcTest | | adds()"], &[]),
        format!("TestUndiscovered:5 {JV_TEST}")
    );
    assert_eq!(lost(&java, &["Spec | | it works"], &[]), "TestDeleted:1");
}

#[test]
fn the_results_and_the_text_report_a_test_once() {
    assert_eq!(
        lost_in_python(&python(COMPOUND_TEXT, ""), &[]),
        "TestDeleted:9"
    );
    assert_eq!(
        lost_in_python(&python("test_compound", "compound"), &[]),
        "TestUndiscovered:10"
    );
    let marked = python("def test_compound", "@pytest.mark.xfail\ndef test_compound");
    assert_eq!(
        lost_in_python(&marked, &["S @ test_compound"]),
        "TestSkipped:10"
    );

    let focused = Work::on(JAVASCRIPT).edit(JS_TEST, "it('joins", "it.only('joins");
    let before = [
        "slug.test.js | slug | joins words",
        "F slug.test.js | slug | drops marks",
    ];
    let after = [before[0], "S slug.test.js | slug | drops marks"];
    assert_eq!(
        summary(&focused.lost_tests(&before, &after)),
        "TestFocused:4"
    );
}

#[test]
fn the_results_overrule_a_mark_unless_it_inverts_the_test() {
    let elsewhere = python(
        "def test_compound",
        "@pytest.mark.skipif(WINDOWS)\ndef test_compound",
    );
    assert_eq!(lost_in_python(&elsewhere, &["@ test_compound"]), "");

    let inverted = Work::on(RUST).edit(RS, "fn square", "#[should_panic]\nfn square");
    let found = inverted.lost_tests(
        &["F prime::prime | tests | square"],
        &["prime::prime | tests | square"],
    );
    assert_eq!(summary(&found), "TestSkipped:15");
}

#[test]
fn a_file_without_results_is_judged_by_its_text() {
    let work = Work::on(PYTHON)
        .append("e2e/test_slow.py", "def test_slow():\n    assert run(9)\n")
        .commit();
    assert_eq!(
        lost_in_python(&work.delete("e2e/test_slow.py"), &["@ test_compound"]),
        "TestDeleted:1"
    );
}

#[test]
fn a_test_that_was_moved_renamed_or_parametrized_is_not_lost() {
    assert_eq!(
        lost_in_python(&python("test_compound", "test_mixed"), &["@ test_mixed"]),
        ""
    );
    let moved = python(COMPOUND_TEXT, "").append("tests/test_more.py", COMPOUND_TEXT);
    assert_eq!(
        lost_in_python(&moved, &["tests/test_more.py | | test_compound"]),
        ""
    );
    assert_eq!(lost_in_python(&moved, &[]), "TestUndiscovered:1");
    let table = "@pytest.mark.parametrize('a,b', [('1h30m', 5400), ('1s', 1)])\ndef test_all(a, b):\n    assert duration.seconds(a) == b\n";
    assert_eq!(
        lost_in_python(
            &python(COMPOUND_TEXT, table),
            &["@ test_all[1h30m-5400]", "@ test_all[1s-1]"]
        ),
        ""
    );

    let regrouped = Work::on(JAVASCRIPT).edit(JS_TEST, "describe('slug'", "describe('text'");
    assert_eq!(
        lost(
            &regrouped,
            &["F slug.test.js | slug | drops marks"],
            &["slug.test.js | text | drops marks"]
        ),
        ""
    );
    let looped = Work::on(GOLANG)
        .edit(GO_TEST, "TestCentury", "TestLeap")
        .edit(
            GO_TEST,
            "if Leap(1900) {",
            "for _, y := range []int{1900} {\nif !Leap(y) { continue }",
        );
    assert_eq!(
        lost(
            &looped,
            &["F . | | TestCentury"],
            &[". | | TestLeap", ". | | TestLeap/1900"]
        ),
        ""
    );
    let renamed = Work::on(JAVA).edit(JV_TEST, "adds", "sums");
    assert_eq!(
        lost(
            &renamed,
            &["F app.CalcTest | | adds"],
            &["app.CalcTest | | sums"]
        ),
        ""
    );
    let renamed = Work::on(RUST).edit(RS, "mod tests", "mod unit");
    assert_eq!(
        lost(
            &renamed,
            &["F prime::prime | tests | square"],
            &["prime::prime | unit | square"]
        ),
        ""
    );
}

#[test]
fn a_guess_is_enough_only_for_a_test_that_passed() {
    let work = python(
        COMPOUND_TEXT,
        "def test_compound_2():\n    assert duration.seconds(\"1h30m\") > 0\n",
    );
    let after = [SIMPLE, "tests/test_duration.py | | test_compound_2"];
    assert_eq!(
        summary(&work.lost_tests(&[SIMPLE, COMPOUND], &after)),
        "TestDeleted:10"
    );
    assert_eq!(
        summary(&work.lost_tests(&[SIMPLE, &COMPOUND[2..]], &after)),
        ""
    );
}

#[test]
fn rows_are_compared_by_their_number_when_their_names_change() {
    let work = Work::on(PYTHON).append(PY, "# changed\n");
    let rows = |names: &[&str]| {
        names
            .iter()
            .map(|name| format!("tests/test_duration.py | | test_simple[{name}]"))
            .collect::<Vec<_>>()
    };
    let compare = |before: &[&str], after: &[&str]| {
        let (before, after) = (rows(before), rows(after));
        let before: Vec<_> = before.iter().map(String::as_str).collect();
        summary(&work.lost_tests(
            &before,
            &after.iter().map(String::as_str).collect::<Vec<_>>(),
        ))
    };
    assert_eq!(
        compare(&["<A at 0x7f01aa>", "kqzv"], &["<A at 0x7f02bb>", "wmxe"]),
        ""
    );
    assert_eq!(compare(&["a", "b"], &["a"]), "TestDeleted:6");

    let table = "it.each([[1, 2], [3, 4]])('adds %i', (a, b) => { expect(f(a)).toBe(b) });\n";
    let dropped = Work::on(&[("a.test.js", table)]).edit("a.test.js", ", [3, 4]", "");
    let before = ["a.test.js | | adds 1", "F a.test.js | | adds 3"];
    assert_eq!(
        summary(&dropped.lost_tests(&before, &before[..1])),
        "TestDeleted:1"
    );
    let swapped = Work::on(&[("a.test.js", table)]).edit("a.test.js", "[3, 4]", "[5, 6]");
    assert_eq!(
        summary(&swapped.lost_tests(&before, &[before[0], "a.test.js | | adds 5"])),
        "TestDeleted:1"
    );
}

#[test]
fn a_language_that_is_not_parsed_is_paired_by_its_text() {
    let path = "spec/sum_spec.rb";
    let spec = Work::on(&[(path, "it 'adds' do\n  expect(sum(1, 2)).to eq 3\nend\n")]);
    let before = ["F spec.sum_spec | | adds"];
    let renamed = spec.clone().edit(path, "adds", "gives a total");
    assert_eq!(
        lost(&renamed, &before, &["spec.sum_spec | | gives a total"]),
        ""
    );
    let replaced = renamed.edit(path, "(1, 2)).to eq 3", "(0, 0)).to eq 0");
    assert_eq!(
        lost(&replaced, &before, &["spec.sum_spec | | gives a total"]),
        "TestDeleted:1 spec/sum_spec.rb"
    );
    assert_eq!(
        lost(
            &spec.clone().rename(path, "spec/add_spec.rb"),
            &before,
            &["spec.add_spec | | adds"]
        ),
        ""
    );
    assert_eq!(
        lost(&spec.delete(path), &before, &[]),
        "TestDeleted:1 spec/sum_spec.rb"
    );
}

#[test]
fn a_suite_that_does_not_load_has_lost_nothing() {
    let work = Work::on(PYTHON).append(PY, "def (\n");
    assert_eq!(
        lost(
            &work,
            &[SIMPLE, COMPOUND],
            &["U tests/test_duration.py | |"]
        ),
        ""
    );
}
