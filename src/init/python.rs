//! The recipe that `foreman init` proposes for a Python project: a `setup` script that installs it,
//! and a `verify` command that tests it.
//!
//! A project with a lockfile is installed by that lockfile's tool, and any other by pip.

use anyhow::{Context, Result};
use toml::{Table, Value};

use super::{files::ProjectDir, recipes::Recipe};
use crate::{
    package_managers::{InCi, PYTHON, USUAL_REQUIREMENTS_FILES},
    paths::{self, Certainty, PathKind},
};

/// The usual names for the extra or the group that has the test tools, best first.
const FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "dev"];
/// How many levels of directories are searched for a test, in a project with a manifest such as
/// `pyproject.toml`.
const MAX_DEPTH: usize = 3;
/// Django's script, which has a test runner of its own.
const MANAGE_PY: &str = "manage.py";

/// The parts of `pyproject.toml` that hold the test tools.
struct TestDependencies {
    /// A key of `[project.optional-dependencies]`.
    extra: Option<&'static str>,
    /// A key of `[dependency-groups]`.
    group: Option<&'static str>,
}

/// The recipe for the Python project in `dir`. `None` unless it has tests.
pub(super) fn recipe(dir: ProjectDir) -> Result<Option<Recipe>> {
    if !has_tests(dir) {
        return Ok(None);
    }
    let pyproject: Table = dir.text(PYTHON.manifest())?.parse().context(
        "pyproject.toml is not valid TOML: correct it, or give `--setup` and `--verify`",
    )?;
    let project = pyproject.get("project");
    let for_tests = TestDependencies {
        extra: key_for_tests(project.and_then(|it| it.get("optional-dependencies"))),
        group: key_for_tests(pyproject.get("dependency-groups")),
    };
    // Django's runner is for a project that shows no sign of pytest.
    let runner = if dir.has(MANAGE_PY) && !dir.has("conftest.py") && !dir.has("pytest.ini") {
        "python manage.py test"
    } else {
        "python -m pytest"
    };
    if let Some(recipe) = with_lockfile(dir, &for_tests, runner)? {
        return Ok(Some(recipe));
    }
    let is_a_package =
        dir.has("setup.py") || project.is_some() || pyproject.contains_key("build-system");
    let setup = with_pip(dir, is_a_package, &for_tests);
    Ok(Some(Recipe::new(PYTHON.name, setup, runner.into())))
}

/// The recipe of the first tool whose lockfile is in `dir`. `runner` is the test command, which
/// that tool runs in its environment.
fn with_lockfile(
    dir: ProjectDir,
    for_tests: &TestDependencies,
    runner: &str,
) -> Result<Option<Recipe>> {
    for manager in PYTHON.managers {
        let lockfile = manager.lockfiles.iter().find(|it| dir.has(it.name));
        let (InCi::Python(commands), Some(lockfile)) = (&manager.in_ci, lockfile) else {
            continue;
        };
        let mut sync = commands.sync.to_owned();
        if commands.takes_extra_and_group {
            sync.extend(for_tests.extra.map(|name| format!(" --extra {name}")));
            sync.extend(for_tests.group.map(|name| format!(" --group {name}")));
        }
        let mut setup = vec![commands.install_tool.into(), sync];
        // `locked_pytest` is the text that this kind of lockfile has if it includes pytest.
        if !dir.text(lockfile.name)?.contains(commands.locked_pytest) {
            setup.push(commands.add_pytest.into());
        }
        let verify = format!("{} {runner}", commands.run);
        return Ok(Some(Recipe::new(PYTHON.name, setup, verify)));
    }
    Ok(None)
}

/// The lines that install pytest, the requirements files and the project itself with pip.
fn with_pip(dir: ProjectDir, is_a_package: bool, for_tests: &TestDependencies) -> Vec<String> {
    let mut install = String::from("python -m pip install pytest");
    for name in USUAL_REQUIREMENTS_FILES.iter().filter(|it| dir.has(it)) {
        install += &format!(" -r {name}");
    }
    if is_a_package {
        match for_tests.extra {
            Some(name) => install += &format!(" -e '.[{name}]'"),
            None => install += " -e .",
        }
    }
    match for_tests.group {
        // The pip in the GitHub Action's image is older than the option `--group`.
        Some(name) => vec![
            "pip install --upgrade pip".into(),
            format!("{install} --group {name}"),
        ],
        None => vec![install],
    }
}

/// The best of [`FOR_TESTS`] that is a key of `table`.
fn key_for_tests(table: Option<&Value>) -> Option<&'static str> {
    let table = table?;
    FOR_TESTS.into_iter().find(|name| table.get(name).is_some())
}

fn has_tests(dir: ProjectDir) -> bool {
    let has_a_manifest = dir.has(MANAGE_PY)
        || PYTHON.files().any(|file| dir.has(file.name))
        || USUAL_REQUIREMENTS_FILES.iter().any(|name| dir.has(name));
    // Without a manifest, a test that lies deeper belongs to some tool of the project's.
    let depth = if has_a_manifest { MAX_DEPTH } else { 1 };
    has_a_test_within(dir, depth)
}

/// Whether there is a test in `dir`, or in the `depth - 1` levels below it.
fn has_a_test_within(dir: ProjectDir, depth: usize) -> bool {
    let mut listed = dir.list();
    listed.retain(|it| is_the_projects_own(&it.name));
    if listed.iter().any(|it| is_a_test(&it.name)) {
        return true;
    }
    let mut below = listed.iter().filter(|it| it.is_dir && depth > 1);
    below.any(|it| {
        let path = &dir.path.join(&it.name);
        has_a_test_within(ProjectDir { path, ..dir }, depth - 1)
    })
}

fn is_a_test(name: &str) -> bool {
    name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
}

/// False for hidden entries, and for the directories that hold other people's tests or copies.
fn is_the_projects_own(name: &str) -> bool {
    let is_a_tools = paths::of_dir(name).is_some_and(|known| {
        let holds_copies = matches!(
            known.kind,
            PathKind::Packages | PathKind::Environment | PathKind::BuildOutput | PathKind::Cache
        );
        // A name that projects often use for their own source is still searched.
        holds_copies && known.certainty >= Certainty::Usually
    });
    !(name.starts_with('.') || is_a_tools)
}
