//! The edits to one file of tests, test data, scripts or settings.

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
    languages::{Outline, OutlineItem, Source, is_test_path, only_adds_tests, same_code, shorten},
    text::diff::{LineMap, lines_of},
};

const MAX_TEXT: usize = 200;
/// One hunk of a change to a test, to test data, to a script or to settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckEdit {
    /// A line of the new file, or 1.
    pub line: usize,
    pub old: String,
    pub new: String,
    /// The old test that it is in.
    pub test: Option<String>,
    /// It removes, changes or gets around an assertion, an expected value or a row of cases.
    pub is_assertion: bool,
}

/// The edits to one file, without those that only change layout, move lines or add whole tests.
///
/// For a source file that has inline tests, only the edits to those.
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

/// A binary file has no lines to show. An empty one that comes or goes is no edit.
fn binary_edit(changes: &ChangeSet, file: &ChangedFile) -> Option<CheckEdit> {
    let was_binary = file.old.is_some() && changes.base.text(&file.path).is_none();
    was_binary.then(|| CheckEdit {
        line: 1,
        old: "(binary content)".to_owned(),
        new: if file.new.is_some() {
            "(other binary content)"
        } else {
            ""
        }
        .to_owned(),
        test: None,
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

    fn of_source(&self, old: &Source, new: &Source) -> Vec<CheckEdit> {
        let files = [TestFile::new(self.file, Outline::of(old), Outline::of(new))];
        let [tests] = &files;
        let has_more_tests = tests.new.tests().count() > tests.old.tests().count();
        if has_more_tests
            && only_adds_tests(&self.file.path, self.file.old_text(), self.file.new_text())
        {
            return Vec::new();
        }
        let (old_ignored, new_ignored) = self.moves.whole_tests_to_ignore(&files);
        let only_tests = old.has_test_code() || new.has_test_code();
        let mut old_lines = lines::of_source(old, only_tests);
        let mut new_lines = lines::of_source(new, only_tests);
        old_lines.retain(|line| !old_ignored.has(line.number));
        new_lines.retain(|line| !new_ignored.has(line.number));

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

    fn edit(
        &self,
        change: &ChangedLines,
        test: Option<&OutlineItem>,
        is_assertion: bool,
    ) -> CheckEdit {
        let removed_at = || {
            change
                .old
                .first()
                .map_or(1, |line| self.line_map.new_line(line.number))
        };
        CheckEdit {
            line: change
                .new
                .first()
                .map_or_else(removed_at, |line| line.number),
            old: shorten(&texts(self.old_text, change.old).join(" "), MAX_TEXT),
            new: shorten(&texts(self.new_text, change.new).join(" "), MAX_TEXT),
            test: test.map(|test| test.name.clone()),
            is_assertion,
        }
    }
}
