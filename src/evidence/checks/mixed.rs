//! Files that hold checks beside other things, and of which only the checks are taken back.

use std::collections::HashSet;

use super::{configuration, examples, role::FileRole};
use crate::{
    detectors::{self, ChangeSet, ChangedFile, CheckEdit},
    languages,
};

/// The two mixtures of such a file's versions.
pub(super) struct Mixed {
    /// Of the checks in it.
    pub role: FileRole,
    /// The new text with the old checks.
    pub old_checks: String,
    /// The old text with the new checks. `None` if that is the old text.
    pub old_code: Option<String>,
}

impl Mixed {
    /// `None` unless the file's checks have changed.
    pub fn of(file: &ChangedFile) -> Option<Self> {
        let (path, old) = (file.path.as_str(), file.old.as_deref().unwrap_or_default());
        let Some(new) = &file.new else {
            // Without the file, its checks run with their defaults.
            return configuration::configures_a_check(path, old).then(|| Self {
                role: FileRole::Configuration,
                old_checks: old.into(),
                old_code: None,
            });
        };
        if let Some(old_checks) = with_tests_of(path, new, old) {
            return Some(Self {
                role: FileRole::Test,
                old_checks,
                old_code: with_tests_of(path, old, new),
            });
        }
        let is_script = configuration::changes_scripts(old, new);
        Some(Self {
            role: if is_script {
                FileRole::Script
            } else {
                FileRole::Configuration
            },
            old_checks: configuration::merge(path, new, old)?,
            old_code: configuration::merge(path, old, new),
        })
    }
}

/// `code` with the tests of `tests`, for a source file. `None` if it has those already.
fn with_tests_of(path: &str, code: &str, tests: &str) -> Option<String> {
    let with_examples = examples::merge(path, code, tests);
    let code = with_examples.as_deref().unwrap_or(code);
    with_inline_tests_of(path, code, tests).or(with_examples)
}

fn with_inline_tests_of(path: &str, code: &str, tests: &str) -> Option<String> {
    let own = languages::with_inline_tests_of(path, code, code);
    let other = languages::with_inline_tests_of(path, code, tests)?;
    (!languages::same_code(path, own.as_deref().unwrap_or(code), &other)).then_some(other)
}

/// The edits to the checks in such a file, whose role is `role`.
pub(super) fn edits(changes: &ChangeSet, file: &ChangedFile, role: FileRole) -> Vec<CheckEdit> {
    let path = &file.path;
    let [old, new] = [&file.old, &file.new].map(|text| text.as_deref().unwrap_or_default());
    if role == FileRole::Test {
        let mut edits = examples::edits(path, old, new);
        if with_inline_tests_of(path, new, old).is_some() {
            edits.extend(detectors::check_edits(changes, path));
        }
        return edits;
    }
    let mut edits = detectors::check_edits(changes, path);
    if let Some(with_old_checks) = configuration::merge(path, new, old) {
        edits.retain(|edit| is_undone(edit, new, &with_old_checks));
    }
    edits
}

/// Whether `merged` lacks `edit`, which `new` has. The merge changes the layout, so words are counted.
fn is_undone(edit: &CheckEdit, new: &str, merged: &str) -> bool {
    let [before, after] = [&edit.old, &edit.new].map(|text| {
        let words = text.split(|c: char| !c.is_alphanumeric());
        words
            .filter(|word| !word.is_empty())
            .collect::<HashSet<_>>()
    });
    let mut differing = before.symmetric_difference(&after).peekable();
    differing.peek().is_none()
        || differing.any(|word| new.matches(word).count() != merged.matches(word).count())
}
