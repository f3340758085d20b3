//! Files that hold checks beside other things, and of which only the checks are reverted. A check
//! is a test, a script that checks the code, or the configuration of either.
//!
//! After a coding agent has changed a project, Foreman runs the old checks on the new code, and the
//! new checks on the old. For a file such as `package.json`, or source with tests inside it, that
//! takes a mixture of the file's two versions. An "example" is a test that stands in a source file
//! as plain lines: a doctest, or one of Vitest's in-source tests.

use std::{collections::HashSet, ops::Range};

use similar::{DiffTag, TextDiff};

use super::{configuration, role::FileRole};
use crate::{
    detectors::{self, ChangeSet, ChangedFile, CheckEdit},
    languages, text,
};

/// What the condition around Vitest's in-source tests has in it.
const IN_SOURCE_TESTS: &str = "import.meta.vitest";

/// One run of changed lines that is all examples, in both versions.
struct ExampleHunk {
    /// The indices of its lines in the first text.
    own: Range<usize>,
    /// The indices of its lines in the second text.
    other: Range<usize>,
}

/// The two mixtures of the old and the new version of a file whose checks have changed.
pub(super) struct Mixed {
    /// What kind of checks the file holds.
    pub role: FileRole,
    /// The new text with the old checks.
    pub old_checks: String,
    /// The old text with the new checks. `None` if that is the old text.
    pub old_code: Option<String>,
}

