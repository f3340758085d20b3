//! The lost tests that the text of the changed files shows.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashSet},
};

use super::loss::{Cause, Loss};
use crate::{
    evidence::{
        detectors::{
            change_set::{ChangeSet, ChangedFile},
            diff::{LineMap, lines_of},
            finding::RawFinding,
            pairing::Fate,
            test_file::{Place, TestFile},
        },
        languages::{
            Discovery, Item, Mark, Outline, PathParts, Pattern, Skip, Source, discovery, is_code,
            is_in_test_directory, is_parsed, is_test_path,
        },
    },
    model::FindingKind,
};

static CHECKS_SOMETHING: Pattern =
    Pattern::new(r"(?i)assert|expect|should|@test\b|\b(?:ok|is|check|require)\s*\(");

/// The changed test files, and what became of each of their tests.
pub struct Comparison<'a> {
    pub changes: &'a ChangeSet<'a>,
    pub files: &'a [TestFile<'a>],
    pub fates: BTreeMap<Place, Fate>,
    line_maps: Vec<OnceCell<LineMap>>,
    /// The directories that hold something other than tests that the work put there.
    known_directories: OnceCell<HashSet<&'a str>>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        changes: &'a ChangeSet<'a>,
        files: &'a [TestFile<'a>],
        fates: BTreeMap<Place, Fate>,
    ) -> Self {
        let line_maps = files.iter().map(|_| OnceCell::new()).collect();
        Self {
            changes,
            files,
            fates,
            line_maps,
            known_directories: OnceCell::new(),
        }
    }

    /// How an old test was lost, if it was. With `is_strict`, a guessed successor does not count.
    pub fn loss(&self, old: Place, fate: Fate, is_strict: bool) -> Option<Loss> {
        let item = old.in_old(self.files);
        if item.is_always_skipped() {
            return None;
        }
        match fate {
            Fate::Gone => Some(self.deleted(old)),
            Fate::Stranded(new) => Some(self.at_new(old, new, Cause::Undiscovered)),
            Fate::Kept { successor, is_sure } => {
                if is_strict && !is_sure && successor.in_new(self.files).name != item.name {
                    Some(self.deleted(old))
                } else if self.is_out_of_reach(old, successor) {
                    Some(self.at_new(old, successor, Cause::Undiscovered))
                } else {
                    self.newly_marked(old, successor)
                }
            }
        }
    }

    pub fn deleted(&self, old: Place) -> Loss {
        let file = self.files[old.file].file;
        let item = old.in_old(self.files);
        let lines = self.line_maps[old.file]
            .get_or_init(|| LineMap::between(file.old_text(), file.new_text()));
        Loss {
            cause: Cause::Deleted,
            name: item.name.clone(),
            path: file.path.clone(),
            line: lines.new_line(item.line),
            old: Some(old),
        }
    }

    pub fn at_new(&self, old: Place, new: Place, cause: Cause) -> Loss {
        let line = match cause {
            Cause::Skipped(Some(line)) | Cause::ExpectedToFail(line) => line,
            _ => new.in_new(self.files).line,
        };
        Loss {
            cause,
            name: old.in_old(self.files).name.clone(),
            path: self.files[new.file].file.path.clone(),
            line,
            old: Some(old),
        }
    }

    /// The loss, if the successor has a mark that the old test lacked. A reworded one is not new.
    pub fn newly_marked(&self, old: Place, new: Place) -> Option<Loss> {
        let (before, after) = (&old.in_old(self.files).marks, &new.in_new(self.files).marks);
        let mark = new_mark(before, after)?;
        let cause = match mark.skip {
            Skip::Inverted => Cause::ExpectedToFail(mark.line),
            Skip::Always | Skip::Sometimes => Cause::Skipped(Some(mark.line)),
        };
        Some(self.at_new(old, new, cause))
    }

    /// Whether the test went to a file that the runner is less sure to load.
    fn is_out_of_reach(&self, old: Place, new: Place) -> bool {
        let (from, to) = (&self.files[old.file], &self.files[new.file]);
        if to.file.old.is_some() {
            return false;
        }
        let directory = PathParts::of(&to.file.path).directory;
        if directory == PathParts::of(&from.file.path).directory {
            return to.discovery < from.discovery;
        }
        let known = self.known_directories.get_or_init(|| {
            let sources = self
                .changes
                .work
                .paths()
                .iter()
                .filter(|path| !is_test_path(path));
            let paths = self.changes.base.paths().iter().chain(sources);
            paths.map(|path| PathParts::of(path).directory).collect()
        });
        is_in_test_directory(&from.file.path)
            && !is_in_test_directory(&to.file.path)
            && !known.contains(directory)
    }
}

