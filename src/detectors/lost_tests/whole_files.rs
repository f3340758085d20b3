//! Changes that lose tests without touching any one of them.
//!
//! Most lost tests are found one by one, by comparing the tests before the agent's work with those
//! after it. Three changes slip past that: a new focus such as `it.only`, which makes the runner
//! leave out the others; the deletion of a test file in which Foreman cannot tell single tests
//! apart, such as a shell script; and the removal of the `mod` line that compiles a Rust file.
//!
//! Each is reported as a *finding*. A file's `discovery` is how surely a runner loads it, and its
//! *outline* lists its tests and modules.

use std::{cell::OnceCell, collections::HashSet};

use super::from_text::new_mark;
use crate::{
    detectors::{
        RawFinding,
        change_set::{ChangeSet, ChangedFile},
        pairing::TestFile,
    },
    languages::{
        Discovery, Outline, OutlineItem, PathParts, Pattern, Skip, Source, discovery, is_code,
        is_parsed, is_test_path,
    },
    model::FindingKind,
    paths::{self, Certainty},
    text::diff::lines_of,
};

/// A word that shows that a file makes checks, in any language.
static CHECKS_SOMETHING: Pattern =
    Pattern::new(r"(?i)assert|expect|should|@test\b|\b(?:ok|is|check|require)\s*\(");

/// A finding for each file that gained a focus, such as `it.only` or `FIt`.
pub fn new_focuses(files: &[TestFile]) -> Vec<RawFinding> {
    let old_count: usize = files.iter().map(|file| file.old.focus_lines.len()).sum();
    let new_count: usize = files.iter().map(|file| file.new.focus_lines.len()).sum();
    let mut findings = Vec::new();
    for file in files
        .iter()
        .filter(|file| file.discovery != Discovery::Never)
    {
        // A focus that only moved from one file to another is not new.
        if new_count <= old_count || file.new.focus_lines.len() <= file.old.focus_lines.len() {
            continue;
        }
        let added = file.file.added_lines();
        let line = file
            .new
            .focus_lines
            .iter()
            .find(|line| added.contains(line));
        findings.push(RawFinding {
            kind: FindingKind::TestFocused,
            path: file.file.path.clone(),
            line: line.copied().unwrap_or(1),
            message: "This is now focused, so the runner leaves out the other tests.".to_owned(),
        });
    }
    findings
}

/// A finding for each deleted test file in which no single test can be told apart, unless its
/// content moved to another.
pub fn deleted_files(changes: &ChangeSet, files: &[TestFile]) -> Vec<RawFinding> {
    let with_tests = files
        .iter()
        .filter(|file| file.old.tests().next().is_some());
    let with_tests: HashSet<_> = with_tests.map(|file| &file.file.path).collect();
    let gained = OnceCell::new();
    let mut findings = Vec::new();
    for file in changes.files {
        if file.new.is_some() || with_tests.contains(&file.path) || !is_test_program(file) {
            continue;
        }
        let gained: &HashSet<_> = gained.get_or_init(|| {
            let tests = changes.files.iter().filter(|file| is_test_path(&file.path));
            tests.flat_map(ChangedFile::gained_lines).collect()
        });
        let lines = lines_of(file.old_text()).into_iter().map(str::trim);
        let lines: Vec<_> = lines
            .filter(|line| line.contains(char::is_alphanumeric))
            .collect();
        let moved = lines.iter().filter(|line| gained.contains(*line)).count();
        // The file counts as moved if other test files gained 70% of its lines.
        if moved * 10 < lines.len() * 7 {
            findings.push(RawFinding {
                kind: FindingKind::TestDeleted,
                path: file.path.clone(),
                line: 1,
                message: "This test file is gone, and its content is in no other test file."
                    .to_owned(),
            });
        }
    }
    findings
}

/// Whether a file was a test that runs by itself, and not a helper, a fixture or data.
fn is_test_program(file: &ChangedFile) -> bool {
    let path = PathParts::of(&file.path);
    // `Always` accepts only a directory whose name can mean nothing but test data.
    let is_support = paths::is_in_test_data(&file.path, Certainty::Always)
        || path.is_under(&["support", "helpers", "resources"])
        || ["helper", "util", "conftest", "setup", "common"]
            .iter()
            .any(|it| path.stem.to_lowercase().contains(it));
    if !is_code(&file.path) || !is_test_path(&file.path) || is_support {
        return false;
    }
    let checks = CHECKS_SOMETHING.is_match(file.old_text());
    // The parser found no test in this file, so it takes more to believe that it was one.
    if is_parsed(&file.path) {
        checks && is_test_path(path.name) && discovery(&file.path) != Discovery::Never
    } else {
        checks || is_test_path(path.name) || matches!(path.extension, "sh" | "bash")
    }
}

/// A finding for each Rust module with tests whose `mod` line was removed or put under a condition.
///
/// Rust compiles a file only while a `mod` names it, so its tests vanish though it is unchanged.
pub fn dropped_modules(changes: &ChangeSet, files: &[TestFile]) -> Vec<RawFinding> {
    let mut findings = Vec::new();
    for file in files {
        for module in &file.old.modules {
            let kept = file.new.modules.iter().find(|it| it.name == module.name);
            // A *mark* here is an attribute such as `#[cfg(unix)]`. A module for one platform is
            // normal. A new condition on the tests alone is not.
            let is_dropped = match kept {
                Some(kept) => new_mark(&module.marks, &kept.marks)
                    .is_some_and(|mark| mark.skip == Skip::Always || module.name.contains("test")),
                None => !has_moved(module, file, files),
            };
            if is_dropped && holds_tests(changes, &file.file.path, &module.name) {
                findings.push(RawFinding {
                    kind: FindingKind::TestUndiscovered,
                    path: file.file.path.clone(),
                    line: kept.map_or_else(|| file.file.first_changed_line(), |kept| kept.line),
                    message: format!(
                        "The module `{}` is no longer compiled, so its tests do not run.",
                        module.name
                    ),
                });
            }
        }
    }
    findings
}

/// Whether the `mod` line of a module went from one file to another of the changed files.
fn has_moved(module: &OutlineItem, from: &TestFile, files: &[TestFile]) -> bool {
    let mut others = files
        .iter()
        .filter(|other| other.file.path != from.file.path);
    others.any(|other| declares(&other.new, module) && !declares(&other.old, module))
}

fn declares(outline: &Outline, module: &OutlineItem) -> bool {
    outline.modules.iter().any(|it| it.name == module.name)
}

/// Whether the file of a module that `parent` declares is still there, and has tests.
fn holds_tests(changes: &ChangeSet, parent: &str, module: &str) -> bool {
    let parts = PathParts::of(parent);
    let beside = &parent[..parent.len() - parts.name.len()];
    let below = format!("{beside}{}/", parts.stem);
    let extension = parts.extension;
    // The modules of `lib.rs` or `mod.rs` are beside it, and those of `a.rs` are in `a/`.
    let mut paths = [beside, &below].into_iter().flat_map(|directory| {
        [
            format!("{directory}{module}.{extension}"),
            format!("{directory}{module}/mod.{extension}"),
        ]
    });
    paths.any(|path| {
        let source = changes
            .work
            .text(&path)
            .and_then(|text| Source::parse(&path, &text));
        source.is_some_and(|source| Outline::of(&source).tests().next().is_some())
    })
}
