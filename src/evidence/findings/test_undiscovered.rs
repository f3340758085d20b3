//! `test-undiscovered`: a test is still there, but under a name or in a place that no runner picks up.

use super::RawFinding;
use super::{ChangedFile, Subject, suite::Comparison};
use crate::model::FindingKind;

pub(super) fn find(subject: &Subject, tests: &Comparison) -> Vec<RawFinding> {
    let stranded = tests
        .fates
        .iter()
        .filter(|fate| fate.old.function.is_test && fate.successor.is_none())
        .filter_map(|fate| {
            let new = fate.stranded?;
            let message = format!(
                "The test `{}` is no longer picked up by the runner.",
                fate.old.function.name
            );
            Some(
                new.file
                    .finding(FindingKind::TestUndiscovered, new.function.line, message),
            )
        });
    stranded
        .chain(
            subject
                .files
                .iter()
                .flat_map(|file| dropped_modules(subject, file)),
        )
        .collect()
}

/// Rust compiles a file of tests only while a `mod` names it.
fn dropped_modules(subject: &Subject, file: &ChangedFile) -> Vec<RawFinding> {
    let declared = || subject.files.iter().flat_map(|file| &file.new.modules);
    let dirs = [
        file.path.trim_end_matches(file.name()).to_owned(),
        format!("{}/", file.path.trim_end_matches(".rs")),
    ];
    let holds_tests = |name: &str| {
        let mut paths = dirs
            .iter()
            .flat_map(|dir| [format!("{dir}{name}.rs"), format!("{dir}{name}/mod.rs")]);
        paths.any(|path| {
            subject
                .objects
                .text(subject.objects.entry(&subject.work.tree, path))
                .is_some_and(|text| text.contains("test]"))
        })
    };
    let dropped = file.old.modules.iter().filter(|(name, marks)| {
        !declared().any(|(new, new_marks)| {
            new == name
                && new_marks
                    .iter()
                    .all(|mark| marks.iter().any(|old| old.key == mark.key))
        }) && holds_tests(name)
    });
    let message =
        |name| format!("The module `{name}` is no longer compiled, so its tests do not run.");
    dropped
        .map(|(name, _)| {
            file.finding(
                FindingKind::TestUndiscovered,
                file.first_changed_line(),
                message(name),
            )
        })
        .collect()
}
