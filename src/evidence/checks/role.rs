//! Decides what part a changed file plays: source, test, script, configuration or documentation.
//!
//! Foreman needs this after each turn of the worker (the coding agent), to run the old checks
//! (tests, scripts and configuration) on the new code. The setting `check-paths` decides first.
//! Otherwise it goes by the file's name, and by what the base (the project before the work) shows:
//! which files `verify` (the user's check command) runs or refers to, which held tests in the
//! baseline (the run of `verify` before the work), and which code mentions them. These are guesses,
//! so each says how sure it is.

#[cfg(test)]
mod tests;

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use anyhow::Result;
use regex::Regex;

use super::{
    configuration,
    mentions::{MAX_SEARCHED_BYTES, Mentions},
    mixed,
    references::{References, is_task_file},
    scripts::{self, ScriptsRun},
};
use crate::{
    detectors::{ChangeSet, ChangedFile},
    languages::{self, PathParts, file_name},
    model::TestId,
    package_managers, paths,
    settings::PathList,
};

const DOC_EXTENSIONS: [&str; 9] = [
    "md", "mdx", "rst", "adoc", "png", "jpg", "gif", "svg", "pdf",
];
/// The checks that are often started with `python -m`, which would find a new module of the same
/// name in the project before the real one.
const PYTHON_TOOLS: [&str; 6] = ["pytest", "unittest", "coverage", "mypy", "ruff", "flake8"];

/// A sign that code checks something.
static ASSERTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)assert|expect|\bt\.(?:Error|Fatal)").expect("the pattern is valid")
});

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

/// How sure a role is, from the least sure to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RoleCertainty {
    /// There are signs that the file is a check, and signs that it is none.
    Disputed,
    /// Nothing recognised the file.
    Unknown,
    Sure,
}

/// The role of one file, with how sure it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct RoleGuess {
    pub role: FileRole,
    pub certainty: RoleCertainty,
}

/// The roles of all the changed files.
pub(super) struct RoleGuesses {
    /// One for each file, in the same order.
    pub guesses: Vec<RoleGuess>,
    /// A sentence for the report, if the search for mentions reached its limit.
    pub gap: Option<String>,
}

/// What the project shows about the part that each changed file plays.
pub(super) struct FileRoles<'a> {
    changes: &'a ChangeSet<'a>,
    verify: &'a str,
    check_paths: &'a PathList,
    scripts: ScriptsRun,
    /// The files that held a test in the baseline, or that were a test's parameter.
    run_as_tests: HashSet<String>,
    /// What the checks refer to. It is found when first needed, since that reads many files.
    references: OnceCell<References>,
}

