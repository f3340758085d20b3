//! Tests that stand inside a source file as plain lines: doctests, and Vitest's in-source tests.

use std::collections::HashSet;

use similar::{DiffTag, TextDiff};

use crate::detectors::CheckEdit;

const IN_SOURCE_TESTS: &str = "import.meta.vitest";

/// One run of changed lines that is all examples, in both versions.
struct ExampleHunk {
    /// Indices into the lines of the first text, and of the second.
    own: std::ops::Range<usize>,
    other: std::ops::Range<usize>,
}

/// Whether the file holds such tests beside its code.
pub(super) fn has_any(path: &str, text: &str) -> bool {
    !example_lines(path, &Vec::from_iter(text.lines())).is_empty()
}

/// The text of `code`, with the examples of `checks`. `None` if that changes nothing.
pub(super) fn merge(path: &str, code: &str, checks: &str) -> Option<String> {
    let [mut lines, other] = [code, checks].map(|text| Vec::from_iter(text.lines()));
    let hunks = hunks(path, &lines, &other);
    for hunk in hunks.iter().rev() {
        lines.splice(hunk.own.clone(), other[hunk.other.clone()].iter().copied());
    }
    (!hunks.is_empty()).then(|| lines.join("\n") + "\n")
}

/// The changes to the examples.
pub(super) fn edits(path: &str, old: &str, new: &str) -> Vec<CheckEdit> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let shown = |lines: &[&str]| crate::text::one_line(&lines.join(" "), 200);
    let edits = hunks(path, &old, &new).into_iter().map(|hunk| CheckEdit {
        line: (hunk.other.start + 1).min(new.len()).max(1),
        is_assertion: !hunk.own.is_empty(),
        old: shown(&old[hunk.own]),
        new: shown(&new[hunk.other]),
        test: None,
    });
    edits.collect()
}

fn hunks(path: &str, own: &[&str], other: &[&str]) -> Vec<ExampleHunk> {
    let [in_own, in_other] = [own, other].map(|lines| example_lines(path, lines));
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
            let ends_it = line.is_empty() || line.starts_with("\"\"\"") || line.starts_with("'''");
            is_inside = line.starts_with(">>>") || (is_inside && !ends_it);
        } else if path.ends_with(".rs") {
            let doc = line.strip_prefix("///").or(line.strip_prefix("//!"));
            is_fence = doc.is_some_and(|doc| doc.trim_start().starts_with("```"));
            is_inside = doc.is_some() && is_inside != is_fence;
        } else {
            // They stand at the end of the file.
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
            assert_eq!(merge(path, &new, &old), Some(version("3", "2")));
            assert_eq!(merge(path, &version("3", "2"), &old), None);
            assert_eq!(edits(path, &old, &new).len(), 1);
        }
    }
}
