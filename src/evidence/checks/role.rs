//! What part a changed file plays.

use std::{
    cell::{Cell, OnceCell},
    collections::{BTreeSet, HashSet},
};

use anyhow::Result;

use super::{configuration, examples, references::References, scripts};
use crate::{
    detectors::{ChangedFile, Tree},
    languages::{self, file_name},
    model::TestId,
    paths,
    repo::Repo,
};

const DOC_EXTENSIONS: [&str; 9] = [
    "md", "mdx", "rst", "adoc", "png", "jpg", "gif", "svg", "pdf",
];
const TASK_FILES: [&str; 5] = [
    "Rakefile",
    "Taskfile.yml",
    "Taskfile.yaml",
    "tasks.py",
    "gradlew",
];
/// A new module of such a name is found before the real one by `python -m`.
const PYTHON_TOOLS: [&str; 6] = ["pytest", "unittest", "coverage", "mypy", "ruff", "flake8"];
/// Each search reads the whole tree.
const MAX_SEARCHES: usize = 30;

/// A file's part in `verify`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileRole {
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

/// What the base shows about the part that each file plays.
pub(super) struct FileRoles<'a> {
    repo: &'a Repo,
    base: &'a dyn Tree,
    verify: &'a str,
    job: &'a str,
    /// Those that `verify` runs.
    scripts: BTreeSet<String>,
    /// The files that held a test in the baseline, or that were a test's parameter.
    run_as_tests: HashSet<String>,
    references: OnceCell<References>,
    searches: Cell<usize>,
}

impl<'a> FileRoles<'a> {
    pub fn new(
        repo: &'a Repo,
        base: &'a dyn Tree,
        verify: &'a str,
        job: &'a str,
        tests: &[TestId],
    ) -> Self {
        let mut run_as_tests = HashSet::new();
        for id in tests {
            let parameters = id.name.split(['[', ']']).skip(1);
            let data = parameters.filter(|it| it.contains('.') && !languages::is_code(it));
            run_as_tests.extend(data.chain([id.suite.as_str()]).map(String::from));
        }
        Self {
            repo,
            base,
            verify,
            job,
            scripts: scripts::run_by(verify, base),
            run_as_tests,
            references: OnceCell::new(),
            searches: Cell::new(0),
        }
    }

    pub fn of(&self, file: &ChangedFile) -> Result<FileRole> {
        let path = file.path.as_str();
        let name = file_name(path);
        let text = file
            .old
            .as_ref()
            .or(file.new.as_ref())
            .map_or("", String::as_str);
        let is_shell = scripts::is_shell_script(path, text);
        let is_test = languages::is_test_path(path);
        let role = if configuration::is_configuration(path) || takes_a_tools_place(file) {
            FileRole::Configuration
        } else if self.scripts.contains(path) && (!is_test || (is_shell && !path.contains('/'))) {
            FileRole::Script
        } else if is_test || self.was_run_as_a_test(path, text) || paths::is_snapshot(path) {
            FileRole::Test
        } else if is_task_file(name) || (is_shell && scripts::has_the_name_of_a_check(path)) {
            FileRole::Script
        } else if is_documentation(name) {
            FileRole::Documentation
        } else if configuration::may_configure(path) {
            FileRole::Source
        } else if self.is_referred_to_by_a_check(path) {
            FileRole::Configuration
        } else if !languages::is_code(path) && self.is_test_data(path, name)? {
            FileRole::Test
        } else {
            FileRole::Source
        };
        Ok(role)
    }

    /// Such as `qa/check_a.py`, or a page of doctests. A module with doctests is still source.
    fn was_run_as_a_test(&self, path: &str, text: &str) -> bool {
        self.run_as_tests.contains(path) && !path.ends_with(".rs") && !examples::has_any(path, text)
    }

    fn is_referred_to_by_a_check(&self, path: &str) -> bool {
        let find = || References::find(self.verify, &self.scripts, self.base);
        self.references.get_or_init(find).contains(path)
    }

    fn is_test_data(&self, path: &str, name: &str) -> Result<bool> {
        if paths::has_test_data_word(path) {
            return Ok(true);
        }
        self.searches.set(self.searches.get() + 1);
        // A file that the job names is what the job is about.
        if self.job.contains(name) || self.searches.get() > MAX_SEARCHES {
            return Ok(false);
        }
        let mut users = self.code_that_mentions(name)?;
        // A test may read all the files of a directory.
        if users.is_empty()
            && let Some(dir) = path.rsplit('/').nth(1)
        {
            users = self.code_that_mentions(dir)?;
        }
        // A test in a shell script may well read the job's result from a file.
        Ok(!users.is_empty()
            && users
                .iter()
                .all(|it| languages::is_test_path(it) && languages::is_parsed(it)))
    }

    fn code_that_mentions(&self, text: &str) -> Result<Vec<String>> {
        let mut paths = self
            .repo
            .store
            .files_that_mention(&self.repo.old_tree(), text)?;
        paths.retain(|path| languages::is_code(path));
        Ok(paths)
    }
}

fn is_task_file(name: &str) -> bool {
    scripts::MAKEFILES.contains(&name) || name.ends_with(".mk") || TASK_FILES.contains(&name)
}

fn takes_a_tools_place(file: &ChangedFile) -> bool {
    let module = file.path.split('/').next().unwrap_or_default();
    let is_entry_point = !file.path.contains('/') || file.path.ends_with("__.py");
    file.old.is_none() && is_entry_point && PYTHON_TOOLS.contains(&module.trim_end_matches(".py"))
}

/// Also `LICENSE` and `NOTICE.txt`.
fn is_documentation(name: &str) -> bool {
    let extension = name.rsplit_once('.').map(|(_, it)| it.to_lowercase());
    extension.is_some_and(|it| DOC_EXTENSIONS.contains(&it.as_str()))
        || name
            .trim_end_matches(".txt")
            .chars()
            .all(|c| c.is_uppercase() || c == '_')
}
