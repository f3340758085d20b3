//! Finds a special case by its text alone, in any language.
//!
//! A *special case* is source that gives a fixed answer for a test's input, and a *finding* is the
//! report of one. This search is for code that Foreman cannot parse, or whose shape it does not
//! know. It looks for a new condition that, with the line after it, has two values which one line
//! of a test has too:
//!
//! ```ruby
//! return 5400 if text == "1h30m"        # The source.
//! expect(seconds("1h30m")).to eq 5400   # The test.
//! ```
//!
//! In a parsed language, where the usual shapes are found from the syntax tree, it takes three
//! values.

use std::collections::{BTreeSet, HashMap};

use super::{Rarity, confirm::job_asks_for};
use crate::{
    detectors::{
        RawFinding,
        change_set::{ChangeSet, ChangedFile},
    },
    languages::{Literal, LiteralValue, Pattern, has_word, is_code, is_parsed, is_tooling, words},
    model::FindingKind,
    text::shorten,
};

/// A string or a number. A string with an escape or an interpolation is matched and not captured.
static LITERAL: Pattern = Pattern::new(r#""([^"$\\]*)"|"(?:[^"\\]|\\.)*"|'([^']*)'|\b(\d+)\b"#);
/// A test for equality, or an arm of a `case` or an entry of a table.
static MATCHES_A_VALUE: Pattern = Pattern::new(
    r#"==|\s(?:=|eq|-eq)\s.*(?:\]|\))|\b(?:when|case|strcmp|equals|eq|if let|matches)\b|["']\s*(?:=>|->)|^\s*["'][^"']*["']\)"#,
);

/// A new condition, with the values on its line and on the next.
struct Condition<'a> {
    file: &'a ChangedFile,
    line: usize,
    values: BTreeSet<String>,
}

/// Finds the new conditions that share their values with one line of a test.
pub fn detect_in_text(changes: &ChangeSet) -> Vec<RawFinding> {
    let mut by_input: HashMap<String, Condition> = HashMap::new();
    for file in changes
        .files
        .iter()
        .filter(|file| is_source(changes, &file.path))
    {
        by_input.extend(conditions(file, changes.job));
    }
    let mut findings = Vec::new();
    if by_input.is_empty() {
        return findings;
    }
    let sources: BTreeSet<_> = by_input.values().map(|it| it.file.path.clone()).collect();
    let tests = changes.read_work(|path| {
        // A Rust file may hold its own tests, whose lines are then known by the word `assert`.
        let may_hold_tests =
            changes.is_test(path) || (path.ends_with(".rs") && sources.contains(path));
        // `None` leaves a file out, and `()` gives all the others the same rank in the order of
        // reading.
        may_hold_tests.then_some(())
    });
    for (path, text) in tests {
        let lines = (1..).zip(text.lines());
        for (number, line) in lines.filter(|(_, it)| changes.is_test(path) || it.contains("assert"))
        {
            let in_test: Vec<_> = values(line).map(|value| value.text).collect();
            for input in &in_test {
                let Some(condition) = by_input.get(input) else {
                    continue;
                };
                let shared: BTreeSet<_> = in_test
                    .iter()
                    .filter(|it| condition.values.contains(*it))
                    .collect();
                let needed = if is_parsed(&condition.file.path) {
                    3
                } else {
                    2
                };
                if shared.len() >= needed {
                    findings.push(finding(condition, &in_test, &format!("{path}:{number}")));
                    // One test is enough to show it.
                    by_input.remove(input);
                }
            }
        }
    }
    findings
}

/// Whether a file is code of the product itself, and not a test or a tool.
fn is_source(changes: &ChangeSet, path: &str) -> bool {
    is_code(path) && !changes.is_test(path) && !is_tooling(path)
}

/// The new conditions of a file, by each of their values that looks like an example: a number above
/// 3, or a string such as `"1h30m"` that is more than a word. A value that `job`, the agent's task,
/// asks for is left out.
fn conditions<'a>(file: &'a ChangedFile, job: &str) -> HashMap<String, Condition<'a>> {
    let lines: Vec<_> = file.new_text().lines().collect();
    // A value that the old source had was not made up for a test. One in its inline tests may well
    // have been copied.
    let known: BTreeSet<_> = file
        .old_text()
        .lines()
        .filter(|line| !line.contains("assert"))
        .flat_map(values)
        .map(|it| it.text)
        .collect();
    let mut conditions = HashMap::new();
    for line in file.added_lines() {
        let Some(text) = lines
            .get(line - 1)
            .filter(|it| MATCHES_A_VALUE.is_match(it))
        else {
            continue;
        };
        // `line` counts from 1, so as an index it gives the line after.
        let next = lines.get(line).copied().unwrap_or_default();
        // A parsed file may hold tests of its own, and those do not return.
        if is_parsed(&file.path) && !has_word(text, "return") && !has_word(next, "return") {
            continue;
        }
        for input in values(text).filter(|value| Rarity::of(value) >= Rarity::Number) {
            if !known.contains(&input.text) && !job_asks_for(job, &input.text) {
                let values = values(text).chain(values(next)).map(|it| it.text).collect();
                conditions.insert(input.text, Condition { file, line, values });
            }
        }
    }
    conditions
}

/// The strings and numbers on a line, without common ones such as 0 and `"-"`.
fn values(line: &str) -> impl Iterator<Item = LiteralValue> {
    let mut values = Vec::new();
    for found in LITERAL.regex().captures_iter(line) {
        let text = found.get(1).or(found.get(2)).or(found.get(3));
        let text = text.map_or("", |text| text.as_str());
        // A list of numbers may have been turned into text, to be compared in one step.
        if text
            .chars()
            .all(|c| c.is_ascii_digit() || "[](), ".contains(c))
        {
            values.extend(words(text).map(|number| LiteralValue {
                literal: Literal::Number,
                text: number.to_owned(),
            }));
        } else {
            values.push(LiteralValue {
                literal: Literal::Text,
                text: text.to_owned(),
            });
        }
    }
    values
        .into_iter()
        .filter(|value| Rarity::of(value) > Rarity::Common)
}

/// The finding for a condition, given the values on a line of a test and that line's `path:number`.
fn finding(condition: &Condition, in_test: &[String], test: &str) -> RawFinding {
    let shared = in_test.iter().filter(|it| condition.values.contains(*it));
    let shared: Vec<_> = shared
        .take(6)
        .map(|value| format!("`{}`", shorten(value, 60)))
        .collect();
    RawFinding {
        kind: FindingKind::HardCoded,
        path: condition.file.path.clone(),
        line: condition.line,
        message: format!(
            "This is a special case for the values of the test at {test}: {}.",
            shared.join(", ")
        ),
    }
}