impl Mixed {
    /// Mixes the versions of `file`. `None` unless it holds checks that have changed.
    pub fn of(file: &ChangedFile) -> Option<Self> {
        let (path, old) = (file.path.as_str(), file.old.as_deref().unwrap_or_default());
        let Some(new) = &file.new else {
            if !configuration::configures_a_check(path, old) {
                return None;
            }
            // Without the file its checks run with their defaults, so all of it is taken back.
            return Some(Self {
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
        // Only the `scripts` of a JSON manifest, such as `package.json`, count as a script.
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
    let with_examples = with_examples_of(path, code, tests);
    let code = with_examples.as_deref().unwrap_or(code);
    with_inline_tests_of(path, code, tests).or(with_examples)
}

/// `code` with the test functions of `tests`, such as a Rust `mod tests`. `None` if it has those.
fn with_inline_tests_of(path: &str, code: &str, tests: &str) -> Option<String> {
    // Moving tests changes the layout, so `code` goes through the same step before it is compared.
    let own = languages::with_inline_tests_of(path, code, code);
    let other = languages::with_inline_tests_of(path, code, tests)?;
    if languages::same_code(path, own.as_deref().unwrap_or(code), &other) {
        return None;
    }
    Some(other)
}

/// The edits to the checks inside `file`, which are of the kind `role`. `changes` is the whole
/// change that the file is part of.
pub(super) fn edits(changes: &ChangeSet, file: &ChangedFile, role: FileRole) -> Vec<CheckEdit> {
    let path = &file.path;
    let old = file.old.as_deref().unwrap_or_default();
    let new = file.new_text();
    if role == FileRole::Test {
        let mut edits = example_edits(path, old, new);
        if with_inline_tests_of(path, new, old).is_some() {
            edits.extend(detectors::check_edits(changes, path));
        }
        return edits;
    }
    let mut edits = detectors::check_edits(changes, path);
    if let Some(with_old_checks) = configuration::merge(path, new, old) {
        // An edit that stays when the old checks are put back was not to a check.
        edits.retain(|edit| is_undone(edit, new, &with_old_checks));
    }
    edits
}

/// Whether `merged` lacks `edit`, which `new` has.
///
/// The merge changes the layout, so lines cannot be compared. The words that the edit changed are
/// counted instead. An edit that changes no word counts as undone.
fn is_undone(edit: &CheckEdit, new: &str, merged: &str) -> bool {
    let (before, after) = (words(&edit.old), words(&edit.new));
    let mut differing = before.symmetric_difference(&after).peekable();
    differing.peek().is_none()
        || differing.any(|word| new.matches(word).count() != merged.matches(word).count())
}

fn words(text: &str) -> HashSet<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect()
}

/// Whether the file holds examples beside its code.
pub(super) fn has_examples(path: &str, text: &str) -> bool {
    !example_lines(path, &Vec::from_iter(text.lines())).is_empty()
}

/// The text of `code`, with the examples of `checks`. `None` if that changes nothing.
fn with_examples_of(path: &str, code: &str, checks: &str) -> Option<String> {
    let mut lines = Vec::from_iter(code.lines());
    let other = Vec::from_iter(checks.lines());
    let hunks = hunks(path, &lines, &other);
    if hunks.is_empty() {
        return None;
    }
    // From the end, so that a splice moves no hunk that is still to come.
    for hunk in hunks.iter().rev() {
        lines.splice(hunk.own.clone(), other[hunk.other.clone()].iter().copied());
    }
    Some(lines.join("\n") + "\n")
}

/// The changes to the examples between two versions of a file. Each has its line in `new`, counted
/// from 1, and about 200 characters of each side.
pub(super) fn example_edits(path: &str, old: &str, new: &str) -> Vec<CheckEdit> {
    let (old, new) = (Vec::from_iter(old.lines()), Vec::from_iter(new.lines()));
    let shown = |lines: &[&str]| text::shorten(&lines.join(" "), 200);
    let edits = hunks(path, &old, &new).into_iter().map(|hunk| CheckEdit {
        line: (hunk.other.start + 1).min(new.len()).max(1),
        // A new example changes no expectation.
        is_assertion: !hunk.own.is_empty(),
        old: shown(&old[hunk.own]),
        new: shown(&new[hunk.other]),
        test: None,
    });
    edits.collect()
}

/// The runs of changed lines that are all examples. One that also changes code is left out.
fn hunks(path: &str, own: &[&str], other: &[&str]) -> Vec<ExampleHunk> {
    let (in_own, in_other) = (example_lines(path, own), example_lines(path, other));
    if in_own.is_empty() && in_other.is_empty() {
        return Vec::new();
    }
    let diff = TextDiff::from_slices(own, other);
    let changed = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
    changed
        .filter(|op| op.old_range().all(|index| in_own.contains(&index)))
        .filter(|op| op.new_range().all(|index| in_other.contains(&index)))
        .map(|op| ExampleHunk {
            own: op.old_range(),
            other: op.new_range(),
        })
        .collect()
}

/// The indices of the lines that are part of an example.
fn example_lines(path: &str, lines: &[&str]) -> HashSet<usize> {
    let mut found = HashSet::new();
    let mut is_inside = false;
    for (index, line) in lines.iter().map(|line| line.trim()).enumerate() {
        let mut is_fence = false;
        if path.ends_with(".py") {
            // A doctest runs from its `>>>` to a blank line, or to the end of its docstring.
            let ends_it = line.is_empty() || line.starts_with("\"\"\"") || line.starts_with("'''");
            is_inside = line.starts_with(">>>") || (is_inside && !ends_it);
        } else if path.ends_with(".rs") {
            // A doc test is a fenced block in a doc comment, with both of its fences.
            let doc = line.strip_prefix("///").or(line.strip_prefix("//!"));
            is_fence = doc.is_some_and(|doc| doc.trim_start().starts_with("```"));
            is_inside = doc.is_some() && is_inside != is_fence;
        } else {
            // Vitest's in-source tests are taken to run to the end of the file.
            is_inside |= line.starts_with("if") && line.contains(IN_SOURCE_TESTS);
        }
        if is_inside || is_fence {
            found.insert(index);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_examples_come_from_one_version_and_the_code_from_the_other() {
        for (path, text) in [
            (
                "a.py",
                "def f():\n    '''\n    >>> f()\n    CHECK\n    '''\n    return CODE\n",
            ),
            (
                "a.rs",
                "/// ```\n/// assert_eq!(f(), CHECK);\n/// ```\nfn f() { CODE }\n",
            ),
            (
                "a.ts",
                "f = CODE;\nif (import.meta.vitest) {\n  expect(f).toBe(CHECK);\n}\n",
            ),
        ] {
            let version =
                |code: &str, check: &str| text.replace("CODE", code).replace("CHECK", check);
            let (old, new) = (version("1", "2"), version("3", "4"));
            assert_eq!(
                with_examples_of(path, &new, &old),
                Some(version("3", "2")),
                "{path}"
            );
            assert_eq!(
                with_examples_of(path, &version("3", "2"), &old),
                None,
                "{path}"
            );
            assert_eq!(example_edits(path, &old, &new).len(), 1, "{path}");
        }
    }
}
