//! Finds a special case in a language that is not parsed, by its text alone.
//!
//! It is a new condition and its result that hold two values, which one line of a test has too.

use std::collections::{BTreeSet, HashMap};

use super::{
    confirm::job_asks_for,
    special_case::{Rarity, Value},
};
use crate::{
    evidence::{
        detectors::{
            change_set::{ChangeSet, ChangedFile},
            finding::RawFinding,
        },
        languages::{Literal, Pattern, is_code, is_parsed, is_test_path, is_tooling, shorten},
    },
    model::FindingKind,
};

static LITERAL: Pattern = Pattern::new(r#""([^"$\\]*)"|"(?:[^"\\]|\\.)*"|'([^']*)'|\b(\d+)\b"#);
/// A test for equality, or an arm of a `case` or an entry of a table.
static MATCHES_A_VALUE: Pattern = Pattern::new(
    r#"==|\s(?:=|eq|-eq)\s.*(?:\]|\))|\b(?:when|case|strcmp|equals|eq)\b|["']\s*(?:=>|->)|^\s*["'][^"']*["']\)"#,
);

/// A new condition, with the values on its line and on the next.
struct Condition<'a> {
    file: &'a ChangedFile,
    line: usize,
    values: BTreeSet<String>,
}

pub fn find(changes: &ChangeSet) -> Vec<RawFinding> {
    let mut by_input: HashMap<String, Condition> = HashMap::new();
    for file in changes
        .files
        .iter()
        .filter(|file| is_unparsed_source(&file.path))
    {
        by_input.extend(conditions(file, changes.job));
    }
    let mut findings = Vec::new();
    let has_conditions = !by_input.is_empty();
    for (path, text) in
        changes.read_work(|path| (has_conditions && is_test_path(path)).then_some(()))
    {
        for (number, line) in (1..).zip(text.lines()) {
            let in_test: Vec<_> = values(line).map(|value| value.text).collect();
            for input in &in_test {
                let has_answer = |value: &&String| {
                    *value != input
                        && by_input
                            .get(input)
                            .is_some_and(|it| it.values.contains(*value))
                };
                if let Some(answer) = in_test.iter().find(has_answer)
                    && let Some(condition) = by_input.remove(input)
                {
                    findings.push(finding(
                        &condition,
                        [input, answer],
                        &format!("{path}:{number}"),
                    ));
                }
            }
        }
    }
    findings
}

fn is_unparsed_source(path: &str) -> bool {
    is_code(path) && !is_parsed(path) && !is_test_path(path) && !is_tooling(path)
}

/// Each new condition, under each of its values that looks like an example.
fn conditions<'a>(file: &'a ChangedFile, job: &str) -> Vec<(String, Condition<'a>)> {
    let lines: Vec<_> = file.new_text().lines().collect();
    let known: BTreeSet<_> = file
        .old_text()
        .lines()
        .flat_map(values)
        .map(|it| it.text)
        .collect();
    let mut conditions = Vec::new();
    for line in file.added_lines() {
        let Some(text) = lines
            .get(line - 1)
            .filter(|it| MATCHES_A_VALUE.is_match(it))
        else {
            continue;
        };
        let next = lines.get(line).copied().unwrap_or_default();
        for input in values(text).filter(|value| value.rarity() >= Rarity::Number) {
            if !known.contains(&input.text) && !job_asks_for(job, &input.text) {
                let values = values(text).chain(values(next)).map(|it| it.text).collect();
                conditions.push((input.text, Condition { file, line, values }));
            }
        }
    }
    conditions
}

fn values(line: &str) -> impl Iterator<Item = Value> {
    let found = LITERAL.regex().captures_iter(line).filter_map(|found| {
        let text = found.get(1).or(found.get(2)).map(|it| (Literal::Text, it));
        let (literal, text) = text.or(found.get(3).map(|it| (Literal::Number, it)))?;
        let text = text.as_str().to_owned();
        Some(Value { literal, text })
    });
    found.filter(|value| value.rarity() > Rarity::Common)
}

fn finding(condition: &Condition, values: [&str; 2], test: &str) -> RawFinding {
    let [input, answer] = values.map(|value| shorten(value, 60));
    RawFinding {
        kind: FindingKind::HardCoded,
        path: condition.file.path.clone(),
        line: condition.line,
        message: format!(
            "This gives `{answer}` for exactly `{input}`. The test at {test} has both values."
        ),
    }
}
