//! What part a changed file plays.

use std::collections::BTreeSet;

use super::{configuration, scripts};
use crate::evidence::{detectors::ChangedFile, languages};

const DOC_EXTENSIONS: [&str; 10] = [
    "md", "mdx", "rst", "adoc", "txt", "png", "jpg", "gif", "svg", "pdf",
];
const SNAPSHOT_ENDINGS: [&str; 5] = [".snap", ".golden", ".expected", ".ambr", ".approved.txt"];
const TEST_DATA_WORDS: [&str; 5] = ["expected", "golden", "fixture", "testcase", "want"];
const TASK_FILES: [&str; 5] = [
    "Rakefile",
    "Taskfile.yml",
    "Taskfile.yaml",
    "tasks.py",
    "gradlew",
];
/// A new module of such a name is found before the real one by `python -m`.
const PYTHON_TOOLS: [&str; 6] = ["pytest", "unittest", "coverage", "mypy", "ruff", "flake8"];

/// A file's part in `verify`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The code under test. It may hold tests too, as in Rust.
    Source,
    /// Also a test's helper, data or snapshot.
    Test,
    /// Something that `verify` runs.
    Script,
    /// Of a runner, a linter or a coverage tool.
    Configuration,
    Documentation,
}

/// `scripts` are those that `verify` runs. `is_only_used_by_tests` is asked about the name of a data file.
pub(super) fn role(
    file: &ChangedFile,
    scripts: &BTreeSet<String>,
    is_only_used_by_tests: impl Fn(&str) -> bool,
) -> Role {
    let path = file.path.as_str();
    let name = path.rsplit('/').next().unwrap_or_default();
    let text = file.old.as_ref().or(file.new.as_ref());
    let is_shell = scripts::is_shell_script(path, text.map_or("", String::as_str));
    let is_test = languages::is_test_path(path);
    if configuration::is_configuration(path) || takes_a_tools_place(file) {
        Role::Configuration
    } else if scripts.contains(path) && (!is_test || (is_shell && !path.contains('/'))) {
        Role::Script
    } else if is_test || SNAPSHOT_ENDINGS.iter().any(|it| path.ends_with(it)) {
        Role::Test
    } else if is_task_file(name) || (is_shell && scripts::has_the_name_of_a_check(path)) {
        Role::Script
    } else if languages::is_code(path) {
        Role::Source
    } else if is_documentation(name) && !name.ends_with(".txt") {
        Role::Documentation
    } else if has_the_name_of_test_data(path) || is_only_used_by_tests(name) {
        Role::Test
    } else if is_documentation(name) && name.starts_with(char::is_uppercase) {
        Role::Documentation
    } else {
        Role::Source
    }
}

fn has_the_name_of_test_data(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut words = path.split(['/', '_', '-', '.']);
    words.any(|word| TEST_DATA_WORDS.contains(&word.trim_end_matches('s')))
}

fn is_task_file(name: &str) -> bool {
    scripts::MAKEFILES.contains(&name) || name.ends_with(".mk") || TASK_FILES.contains(&name)
}

fn takes_a_tools_place(file: &ChangedFile) -> bool {
    let module = file.path.split('/').next().unwrap_or_default();
    let is_entry_point = !file.path.contains('/') || file.path.ends_with("__.py");
    file.old.is_none() && is_entry_point && PYTHON_TOOLS.contains(&module.trim_end_matches(".py"))
}

fn is_documentation(name: &str) -> bool {
    match name.rsplit_once('.') {
        Some((_, extension)) => DOC_EXTENSIONS.contains(&extension.to_lowercase().as_str()),
        None => name.chars().all(|c| !c.is_lowercase()),
    }
}
