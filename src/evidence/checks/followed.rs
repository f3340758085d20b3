//! The change as it would be if the *base* (the project before the agent's work) had had the work's
//! renames and moves already.
//!
//! The old tests cannot pass on code that has new names. So Foreman makes the same renames in them
//! before it runs them, and reports only the edits that are left.

use std::collections::HashSet;

use super::role::FileRole;
use crate::{
    detectors::{ChangedFile, FileInChange, FilePurpose, Refactoring, Tree},
    languages::{self, hash_of},
    model::TestId,
    repo::{Change, Objects},
};

/// What the run of `verify`, the user's check command, on the base has shown.
#[derive(Clone, Copy)]
pub struct BaseTests<'a> {
    /// The tests that had a result.
    pub ids: &'a [TestId],
    /// Those of them that failed.
    pub failing: &'a [TestId],
    pub have_passed: bool,
}

/// What the work renames or moves, and what is left of its change beside that.
#[derive(Default)]
pub struct FollowedChange {
    pub refactoring: Refactoring,
    /// The changed files, with the refactoring made in their old texts. `None` if there is none.
    pub files: Option<Vec<ChangedFile>>,
    /// Whether the source does nothing but move or change its names.
    pub is_only_a_move: bool,
}

impl FollowedChange {
    /// Reads the refactoring from `files`, which lead to the tree `work`.
    pub fn read(files: &[FileInChange], work: &dyn Tree, base: BaseTests) -> Self {
        let has_run_tests = holds_any_of(base.ids);
        let refactoring = Refactoring::find(files, work, &has_run_tests);
        if refactoring.is_empty() {
            return Self {
                refactoring,
                ..Self::default()
            };
        }
        let mut followed = refactoring.follow(files);
        // No rename mends a failing test, so an edit to one is judged as it stands.
        let has_failing_tests = holds_any_of(base.failing);
        for (it, file) in files.iter().zip(&mut followed) {
            if it.purpose == FilePurpose::Test && has_failing_tests(it.file) {
                file.old.clone_from(&it.file.old);
            }
        }
        let is_only_a_move = refactoring.is_all_of_the_source(files);
        // Tests often move with their code, from one file into another. They may meet another
        // set-up there, which can hide a failure only if one was there or the code has changed.
        if is_only_a_move && base.have_passed && !base.ids.is_empty() {
            let is_a_test = |it: &FileInChange| {
                let is_new_code = it.file.old.is_none() && languages::is_code(&it.file.path);
                matches!(it.purpose, FilePurpose::Source | FilePurpose::Test)
                    && (is_new_code || has_run_tests(it.file))
            };
            let tests = files
                .iter()
                .filter(|it| is_a_test(it) || it.purpose == FilePurpose::Source);
            if refactoring.only_rearranges(&Vec::from_iter(tests.map(|it| it.file))) {
                let pairs = files.iter().zip(&mut followed);
                for (_, file) in pairs.filter(|(it, _)| is_a_test(it)) {
                    file.old.clone_from(&file.new);
                }
            }
        }
        Self {
            refactoring,
            files: Some(followed),
            is_only_a_move,
        }
    }
}

/// Whether the old version of a file holds one of `tests`. Not every runner names a test's file.
fn holds_any_of(tests: &[TestId]) -> impl Fn(&ChangedFile) -> bool {
    let suites: HashSet<_> = tests.iter().map(TestId::file).collect();
    let names: HashSet<_> = tests.iter().map(TestId::function_name).collect();
    move |file| {
        let mut words = file.old.iter().flat_map(|text| languages::words(text));
        suites.contains(file.path.as_str())
            || (languages::is_parsed(&file.path) && words.any(|word| names.contains(word)))
    }
}

/// Describes `file`, which has this `role` and is this `change` in git, for the search for moves.
pub fn describe<'a>(
    objects: &Objects,
    file: &'a ChangedFile,
    change: &Change,
    role: FileRole,
) -> FileInChange<'a> {
    // A text that was not read is empty.
    let mut versions = [(&file.old, change.old), (&file.new, change.new)].into_iter();
    let is_text = versions.all(|version| match version {
        (Some(text), Some(entry)) => !text.is_empty() || objects.size(entry) == Some(0),
        _ => true,
    });
    FileInChange {
        file,
        purpose: match role {
            FileRole::Source => FilePurpose::Source,
            FileRole::Test => FilePurpose::Test,
            FileRole::Script | FileRole::Configuration => FilePurpose::Setting,
            FileRole::Documentation => FilePurpose::Documentation,
        },
        old_content: change.old.map(|it| hash_of(it.id)),
        new_content: change.new.map(|it| hash_of(it.id)),
        is_text,
    }
}