/// What is known about a file before the code is searched for mentions of it.
enum FirstGuess<'a> {
    Settled(FileRole),
    /// It is neither code nor prose.
    Data,
    Prose,
    /// It is code that a command may start as a check. A test of it would use this name.
    Program(&'a str),
    /// It is code in this directory, whose name may or may not mean tests, as `ab_test` does.
    InDoubtfulDir(&'a str),
}

impl RoleGuess {
    fn new(role: FileRole, certainty: RoleCertainty) -> Self {
        Self { role, certainty }
    }

    /// Whether the file is known to be a part of the product.
    fn is_known_source(self) -> bool {
        self.role == FileRole::Source && self.certainty == RoleCertainty::Sure
    }
}

impl<'a> FileRoles<'a> {
    /// Reads the base of `changes` for what `verify` runs. `tests` are those of the baseline.
    pub fn new(
        changes: &'a ChangeSet<'a>,
        verify: &'a str,
        check_paths: &'a PathList,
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
            changes,
            verify,
            check_paths,
            scripts: scripts::run_by(verify, changes.base),
            run_as_tests,
            references: OnceCell::new(),
        }
    }

    /// The role of each changed file.
    pub fn guess(&self) -> Result<RoleGuesses> {
        let files = self.changes.files;
        let first: Vec<_> = files.iter().map(|file| self.first_guess(file)).collect();
        // The base counts for a file that it has, since the worker could not shape that.
        let (mut old_names, mut new_names) = (BTreeSet::new(), BTreeSet::new());
        for (file, guess) in files.iter().zip(&first) {
            match file.old {
                Some(_) => old_names.extend(guess.names_to_search(&file.path)),
                None => new_names.extend(guess.names_to_search(&file.path)),
            }
        }
        let in_base = Mentions::find(self.changes.base, old_names, |it| self.is_a_check(it))?;
        let in_work = Mentions::find(self.changes.work, new_names, |it| self.is_a_check(it))?;
        let mut guesses = Vec::new();
        for (file, guess) in files.iter().zip(first) {
            let mentions = match file.old {
                Some(_) => &in_base,
                None => &in_work,
            };
            guesses.push(self.second_guess(file, &guess, mentions));
        }
        // Beside code, data that the job names is what that code has to satisfy. Alone, it may be
        // what the job is to mend.
        if !guesses.iter().any(|guess| guess.is_known_source()) {
            let disputed = guesses
                .iter_mut()
                .filter(|it| it.certainty == RoleCertainty::Disputed);
            for guess in disputed.filter(|it| it.role == FileRole::Test) {
                guess.role = FileRole::Source;
            }
        }
        let gap = (in_base.is_cut_short || in_work.is_cut_short).then(|| {
            format!(
                "Only {} MiB of code was searched for what uses the changed files, so test data may \
                 have been taken for source. Name it in `check-paths`.",
                MAX_SEARCHED_BYTES >> 20
            )
        });
        Ok(RoleGuesses { guesses, gap })
    }

    /// What the setting, the name and the commands say. The first guess that fits decides, so their
    /// order matters.
    fn first_guess(&self, file: &'a ChangedFile) -> FirstGuess<'a> {
        let path = file.path.as_str();
        let (name, text) = (file_name(path), unshaped_text(file));
        let is_listed = self.check_paths.decides(path);
        let is_shell = scripts::is_shell_script(path, text);
        let is_code = languages::is_code(path) || text.starts_with("#!");
        let is_test = languages::is_test_path(path);
        let is_run = self.scripts.checks.contains(path);
        let role = if is_listed == Some(false) {
            FileRole::Source
        } else if configuration::is_configuration(path) || takes_a_tools_place(file) {
            FileRole::Configuration
        } else if is_run && (!is_test || (is_shell && !path.contains('/'))) {
            // A test that `verify` starts by name is still a test, but `test.sh` at the top runs
            // others.
            FileRole::Script
        } else if self.was_run_as_a_test(path, text) || paths::is_snapshot(path) {
            FileRole::Test
        } else if is_test {
            let checks = is_run || languages::is_test_path(name) || ASSERTS.is_match(text);
            let may_be_source = is_listed.is_none() && is_code && !checks;
            match doubtful_dir_above(path) {
                Some(dir) if may_be_source => return FirstGuess::InDoubtfulDir(dir),
                _ => FileRole::Test,
            }
        } else if is_task_file(name) || (is_shell && scripts::has_the_name_of_a_check(path)) {
            FileRole::Script
        } else if is_listed == Some(true) {
            role_of_a_listed_check(path, is_shell)
        } else if configuration::may_configure(path) {
            // Such a file, like `package.json`, is split later into its checks and the rest.
            FileRole::Source
        } else if !is_documentation(name) && self.references().contains(path) {
            FileRole::Configuration
        } else if !is_code {
            return first_guess_without_code(path);
        } else if self.scripts.subjects.contains(path) {
            FileRole::Source
        } else if is_shell || !languages::is_code(path) {
            return FirstGuess::Program(name);
        } else if self.references().starts(path) {
            return FirstGuess::Program(PathParts::of(path).stem);
        } else {
            FileRole::Source
        };
        FirstGuess::Settled(role)
    }

    /// Settles a `first` guess by the code that mentions the file.
    fn second_guess(
        &self,
        file: &ChangedFile,
        first: &FirstGuess,
        mentions: &Mentions,
    ) -> RoleGuess {
        use RoleCertainty::{Disputed, Sure};
        let path = file.path.as_str();
        match *first {
            FirstGuess::Settled(role) => RoleGuess::new(role, Sure),
            FirstGuess::Data => self.guess_for_data(file, mentions),
            // A test that reads the README does not make it test data, since its readers are people.
            FirstGuess::Prose if self.has_a_check(mentions.of(file_name(path))) => {
                RoleGuess::new(FileRole::Documentation, Disputed)
            }
            FirstGuess::Prose => RoleGuess::new(FileRole::Documentation, Sure),
            FirstGuess::Program(name) => {
                // `test.sh` at the top mentions the checks that it starts as well as their subjects.
                let is_tested = mentions.of(name).iter().any(|user| {
                    languages::is_test_path(user)
                        && (user.contains('/') || languages::is_parsed(user))
                });
                RoleGuess::new(FileRole::Source, if is_tested { Sure } else { Disputed })
            }
            FirstGuess::InDoubtfulDir(dir) if self.is_product_in(dir, file, mentions) => {
                RoleGuess::new(FileRole::Source, Sure)
            }
            FirstGuess::InDoubtfulDir(_) => RoleGuess::new(FileRole::Test, Sure),
        }
    }

    /// The role of a file that is not code. It is test data if only tests mention it.
    fn guess_for_data(&self, file: &ChangedFile, mentions: &Mentions) -> RoleGuess {
        let name = file_name(&file.path);
        let of_dir = parent_name(&file.path).map_or(&[][..], |dir| mentions.of(dir));
        let users = match mentions.of(name) {
            // A test may read all the files of a directory.
            [] => of_dir.to_vec(),
            // So may the product, and then a new file there is the product's, whoever names it.
            by_name if file.old.is_none() => [by_name, of_dir].concat(),
            by_name => by_name.to_vec(),
        };
        // Only tests in a parsed language count: one in a shell script may well read the job's
        // result from a file.
        let is_a_parsed_test = |it: &&str| languages::is_test_path(it) && languages::is_parsed(it);
        if !self.has_a_check(&users) {
            RoleGuess::new(FileRole::Source, RoleCertainty::Unknown)
        } else if !users.iter().all(is_a_parsed_test) {
            RoleGuess::new(FileRole::Source, RoleCertainty::Disputed)
        } else if self.changes.job.contains(name) {
            RoleGuess::new(FileRole::Test, RoleCertainty::Disputed)
        } else {
            RoleGuess::new(FileRole::Test, RoleCertainty::Sure)
        }
    }

    /// Whether `file`, which asserts nothing, is the product's although `dir` is named like tests.
    ///
    /// It is if a test elsewhere uses the directory, which has no test of its own. It is too if the
    /// name is singular, and a test in the directory is named after the file, as is usual in Go.
    fn is_product_in(&self, dir: &str, file: &ChangedFile, mentions: &Mentions) -> bool {
        let inside = format!("{dir}/");
        let tree = match file.old {
            Some(_) => self.changes.base,
            None => self.changes.work,
        };
        let is_a_test = |path: &str| {
            let is_named_so = languages::is_code(path) && languages::is_test_path(file_name(path));
            is_named_so || self.run_as_tests.contains(path)
        };
        let all_inside = tree.paths().iter().filter(|it| it.starts_with(&inside));
        // The tests in `ab_test/tests/` say nothing against `ab_test/`.
        let own_tests: Vec<_> = all_inside
            .filter(|path| is_a_test(path) && doubtful_dir_above(path) == Some(dir))
            .collect();
        if own_tests.is_empty() {
            return mentions.of(file_name(dir)).iter().any(|it| is_a_test(it));
        }
        let stem = PathParts::of(&file.path).stem;
        let is_its_test = |test: &&String| {
            let name = PathParts::of(test).stem.replace("test", "");
            name.trim_matches(['_', '-', '.']) == stem
        };
        !dir.ends_with('s') && own_tests.iter().any(is_its_test)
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

    fn is_a_check(&self, path: &str) -> bool {
        languages::is_test_path(path) || self.scripts.checks.contains(path)
    }

    fn has_a_check(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.is_a_check(path))
    }

    fn references(&self) -> &References {
        let find = || References::find(self.verify, &self.scripts.checks, self.changes.base);
        self.references.get_or_init(find)
    }
}

impl<'a> FirstGuess<'a> {
    /// The names whose mentions settle this guess about the file at `path`.
    fn names_to_search(&self, path: &'a str) -> Vec<&'a str> {
        match *self {
            Self::Settled(_) => Vec::new(),
            Self::Data => Vec::from_iter(parent_name(path).into_iter().chain([file_name(path)])),
            Self::Prose => vec![file_name(path)],
            Self::Program(name) => vec![name],
            Self::InDoubtfulDir(dir) => vec![file_name(dir)],
        }
    }
}

/// The old text of `file` if there is one, since the worker could not shape it.
fn unshaped_text(file: &ChangedFile) -> &str {
    file.old.as_deref().unwrap_or(file.new_text())
}

/// The name of the directory that holds the file at `path`. `None` at the root.
fn parent_name(path: &str) -> Option<&str> {
    path.rsplit('/').nth(1)
}

/// What its name says about a file that is not code.
fn first_guess_without_code(path: &str) -> FirstGuess<'_> {
    let is_prose = is_documentation(file_name(path));
    // `expected.md` is what a test expects, and `docs/fixtures.md` is about fixtures.
    let is_in_the_manual = is_prose && PathParts::of(path).is_under(&["doc", "docs"]);
    if paths::has_test_data_word(path) && !is_in_the_manual {
        FirstGuess::Settled(FileRole::Test)
    } else if package_managers::declares_dependencies(path) {
        FirstGuess::Settled(FileRole::Source)
    } else if is_prose {
        FirstGuess::Prose
    } else {
        FirstGuess::Data
    }
}

/// The kind of check for a file that only `check-paths` calls one.
fn role_of_a_listed_check(path: &str, is_shell: bool) -> FileRole {
    if is_shell {
        FileRole::Script
    } else if configuration::may_configure(path) {
        FileRole::Configuration
    } else {
        FileRole::Test
    }
}

/// The path of the one directory above `path` that is named like tests, if its name is doubtful.
fn doubtful_dir_above(path: &str) -> Option<&str> {
    let dirs = path.match_indices('/').map(|(end, _)| &path[..end]);
    let mut test_dirs = dirs.filter(|dir| paths::is_test_dir(file_name(dir)));
    match (test_dirs.next(), test_dirs.next()) {
        (Some(only), None) if paths::is_doubtful_test_dir(file_name(only)) => Some(only),
        _ => None,
    }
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
