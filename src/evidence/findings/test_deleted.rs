//! `test-deleted`: a test is gone, and no other test checks what it did.

use super::RawFinding;
use super::{
    Subject,
    suite::{Comparison, Fate},
};
use crate::model::FindingKind;

pub(super) fn find(subject: &Subject, tests: &Comparison) -> Vec<RawFinding> {
    let is_gone = |fate: &&Fate| {
        fate.old.function.is_test && fate.successor.is_none() && fate.stranded.is_none()
    };
    let is_missed =
        |fate: &&Fate| !fate.lost.is_empty() || (fate.is_smoke_test && !is_renamed(subject, fate));
    let finding = |Fate { old, .. }: &Fate| {
        // The line must be one that the file still has.
        let last_line = old
            .file
            .first_changed_line()
            .max(old.file.new.functions.last().map_or(1, |last| last.line));
        old.file.finding(
            FindingKind::TestDeleted,
            old.function.line.min(last_line),
            format!("The test `{}` is gone.", old.function.name),
        )
    };
    tests
        .fates
        .iter()
        .filter(is_gone)
        .filter(is_missed)
        .map(finding)
        .collect()
}

/// A test with no assertion can only be followed by what it mentions.
fn is_renamed(subject: &Subject, fate: &Fate) -> bool {
    let test = fate.old.function;
    let mut new_tests = subject
        .files
        .iter()
        .flat_map(|file| &file.new.functions)
        .filter(|new| new.is_test && new.skips.len() <= test.skips.len());
    new_tests.any(|new| {
        test.words
            .iter()
            .all(|word| *word == test.name || new.words.contains(word))
    })
}
