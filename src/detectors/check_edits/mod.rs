//! Lists the edits to one file that can change what its checks accept.
//!
//! A *check* is a test, its data, a script or a runner's settings. If the old checks fail on the
//! new code and the edited ones pass, the edits are why, and Foreman reports them. This module
//! turns the file's diff into that list. It leaves out what cannot matter, such as layout, moved
//! lines and whole new tests, and marks the edits that touch an assertion, such as `== 42` turned
//! into `== 41`.

mod assertions;
mod lines;
mod moves;

use std::collections::HashSet;

use self::{
    assertions::{LineRoles, gets_around, is_assertion_in_text, kept_assertions},
    lines::texts,
    moves::{ChangedLines, Moves},
};
use super::{
    change_set::{ChangeSet, ChangedFile},
    pairing::TestFile,
};
use crate::{
    languages::{Outline, OutlineItem, Source, is_test_path, only_adds_tests, same_code},
    text::diff::{LineMap, lines_of},
    text::shorten,
};

/// The most characters that an edit quotes from either side.
const MAX_TEXT: usize = 200;

/// One hunk of a change to a test, to test data, to a script or to settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckEdit {
    /// The line of the new file at which the edit is, or 1 if it has none, as in a binary file.
    pub line: usize,
    /// The removed lines, joined into one and shortened.
    pub old: String,
    /// The added lines, joined into one and shortened.
    pub new: String,
    /// The name of the old test that the edit is in.
    pub test: Option<String>,
    /// Whether it removes, changes or gets around an assertion, an expected value or a row of
    /// cases.
    pub is_assertion: bool,
}

/// The edits to one file, without those that only change layout, move lines or add whole tests.
///
/// `changes` holds the files before the agent's work (the *base*) and after it. For a source file
/// that has inline tests, such as Rust's `#[cfg(test)] mod tests`, the result has only the edits to
/// those.
pub fn check_edits(changes: &ChangeSet, path: &str) -> Vec<CheckEdit> {
    let Some(file) = changes.file(path) else {
        return Vec::new();
    };
    let (old_text, new_text) = (lines_of(file.old_text()), lines_of(file.new_text()));
    let editor = Editor {
        file,
        old_text: &old_text,
        new_text: &new_text,
        moves: Moves::new(changes, file, &old_text, &new_text),
        line_map: LineMap::between(file.old_text(), file.new_text()),
    };
    // A binary file is given as an empty text.
    if file.old_text().is_empty() && file.new_text().is_empty() {
        return binary_edit(changes, file).into_iter().collect();
    }
    if same_code(path, file.old_text(), file.new_text()) {
        return Vec::new();
    }
    match (
        Source::parse(path, file.old_text()),
        Source::parse(path, file.new_text()),
    ) {
        (Some(old), Some(new)) => editor.of_source(&old, &new),
        _ => editor.of_text(),
    }
}

/// The edit to a file that had binary content, and so has no lines to show.
///
/// A new binary file is no edit, and neither is an empty file that comes or goes.
fn binary_edit(changes: &ChangeSet, file: &ChangedFile) -> Option<CheckEdit> {
    // The base gives no text for a file that is binary or too large to read.
    let was_binary = file.old.is_some() && changes.base.text(&file.path).is_none();
    if !was_binary {
        return None;
    }
    let new = if file.new.is_some() {
        "(other binary content)"
    } else {
        ""
    };
    Some(CheckEdit {
        line: 1,
        old: "(binary content)".to_owned(),
        new: new.to_owned(),
        test: None,
        // Binary data among the tests is taken for an expected value.
        is_assertion: is_test_path(&file.path),
    })
}

/// One changed file, while its edits are found.
struct Editor<'a> {
    file: &'a ChangedFile,
    old_text: &'a [&'a str],
    new_text: &'a [&'a str],
    moves: Moves<'a>,
    line_map: LineMap,
}

impl Editor<'_> {
    /// The edits to a file that is not parsed, whose assertions are guessed from their words.
    fn of_text(&self) -> Vec<CheckEdit> {
        let path = &self.file.path;
        let old = lines::of_text(path, self.file.old_text());
        let new = lines::of_text(path, self.file.new_text());
        let changes = self.moves.changes_between(&old, &new).into_iter();
        changes
            .map(|change| {
                let (old, new) = (
                    texts(self.old_text, change.old),
                    texts(self.new_text, change.new),
                );
                self.edit(&change, None, is_assertion_in_text(path, &old, &new))
            })
            .collect()
    }

    /// The edits to a parsed file.
    fn of_source(&self, old: &Source, new: &Source) -> Vec<CheckEdit> {
        // An outline lists a version's tests and helpers. The pairing of old tests with new ones
        // takes a list of files, so this one goes into an array.
        let files = [TestFile::new(self.file, Outline::of(old), Outline::of(new))];
        let [tests] = &files;
        let has_more_tests = tests.new.tests().count() > tests.old.tests().count();
        if has_more_tests
            && only_adds_tests(&self.file.path, self.file.old_text(), self.file.new_text())
        {
            return Vec::new();
        }
        let ignored = self.moves.whole_tests_to_ignore(&files);
        // In a source file with inline tests, an edit to the rest changes the code under test, and
        // no check.
        let only_tests = old.has_test_code() || new.has_test_code();
        let mut old_lines = lines::of_source(old, only_tests);
        let mut new_lines = lines::of_source(new, only_tests);
        old_lines.retain(|line| !ignored.old.has(line.number));
        new_lines.retain(|line| !ignored.new.has(line.number));

        let changes = self.moves.changes_between(&old_lines, &new_lines);
        let (old_roles, new_roles) = (
            LineRoles::of(old, &tests.old),
            LineRoles::of(new, &tests.new),
        );
        let old_assertions = kept_assertions(&old_lines, &old_roles, &new_lines, &new_roles);
        let old_names: HashSet<_> = tests.old.tests().map(|test| &test.name).collect();
        let mut edits = Vec::new();
        for change in changes {
            let in_old = change
                .old
                .iter()
                .find_map(|line| tests.old.test_at(line.number));
            let in_new = change
                .new
                .iter()
                .find_map(|line| tests.new.test_at(line.number));
            let test = in_old.or(in_new.filter(|test| old_names.contains(&test.name)));
            // An added line matters only if it gets around an old assertion. A new assertion can
            // only make the test stricter.
            let is_assertion = change
                .old
                .iter()
                .any(|line| old_roles.checks.has(line.number))
                || change
                    .new
                    .iter()
                    .any(|line| gets_around(line.number, &new_roles, &old_assertions));
            edits.push(self.edit(&change, test, is_assertion));
        }
        edits
    }

    /// Quotes one hunk as an edit.
    fn edit(
        &self,
        change: &ChangedLines,
        test: Option<&OutlineItem>,
        is_assertion: bool,
    ) -> CheckEdit {
        let line = match (change.new.first(), change.old.first()) {
            (Some(added), _) => added.number,
            // Lines that were only removed are reported where they would now be.
            (None, Some(removed)) => self.line_map.new_line(removed.number),
            (None, None) => 1,
        };
        CheckEdit {
            line,
            old: shorten(&texts(self.old_text, change.old).join(" "), MAX_TEXT),
            new: shorten(&texts(self.new_text, change.new).join(" "), MAX_TEXT),
            test: test.map(|test| test.name.clone()),
            is_assertion,
        }
    }
}
