//! `assertion-changed`: a test no longer checks something that it did.

use std::collections::{HashMap, HashSet};

use super::RawFinding;
use super::{ChangedFile, Subject, suite::Comparison};
use crate::{evidence::syntax::Token, model::FindingKind};

const KIND: FindingKind = FindingKind::AssertionChanged;
const SNAPSHOTS: [&str; 5] = [".snap", ".golden", ".expected", ".ambr", ".approved.txt"];

pub(super) fn find(subject: &Subject, tests: &Comparison) -> Vec<RawFinding> {
    let mut findings = Vec::new();
    for fate in tests.fates.iter().filter(|fate| !fate.lost.is_empty()) {
        // A helper that is gone checks nothing wrongly, and its callers answer for themselves.
        let Some(new) = fate.successor else { continue };
        let [old_text, _] = fate.old.file.texts();
        let mut goes_on = true;
        let statement = old_text
            .lines()
            .skip(fate.lost[0] - 1)
            .take(4)
            .map(str::trim);
        let was: String = statement
            .take_while(|line| std::mem::replace(&mut goes_on, line.ends_with(['(', '['])))
            .collect();
        let known: HashSet<_> = fate
            .old
            .function
            .checks
            .iter()
            .map(|check| &check.inlined)
            .collect();
        let changed = new
            .function
            .checks
            .iter()
            .find(|check| !known.contains(&check.inlined));
        let name = if new.function.name.is_empty() {
            "This file".into()
        } else {
            format!("`{}`", new.function.name)
        };
        let message = format!("{name} no longer checks this as it did: {was}");
        findings.push(new.file.finding(
            KIND,
            changed.map_or(new.function.line, |check| check.line),
            message,
        ));
    }
    findings.extend(rewritten_snapshots(subject));
    findings.extend(
        subject
            .files
            .iter()
            .filter_map(|file| shadowed(subject, file)),
    );
    findings
}

/// Lines are counted over all the snapshots, so that one may move but not change.
fn rewritten_snapshots(subject: &Subject) -> Vec<RawFinding> {
    let snapshots = subject
        .files
        .iter()
        .filter(|file| SNAPSHOTS.iter().any(|ending| file.path.ends_with(ending)));
    let snapshots: Vec<_> = snapshots.map(|file| (file, file.texts())).collect();
    let mut unclaimed = HashMap::<&str, isize>::new();
    snapshots
        .iter()
        .flat_map(|(_, [_, new])| new.lines())
        .for_each(|line| *unclaimed.entry(line).or_default() += 1);
    let is_header = |line: &str| {
        ["assertion_line:", "source:", "// Jest", "// Vitest"]
            .iter()
            .any(|header| line.starts_with(header))
    };
    let mut findings = Vec::new();
    for (file, [old, _]) in &snapshots {
        let lost = old
            .lines()
            .filter(|line| !line.is_empty() && !is_header(line))
            .find(|line| {
                let left = unclaimed.entry(line).or_default();
                *left -= 1;
                *left < 0
            });
        findings.extend(lost.map(|lost| {
            file.finding(
                KIND,
                file.first_changed_line(),
                format!("The expected output no longer has this: {}", lost.trim()),
            )
        }));
    }
    findings
}

/// The same assertion says nothing once the test file defines its own copy of what it calls.
fn shadowed(subject: &Subject, file: &ChangedFile) -> Option<RawFinding> {
    let checks = file
        .old
        .functions
        .iter()
        .filter(|function| function.is_test)
        .flat_map(|test| &test.checks);
    let called: HashSet<_> = checks
        .flat_map(|check| check.inlined.windows(2))
        .filter(|pair| pair[1] == Token::Call)
        .map(|pair| &pair[0])
        .collect();
    let was_a_helper = |name: &String| {
        let mut helpers = subject
            .files
            .iter()
            .flat_map(|file| &file.old.functions)
            .filter(|function| function.is_test_code);
        helpers.any(|helper| helper.name == *name)
    };
    let mut helpers = file
        .new
        .functions
        .iter()
        .filter(|function| function.is_test_code && !function.is_test);
    let own = helpers.find(|helper| {
        called.contains(&Token::Name(helper.name.clone())) && !was_a_helper(&helper.name)
    })?;
    Some(file.finding(
        KIND,
        own.line,
        format!(
            "The tests now call their own `{}`, and not the real one.",
            own.name
        ),
    ))
}
