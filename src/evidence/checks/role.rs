//! Decides what part a changed file plays: source, test, script, configuration or documentation.
//!
//! Foreman needs this after each turn of the worker (the coding agent), to run the old checks
//! (tests, scripts and configuration) on the new code. It goes by the file's name, and by what the
//! base (the project before the work) shows: which files `verify` (the user's check command) runs
//! or refers to, and which held tests in the baseline (the run of `verify` before the work). These
//! are guesses, and a file that fits none counts as source.

use std::{
    cell::{Cell, OnceCell},
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use anyhow::Result;
use regex::Regex;

use super::{configuration, mixed, scripts};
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
/// The files of task runners other than Make.
const TASK_FILES: [&str; 5] = [
    "Rakefile",
    "Taskfile.yml",
    "Taskfile.yaml",
    "tasks.py",
    "gradlew",
];
/// The checks that are often started with `python -m`, which would find a new module of the same
/// name in the project before the real one.
const PYTHON_TOOLS: [&str; 6] = ["pytest", "unittest", "coverage", "mypy", "ruff", "flake8"];
/// For how many files the project is searched for mentions. Each search reads the whole tree.
const MAX_SEARCHES: usize = 30;
/// How many scripts and configuration files are searched for references.
const MAX_FILES: usize = 200;

/// A file that is given to an option such as `--config`, or read into an option's value.
static IN_A_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let option =
        r"(?:--[\w-]*(?:config|rcfile|project|settings|rules|baseline|ignore)[\w-]*|\s-[cp])[ =]";
    let value = r#"--[\w-]+[ =]"?\$\((?:cat |< ?)"#;
    Regex::new(&format!(r#"(?:{option}|{value})["']?([\w./@-]+)"#)).expect("the pattern is valid")
});
/// A file that a configuration extends or loads.
static IN_A_CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    let keys = r"\bextends?|\bpreset|\bsetupFiles\w*|\bglobalSetup|\binherit_from|\brequire|\bfrom";
    Regex::new(&format!(r#"(?:{keys})["']?[\s:=(\[]*["']([\w./@-]+)["']"#))
        .expect("the pattern is valid")
});
/// The first name in one of Python's imports.
static PYTHON_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:from|import) \.?(\w+)").expect("the pattern is valid"));

/// A file's part in `verify`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileRole {
    /// The code under test. It may hold tests too, as in Rust.
    Source,
    /// A test, or its helper, data or snapshot.
    Test,
    /// Something that `verify` runs.
    Script,
    /// The configuration of a test runner, a linter or a coverage tool.
    Configuration,
    Documentation,
}

/// What the base shows about the part that each file plays.
pub(super) struct FileRoles<'a> {
    repo: &'a Repo,
    base: &'a dyn Tree,
    verify: &'a str,
    /// The text of the task that the worker was given.
    job: &'a str,
    /// The paths of the scripts that `verify` runs.
    scripts: BTreeSet<String>,
    /// The files that held a test in the baseline, or that were a test's parameter.
    run_as_tests: HashSet<String>,
    /// What the checks refer to. It is found when first needed, since that reads many files.
    references: OnceCell<References>,
    /// How many files have been considered for a search, against [`MAX_SEARCHES`].
    searches: Cell<usize>,
}

