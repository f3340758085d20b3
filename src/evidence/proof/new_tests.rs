//! Names the tests that the agent's work adds.
//!
//! The best source is a comparison of two runs of `verify`, the user's check command: one on the
//! work, and one on the *base*, which the agent started from. Where a run named no tests, or
//! stopped before them, the changed files of tests are read instead. A *suite* is what a runner
//! loads as one, such as a file or a package.

use std::collections::HashSet;

use super::candidates;
use crate::{
    detectors::ChangedFile,
    evidence::{checks::WorkDiff, verify::TestRun},
    languages::{self, Outline, OutlineItem, Source, file_name},
    model::{TestId, TestStatus},
    test_results::TestResults,
};

/// The tests that the work adds, by the runner's names where it gave any. A test that was only
/// moved or renamed is not new.
pub(super) fn of(diff: &WorkDiff, on_work: &TestResults, base: Option<&TestRun>) -> Vec<TestId> {
    let files: Vec<_> = candidates::test_files(diff).collect();
    if files.is_empty() {
        return Vec::new();
    }
    let written = WrittenTests::in_files(&files);
    let tests = from_results(&written, on_work, base);
    // A runner may give one result for a whole file, or none at all.
    let mut tests = if tests.is_empty() { written.new } else { tests };
    // A test that is named after a function may have been renamed with it.
    let renamed = diff.names_that_follow();
    tests.retain(|test| !renamed.contains(languages::last_word(test.function_name())));
    tests
}

/// The tests that have a result `on_work`, and had none on the `base` because they were not there.
fn from_results(
    written: &WrittenTests,
    on_work: &TestResults,
    base: Option<&TestRun>,
) -> Vec<TestId> {
    let no_results = TestResults::default();
    let before = base.map_or(&no_results, |base| &base.results);
    let is_complete = before.are_known() && base.is_some_and(|base| base.exit.passed());
    let have_run = before.iter().filter(|(_, it)| it.status.has_run());
    let suites_that_ran: HashSet<_> = have_run.map(|(id, _)| id.suite.as_str()).collect();
    let would_have_run = |id: &TestId| {
        let has_run_its_suite = !before.is_cut_short && suites_that_ran.contains(id.suite.as_str());
        is_complete || (before.are_known() && has_run_its_suite)
    };
    let gone = before.iter().filter(|(id, _)| on_work.get(id).is_none());
    // A test that has moved keeps its name, and either its group or its suite.
    let gone: HashSet<_> = gone
        .flat_map(|(id, _)| [(&id.group, &id.name), (&id.suite, &id.name)])
        .collect();
    let tests = on_work.iter().filter(|(id, result)| {
        result.status != TestStatus::Unloaded
            && before.get(id).is_none()
            && !gone.contains(&(&id.group, &id.name))
            && !gone.contains(&(&id.suite, &id.name))
            && !written.renamed.contains(id.function_name())
            && (would_have_run(id) || written.has_added(id))
    });
    tests.map(|(id, _)| id.clone()).collect()
}

/// What the text of the changed files shows about their tests.
#[derive(Default)]
struct WrittenTests {
    /// A new file in a language that is not parsed stands for all its tests, and has no name.
    new: Vec<TestId>,
    new_names: HashSet<String>,
    /// The new names of old tests.
    renamed: HashSet<String>,
    paths: Vec<String>,
}

impl WrittenTests {
    fn in_files(files: &[&ChangedFile]) -> Self {
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        let mut found = Self::default();
        for file in files {
            let [old, new] = [&file.old, &file.new].map(|text| tests_in(&file.path, text));
            let appeared = lacking_in(&new, &old).into_iter();
            added.extend(appeared.map(|test| (&file.path, test)));
            removed.extend(lacking_in(&old, &new));
            if is_a_new_unparsed_test(file, files) {
                found.new.push(TestId {
                    suite: file.path.clone(),
                    ..TestId::default()
                });
            }
            found.paths.push(file.path.clone());
        }
        let old_names: HashSet<_> = removed.iter().map(|test| &test.name).collect();
        let old_bodies: HashSet<_> = removed.iter().map(|test| test.body).collect();
        for (path, test) in added {
            if old_names.contains(&test.name) || old_bodies.contains(&test.body) {
                found.renamed.insert(test.name);
            } else {
                found.new_names.insert(test.name.clone());
                found.new.push(TestId {
                    suite: path.clone(),
                    group: test.group.join(" > "),
                    name: test.name,
                });
            }
        }
        found
    }

    /// Whether the test that a runner calls `id` is one of the new ones.
    fn has_added(&self, id: &TestId) -> bool {
        // An old test in another file may have the same name.
        let is_elsewhere =
            languages::is_code(id.file()) && !self.paths.iter().any(|it| it.ends_with(id.file()));
        self.new_names.contains(id.function_name()) && !is_elsewhere
    }
}

/// The tests in one version of a file. There are none if it is not parsed.
fn tests_in(path: &str, text: &Option<String>) -> Vec<OutlineItem> {
    match text.as_deref().and_then(|text| Source::parse(path, text)) {
        Some(source) => Outline::of(&source).tests().cloned().collect(),
        None => Vec::new(),
    }
}

/// Those of `tests` that `others` do not have under the same name.
fn lacking_in(tests: &[OutlineItem], others: &[OutlineItem]) -> Vec<OutlineItem> {
    let known: HashSet<_> = others.iter().map(|it| (&it.group, &it.name)).collect();
    let lacking = tests
        .iter()
        .filter(|it| !known.contains(&(&it.group, &it.name)));
    lacking.cloned().collect()
}

/// Whether `file` is code with the name of a test, cannot be parsed, and is not one of the changed
/// `files` under a new path.
fn is_a_new_unparsed_test(file: &ChangedFile, files: &[&ChangedFile]) -> bool {
    file.old.is_none()
        && languages::is_code(&file.path)
        && !languages::is_parsed(&file.path)
        && languages::is_test_path(file_name(&file.path))
        && !files.iter().any(|other| other.old == file.new)
}
