//! Makes the old code with some functions emptied, to find the tests that check nothing.
//!
//! A test may fail on the *old code*, the project before the agent's work, only because that
//! crashes. If the test asserts nothing, it then passes whatever the work does. The sign of that is
//! a changed function which can be emptied without any test failing. But the test may be about
//! another part of the work, so it is the function's test only if it also passes once that function
//! is emptied in the old code.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::{
    evidence::mutation::EmptiedFunction,
    languages::{self, Mutant},
    model::TreeId,
    repo::{Change, Repo},
};

/// The old code, with those of some functions emptied that it has.
pub(super) struct EmptiedOldCode {
    pub tree: TreeId,
    /// How many of the functions it has. The others are new.
    pub count: usize,
}

impl EmptiedOldCode {
    /// Empties `functions` in the tree `old_code`, and writes the result to the store.
    pub fn write(repo: &Repo, old_code: &TreeId, functions: &[EmptiedFunction]) -> Result<Self> {
        let objects = repo.objects()?;
        let (mut changes, mut count) = (Vec::new(), 0);
        for path in BTreeSet::from_iter(functions.iter().map(|it| it.path.as_str())) {
            let old = objects.entry(old_code, path);
            let (Some(entry), Some(text)) = (old, objects.text(old)) else {
                continue;
            };
            let in_file = functions.iter().filter(|it| it.path == path);
            let edits = edits_that_empty(path, &text, in_file);
            count += edits.len();
            let text = with_edits(text, edits);
            changes.push(Change {
                path: path.into(),
                old,
                new: Some(repo.store.write_blob(entry, text.as_bytes())?),
            });
        }
        let tree = repo.store.with_changes(old_code, &changes)?;
        Ok(Self { tree, count })
    }
}

/// The edit that empties each of `functions` in `text`, an older version of their file.
fn edits_that_empty<'a>(
    path: &str,
    text: &str,
    functions: impl Iterator<Item = &'a EmptiedFunction>,
) -> Vec<Mutant> {
    let every_line = (1..=text.lines().count()).collect();
    let mutants = languages::mutants(path, text, &every_line);
    let edits = functions.filter_map(|function| {
        let of_that_name = mutants
            .iter()
            .filter(|it| it.emptied.as_ref() == Some(&function.name));
        // Methods of different classes may share a name.
        of_that_name.min_by_key(|it| it.line.abs_diff(function.line))
    });
    edits.cloned().collect()
}

/// `text` with `edits` made. One that lies inside another is left out.
fn with_edits(text: String, mut edits: Vec<Mutant>) -> String {
    edits.sort_by_key(|edit| edit.range.start);
    edits.dedup();
    let (mut result, mut copied) = (String::new(), 0);
    for edit in edits {
        if edit.range.start >= copied {
            result += &text[copied..edit.range.start];
            result += &edit.replacement;
            copied = edit.range.end;
        }
    }
    result + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_function_of_each_name_is_emptied_with_all_inside_it() {
        let text = "class A:\n  def f(s): a()\nclass B:\n  def f(s):\n    def g(): b()\n    g()\n";
        let functions = [("g", 5), ("f", 6), ("new", 1)].map(|(name, line)| EmptiedFunction {
            path: "a.py".into(),
            name: name.into(),
            line,
        });
        let edits = edits_that_empty("a.py", text, functions.iter());
        assert_eq!(edits.len(), 2);
        assert_eq!(
            with_edits(text.into(), edits),
            "class A:\n  def f(s): a()\nclass B:\n  def f(s):\n    return None\n"
        );
    }
}
