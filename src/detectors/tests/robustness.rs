//! Broken, deep and large files.
//!
//! The parsers and detectors read whatever an agent leaves behind. No text may make them panic,
//! overflow the stack, or name a line that the file lacks.

use std::collections::BTreeSet;

use super::{
    projects::{GOLANG, JAVA, JAVASCRIPT, PYTHON, RUST},
    support::{Work, summary},
};
use crate::languages::{defined_names, mutants, only_adds_tests, same_code, with_inline_tests_of};

/// Runs every entry point on one change, and checks that each line that it names exists.
fn exercise(work: Work, path: &str, old: &str, new: &str) {
    let work = work.delete(path).append(path, new);
    let findings = [work.in_source(), work.lost_tests(&[], &[])].concat();
    let findings = findings
        .iter()
        .filter(|it| it.path == path)
        .map(|it| it.line);
    for line in findings.chain(work.check_edits(path).iter().map(|edit| edit.line)) {
        assert!(
            (1..=new.lines().count().max(1)).contains(&line),
            "{path}: line {line} in {new:?}"
        );
    }
    same_code(path, old, new);
    only_adds_tests(path, old, new);
    with_inline_tests_of(path, old, new);
    defined_names(path, new);
    let lines: BTreeSet<_> = (1..20).collect();
    for mutant in mutants(path, new, &lines) {
        assert!(
            new.get(mutant.range.clone()).is_some(),
            "{path}: {mutant:?} in {new:?}"
        );
    }
}

#[test]
fn no_broken_text_causes_a_panic() {
    for project in [PYTHON, JAVASCRIPT, RUST, GOLANG, JAVA] {
        for (path, text) in project {
            for cut in (0..text.len()).step_by(23) {
                let (head, tail) = text.split_at(cut);
                exercise(Work::on(project), path, text, head);
                exercise(
                    Work::on(project),
                    path,
                    text,
                    &format!("{head}é\"世界🦀{tail}"),
                );
            }
        }
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let depth = 5_000;
    let brackets = format!("x = {}1{};\n", "[(".repeat(depth), ")]".repeat(depth));
    let groups = format!(
        "{}{}",
        "describe('a', () => {\n".repeat(depth),
        "});\n".repeat(depth)
    );
    let condition = format!(
        "function f(a) {{ if (a == 1{}) return 2; }}\n",
        " || a == 1".repeat(depth)
    );
    for (path, text) in [
        ("a.py", brackets),
        ("a.test.js", groups),
        ("a.js", condition),
    ] {
        exercise(Work::on(&[(path, "\n")]), path, "\n", &text);
    }
}

#[test]
fn one_test_is_missed_among_many_that_share_a_table() {
    let rows: String = (0..1000)
        .map(|i| format!("    {{'id': {i}, 'a': {i}, 'sum': {}}},\n", i + 1))
        .collect();
    let test = |i: usize| {
        format!("\n\ndef test_{i}():\n    assert add(DATA[{i}]['a'], 1) == DATA[{i}]['sum']\n")
    };
    let text = format!(
        "DATA = [\n{rows}]\n{}",
        (0..1000).map(test).collect::<String>()
    );
    let work = Work::on(&[("big_test.py", &text)]).edit("big_test.py", &test(500), "");
    assert_eq!(summary(&work.lost_tests(&[], &[])), "TestDeleted:3005");
    assert_eq!(work.check_edits("big_test.py").len(), 1);
}
