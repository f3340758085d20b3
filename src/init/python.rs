//! The recipe for a Python project.

use anyhow::{Context, Result};
use toml::{Table, Value};

use super::recipe::{Files, Recipe};

const REQUIREMENTS: [&str; 9] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "test-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
];
/// The usual names for the extra or the group that has the test tools, best first.
const FOR_TESTS: [&str; 4] = ["test", "tests", "testing", "dev"];
const MAX_DEPTH: usize = 3;

/// `None` unless it has tests.
pub(super) fn recipe(files: Files) -> Result<Option<Recipe>> {
    if !has_tests(files) {
        return Ok(None);
    }
    let project: Table = files.text("pyproject.toml")?.parse().context(
        "pyproject.toml is not valid TOML: correct it, or give `--setup` and `--verify`",
    )?;
    let extra = for_tests(
        project
            .get("project")
            .and_then(|it| it.get("optional-dependencies")),
    );
    let group = for_tests(project.get("dependency-groups"));
    let runner = if files.has("manage.py") && !files.has("conftest.py") && !files.has("pytest.ini")
    {
        "python manage.py test"
    } else {
        "python -m pytest"
    };
    let lacks_pytest = |lock| anyhow::Ok(!files.text(lock)?.contains("name = \"pytest\""));
    let mut setup = Vec::new();
    let prefix = if files.has("uv.lock") {
        let mut sync = String::from("uv sync --frozen");
        sync.extend(extra.map(|name| format!(" --extra {name}")));
        sync.extend(group.map(|name| format!(" --group {name}")));
        setup.extend(["pip install uv".into(), sync]);
        setup.extend(lacks_pytest("uv.lock")?.then(|| "uv pip install pytest".into()));
        "uv run --no-sync "
    } else if files.has("poetry.lock") {
        setup.extend([
            "pip install poetry".into(),
            "poetry install --all-extras".into(),
        ]);
        setup.extend(lacks_pytest("poetry.lock")?.then(|| "poetry run pip install pytest".into()));
        "poetry run "
    } else {
        let is_a_package = files.has("setup.py")
            || project.contains_key("project")
            || project.contains_key("build-system");
        setup = with_pip(files, is_a_package, extra, group);
        ""
    };
    Ok(Some(Recipe {
        setup,
        ..Recipe::new("Python", &[], &format!("{prefix}{runner}"))
    }))
}

fn with_pip(
    files: Files,
    is_a_package: bool,
    extra: Option<&str>,
    group: Option<&str>,
) -> Vec<String> {
    let mut install = String::from("python -m pip install pytest");
    for name in REQUIREMENTS.iter().filter(|name| files.has(name)) {
        install += &format!(" -r {name}");
    }
    if is_a_package {
        install += &extra.map_or(" -e .".into(), |name| format!(" -e '.[{name}]'"));
    }
    match group {
        // The image's pip is older than that option.
        Some(name) => vec![
            "pip install --upgrade pip".into(),
            format!("{install} --group {name}"),
        ],
        None => vec![install],
    }
}

fn for_tests(table: Option<&Value>) -> Option<&'static str> {
    FOR_TESTS
        .into_iter()
        .find(|name| table.is_some_and(|it| it.get(name).is_some()))
}

fn has_tests(files: Files) -> bool {
    let is_own = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.')
                || ["node_modules", "target", "venv", "vendor"].contains(&&*name))
    };
    let has_a_manifest = ["pyproject.toml", "setup.py", "manage.py"]
        .iter()
        .chain(&REQUIREMENTS)
        .any(|name| files.has(name));
    // Without a manifest, a test that lies deeper belongs to some tool of the project's.
    let depth = if has_a_manifest { MAX_DEPTH } else { 1 };
    let entries = walkdir::WalkDir::new(files.0).max_depth(depth).into_iter();
    entries.filter_entry(is_own).flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy();
        name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
    })
}