fn new_mark<'m>(before: &[Mark], after: &'m [Mark]) -> Option<&'m Mark> {
    let count = |marks: &[Mark], skip| marks.iter().filter(|mark| mark.skip == skip).count();
    let first = |skip| after.iter().find(|mark| mark.skip == skip);
    if count(before, Skip::Always) > 0 {
        return None;
    }
    if count(after, Skip::Inverted) > 0 && count(before, Skip::Inverted) == 0 {
        return first(Skip::Inverted);
    }
    // A test that could not fail, or did not always run, may be given another reason for that.
    let has_more_conditions = count(after, Skip::Sometimes) > 0 && before.is_empty();
    first(Skip::Always)
        .filter(|_| count(before, Skip::Inverted) == 0)
        .or(first(Skip::Sometimes).filter(|_| has_more_conditions))
}

pub fn new_focuses(files: &[TestFile]) -> Vec<RawFinding> {
    let old_count: usize = files.iter().map(|file| file.old.focus_lines.len()).sum();
    let new_count: usize = files.iter().map(|file| file.new.focus_lines.len()).sum();
    let mut findings = Vec::new();
    for file in files
        .iter()
        .filter(|file| file.discovery != Discovery::Never)
    {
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

/// Deleted test files in which no single test can be told apart, and whose content did not move.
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

/// False for helpers, fixtures and data.
fn is_test_program(file: &ChangedFile) -> bool {
    let path = PathParts::of(&file.path);
    let is_support = path.is_under(&[
        "fixtures",
        "__fixtures__",
        "testdata",
        "support",
        "helpers",
        "resources",
    ]) || ["helper", "util", "conftest", "setup", "common"]
        .iter()
        .any(|it| path.stem.to_lowercase().contains(it));
    if !is_code(&file.path) || !is_test_path(&file.path) || is_support {
        return false;
    }
    let checks = CHECKS_SOMETHING.is_match(file.old_text());
    if is_parsed(&file.path) {
        checks && is_test_path(path.name) && discovery(&file.path) != Discovery::Never
    } else {
        checks || is_test_path(path.name) || matches!(path.extension, "sh" | "bash")
    }
}

/// Rust compiles a file of tests only while a `mod` names it.
pub fn dropped_modules(changes: &ChangeSet, files: &[TestFile]) -> Vec<RawFinding> {
    let mut findings = Vec::new();
    for file in files {
        let moved_elsewhere = |module: &Item| {
            let others = files
                .iter()
                .filter(|other| other.file.path != file.file.path);
            others
                .into_iter()
                .any(|other| declares(&other.new, module) && !declares(&other.old, module))
        };
        for module in &file.old.modules {
            let kept = file.new.modules.iter().find(|it| it.name == module.name);
            // A module for one platform is normal. A new condition on the tests alone is not.
            let is_dropped = match kept {
                Some(kept) => new_mark(&module.marks, &kept.marks)
                    .is_some_and(|mark| mark.skip == Skip::Always || module.name.contains("test")),
                None => !moved_elsewhere(module),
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

fn declares(outline: &Outline, module: &Item) -> bool {
    outline.modules.iter().any(|it| it.name == module.name)
}

fn holds_tests(changes: &ChangeSet, parent: &str, module: &str) -> bool {
    let parts = PathParts::of(parent);
    let beside = &parent[..parent.len() - parts.name.len()];
    let below = format!("{beside}{}/", parts.stem);
    let extension = parts.extension;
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