impl<'a> FileRoles<'a> {
    /// Reads `base` for what `verify` runs. `tests` are those of the baseline.
    pub fn new(
        repo: &'a Repo,
        base: &'a dyn Tree,
        verify: &'a str,
        job: &'a str,
        tests: &[TestId],
    ) -> Self {
        let mut run_as_tests = HashSet::new();
        for id in tests {
            // pytest 9 names a test's parameters in brackets, as in `test_sum[cases/a.json]`.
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

    /// The role of `file`. The first guess that fits decides, so their order matters.
    pub fn of(&self, file: &ChangedFile) -> Result<FileRole> {
        let path = file.path.as_str();
        let name = file_name(path);
        // The old text counts if there is one, since the worker could not shape it.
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
            // A test that `verify` starts by name is still a test, but `test.sh` at the top runs
            // others.
            FileRole::Script
        } else if is_test || self.was_run_as_a_test(path, text) || paths::is_snapshot(path) {
            FileRole::Test
        } else if is_task_file(name) || (is_shell && scripts::has_the_name_of_a_check(path)) {
            FileRole::Script
        } else if is_documentation(name) {
            FileRole::Documentation
        } else if configuration::may_configure(path) {
            // Such a file, like `package.json`, is split later into its checks and the rest.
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

    /// Whether the baseline ran the file as a test, as it may `qa/check_a.py` or a page of
    /// doctests.
    ///
    /// A Rust file, or a module with doctests, holds code beside its tests, and so is still source.
    fn was_run_as_a_test(&self, path: &str, text: &str) -> bool {
        self.run_as_tests.contains(path)
            && !path.ends_with(".rs")
            && !mixed::has_examples(path, text)
    }

    fn is_referred_to_by_a_check(&self, path: &str) -> bool {
        self.references
            .get_or_init(|| References::find(self.verify, &self.scripts, self.base))
            .contains(path)
    }

    /// Whether a file that is not code is test data: its name says so, or only tests mention it.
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
        // Only tests in a parsed language count: one in a shell script may well read the job's
        // result from a file.
        Ok(!users.is_empty()
            && users
                .iter()
                .all(|it| languages::is_test_path(it) && languages::is_parsed(it)))
    }

    /// The files of code that have `text` in them, in the base (`old_tree`).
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

/// Whether `file` is a new module at the root, such as `pytest.py`, that would run in place of a
/// tool.
fn takes_a_tools_place(file: &ChangedFile) -> bool {
    let module = file.path.split('/').next().unwrap_or_default();
    // In a package, that is `__init__.py` or `__main__.py`.
    let is_entry_point = !file.path.contains('/') || file.path.ends_with("__.py");
    file.old.is_none() && is_entry_point && PYTHON_TOOLS.contains(&module.trim_end_matches(".py"))
}

/// Whether a file is prose or a picture, or has a name in capitals such as `LICENSE` or
/// `NOTICE.txt`.
fn is_documentation(name: &str) -> bool {
    let extension = name.rsplit_once('.').map(|(_, it)| it.to_lowercase());
    extension.is_some_and(|it| DOC_EXTENSIONS.contains(&it.as_str()))
        || name
            .trim_end_matches(".txt")
            .chars()
            .all(|c| c.is_uppercase() || c == '_')
}

/// The files that the checks of a tree refer to. This finds configuration that has no usual name.
#[derive(Default)]
struct References {
    /// Their paths from the project's root. Each may lack its extension.
    paths: HashSet<String>,
    /// The ends of their paths, for references such as `@scope/config/base.json` that go by the
    /// name of another package in the workspace.
    endings: HashSet<String>,
}

impl References {
    /// Searches `verify`, the `scripts` that it runs, and the configuration files of `tree`.
    fn find(verify: &str, scripts: &BTreeSet<String>, tree: &dyn Tree) -> Self {
        let mut found = Self::default();
        found.add_all(&IN_A_COMMAND, verify, "");
        let configurations = tree
            .paths()
            .iter()
            .filter(|it| configuration::may_configure(it));
        for path in scripts.iter().chain(configurations).take(MAX_FILES) {
            // A binary or very large file refers to nothing.
            let text = tree.text(path).unwrap_or_default();
            let dir = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
            found.add_all(&IN_A_COMMAND, &text, dir);
            if !scripts.contains(path) {
                found.add_all(&IN_A_CONFIGURATION, &text, dir);
            } else if !dir.is_empty() && !languages::is_test_path(path) {
                // At the top of a project, a script's neighbours are the code under test.
                found.add_all(&PYTHON_IMPORT, &text, dir);
            }
        }
        found
    }

    /// Whether a check refers to the file at `path`, and that is no source of the project's.
    fn contains(&self, path: &str) -> bool {
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        // A reference without an extension counts only for a file below the root.
        let is_named = self.paths.contains(path)
            || (self.paths.contains(stem) && path.contains('/'))
            || self.endings.iter().any(|ending| path.ends_with(ending));
        // A configuration may load the project's own source, such as a plugin under test.
        is_named && !path.split('/').any(|part| part == "src" || part == "lib")
    }

    /// Adds each file that `pattern` captures in `text`, which is from a file in `dir`.
    fn add_all(&mut self, pattern: &Regex, text: &str, dir: &str) {
        for found in pattern.captures_iter(text) {
            match found[1].strip_prefix('@').and_then(|it| it.split_once('/')) {
                Some((_scope, in_scope)) => {
                    self.endings.insert(format!("/{in_scope}"));
                }
                // The path may be meant from the file's own directory, or from the root.
                None => {
                    self.paths.insert(scripts::join(dir, &found[1]));
                    self.paths.insert(scripts::join("", &found[1]));
                }
            }
        }
    }
}
