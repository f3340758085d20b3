//! The configuration of test runners, linters and coverage tools.
//!
//! Configuration is part of a project's checks, since one line of it can turn a test off. To run
//! the checks from before an agent's change on its new code, Foreman reverts a file that holds
//! nothing else. From a file that also holds other things, such as `package.json`, it reverts only
//! the parts about checks, so that the new code keeps its new dependencies.

use std::sync::LazyLock;

use globset::{Glob, GlobSet, GlobSetBuilder};
use regex::Regex;
use serde_json::{Map, Value};
use similar::{DiffTag, TextDiff};

use crate::languages::file_name;

/// Globs for the names of the files that only configure checks, with white space between them.
const WHOLE_FILES: &str = "{,.}pytest.{ini,toml} tox.{ini,toml} noxfile.py {site,user}customize.py \
    .coveragerc {,.}ruff.toml .flake8 {,.}pylintrc {,.}mypy.ini pyrightconfig.json ty.toml .bandit \
    .isort.cfg .pre-commit-config.yaml \
    {jest,vitest,playwright,cypress,ava,eslint,prettier,stylelint,xo,nyc,oxlint}.{config,setup}.* \
    {setupTests,vitest.workspace,karma.conf}.* mocha.opts {ts,js}config*.json biome.json{,c} deno.json \
    .{mocha,nyc,c8,tap,eslint,oxlint,prettier,stylelint,jshint,npm,shellcheck}rc{,.*} \
    .{eslint,prettier,stylelint}ignore turbo.json .gitignore .ignore \
    {,.}{clippy,rustfmt,tarpaulin}.toml nextest.toml deny.toml \
    .golangci.* staticcheck.conf go.env .testcoverage.yml \
    junit-platform.properties {maven,jvm}.config testng.xml {checkstyle,pmd,spotbugs}*.xml \
    *suppressions.{xml,json} .rspec .rubocop*.yml .simplecov {phpunit,phpcs,psalm}.xml{,.dist} phpstan*.neon* \
    .proverc .busted .luacheckrc .clang-tidy .yamllint* .markdownlint* .editorconfig codecov.yml";

/// The keys of `package.json` that say how the project is checked.
const PACKAGE_JSON_KEYS: [&str; 14] = [
    "scripts",
    "config",
    "jest",
    "mocha",
    "ava",
    "tap",
    "nyc",
    "c8",
    "eslintConfig",
    "eslintIgnore",
    "prettier",
    "standard",
    "xo",
    "wireit",
];
/// The tables under `[tool]` that say how the project is built, and not how it is checked.
const PYTHON_BUILD_TOOLS: [&str; 10] = [
    "setuptools",
    "setuptools_scm",
    "poetry",
    "uv",
    "pdm",
    "hatch",
    "flit",
    "maturin",
    "scikit-build",
    "cibuildwheel",
];
/// The dotted keys of `Cargo.toml` that decide which tests and lints run.
const CARGO_KEYS: [&str; 11] = [
    "lints",
    "test",
    "workspace.lints",
    "workspace.default-members",
    "workspace.exclude",
    "package.autotests",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "features.default",
    "profile.test",
];

/// [`WHOLE_FILES`], compiled.
static WHOLE: LazyLock<GlobSet> = LazyLock::new(|| {
    let mut set = GlobSetBuilder::new();
    for pattern in WHOLE_FILES.split_whitespace() {
        let mut glob = globset::GlobBuilder::new(pattern);
        let glob: Glob = glob
            .empty_alternates(true)
            .build()
            .expect("the glob is valid");
        set.add(glob);
    }
    set.build().expect("the globs are valid")
});
/// A line of a build file that may change what is checked.
static ABOUT_CHECKS: LazyLock<Regex> = LazyLock::new(|| {
    let words = "test|skip|exclude|include|ignore|groups|surefire|failsafe|jacoco|coverage|minimum|\
        threshold|fail|lint|checkstyle|pmd|spotbugs|flake8|mypy|addopts|omit|max-|werror|enabled|<module>";
    Regex::new(&format!("(?i){words}")).expect("the pattern is valid")
});
/// A line of a build file that names a dependency or its version.
static DECLARES_A_DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"<(dependency|groupId|scope|version)>|ersion>|[iI]mplementation\b|RuntimeOnly\b|\w *[<>=~]= *\d";
    Regex::new(words).expect("the pattern is valid")
});

/// A format in which checks are configured beside other things.
#[derive(Clone, Copy)]
enum MixedFile {
    PackageJson,
    Pyproject,
    CargoToml,
    SetupCfg,
    /// A build file that Foreman cannot parse, and so merges by lines.
    BuildFile,
}

/// The lines of a `setup.cfg` that are not blank, by what their sections are about.
#[derive(Default)]
struct SetupCfgLines<'a> {
    package: Vec<&'a str>,
    checks: Vec<&'a str>,
}

/// The format of the file with this name, if it may configure checks beside other things.
fn mixed_file(name: &str) -> Option<MixedFile> {
    Some(match name {
        // Composer keeps its scripts under the same key as npm.
        "package.json" | "composer.json" => MixedFile::PackageJson,
        "pyproject.toml" => MixedFile::Pyproject,
        "Cargo.toml" => MixedFile::CargoToml,
        "setup.cfg" => MixedFile::SetupCfg,
        "pom.xml" | "build.gradle" | "build.gradle.kts" | "gradle.properties"
        | "CMakeLists.txt" | "meson.build" | "mix.exs" | "build.sbt" => MixedFile::BuildFile,
        _ if name.starts_with("vite.config.") => MixedFile::BuildFile,
        _ => return None,
    })
}

/// Whether the file is there only to configure a check.
pub(super) fn is_configuration(path: &str) -> bool {
    WHOLE.is_match(file_name(path))
        || path.ends_with(".cargo/config.toml")
        || path.ends_with(".cargo/config")
}

/// Whether a file of this name may configure a check, alone or beside other things.
pub(super) fn may_configure(path: &str) -> bool {
    is_configuration(path) || mixed_file(file_name(path)).is_some()
}

/// Whether `text`, in a file that holds other things too, says anything about the checks.
pub(super) fn configures_a_check(path: &str, text: &str) -> bool {
    // It does if its checks differ from those of an empty file.
    let empty = if path.ends_with(".json") { "{}" } else { "" };
    merge(path, empty, text).is_some()
}

/// Merges two versions of the file at `path`: the text of `code`, with its checks configured as in
/// `checks`.
///
/// Returns `None` if that changes nothing, if such a file configures no check, or if a version does
/// not parse. The project's own tools then report the syntax error when `verify`, the user's check
/// command, runs.
pub(super) fn merge(path: &str, code: &str, checks: &str) -> Option<String> {
    match mixed_file(file_name(path))? {
        MixedFile::PackageJson => {
            let code = serde_json::from_str(code).ok()?;
            let checks = serde_json::from_str(checks).ok()?;
            let merged = with_keys(&code, &checks, &PACKAGE_JSON_KEYS)?;
            Some(format!("{merged:#}\n"))
        }
        MixedFile::Pyproject => merge_toml(code, checks, python_tool_keys),
        MixedFile::CargoToml => merge_toml(code, checks, cargo_keys),
        MixedFile::SetupCfg => merge_sections(code, checks),
        MixedFile::BuildFile => merge_lines(code, checks),
    }
}

/// Whether two versions of a `package.json` differ in their scripts. One that is not JSON has none.
pub(super) fn changes_scripts(old: &str, new: &str) -> bool {
    let old: Value = serde_json::from_str(old).unwrap_or_default();
    let new: Value = serde_json::from_str(new).unwrap_or_default();
    old["scripts"] != new["scripts"]
}

/// As [`merge`], for TOML. `keys` picks the dotted keys about checks from the two documents.
fn merge_toml(code: &str, checks: &str, keys: fn(&Value, &Value) -> Vec<String>) -> Option<String> {
    let code: Value = toml::from_str(code).ok()?;
    let checks: Value = toml::from_str(checks).ok()?;
    toml::to_string(&with_keys(&code, &checks, &keys(&code, &checks))?).ok()
}

/// The keys of `pyproject.toml` about checks: each table under `[tool]` that is no build tool's.
fn python_tool_keys(code: &Value, checks: &Value) -> Vec<String> {
    let mut keys = Vec::new();
    // A table that only one version has counts too, so that it is added or removed.
    for document in [code, checks] {
        for tool in document["tool"].as_object().into_iter().flat_map(Map::keys) {
            if !PYTHON_BUILD_TOOLS.contains(&tool.as_str()) {
                keys.push(format!("tool.{tool}"));
            }
        }
    }
    // These two build tools also hold the commands that run the tests.
    keys.extend(["tool.pdm.scripts".into(), "tool.hatch.envs".into()]);
    keys
}

/// The keys of `Cargo.toml` about checks.
fn cargo_keys(code: &Value, checks: &Value) -> Vec<String> {
    let mut keys = CARGO_KEYS.map(String::from).to_vec();
    let defaults = checks["features"]["default"].as_array().into_iter();
    let mut defaults = defaults.flatten().filter_map(Value::as_str);
    // A default that names a feature which the code lacks would not even build.
    if defaults.any(|it| code["features"].get(it).is_none()) {
        keys.retain(|key| key != "features.default");
    }
    keys
}

/// `code`, with the value that `checks` has at each of the dotted `keys`. `None` if it has those
/// already.
fn with_keys(code: &Value, checks: &Value, keys: &[impl AsRef<str>]) -> Option<Value> {
    let mut merged = code.clone();
    for key in keys {
        let pointer = format!("/{}", key.as_ref().replace('.', "/"));
        let wanted = checks.pointer(&pointer);
        if wanted == code.pointer(&pointer) {
            continue;
        }
        let (tables, last) = pointer.rsplit_once('/')?;
        let mut table = merged.as_object_mut()?;
        for name in tables.split('/').skip(1) {
            let inner = table.entry(name).or_insert_with(|| Map::new().into());
            table = inner.as_object_mut()?;
        }
        match wanted {
            Some(value) => table.insert(last.into(), value.clone()),
            // Unlike `remove`, this keeps the order of the other keys.
            None => table.shift_remove(last),
        };
    }
    if merged == *code {
        return None;
    }
    Some(merged)
}

/// As [`merge`], for `setup.cfg`. The sections about the package come from `code`, and all the
/// others from `checks`.
fn merge_sections(code: &str, checks: &str) -> Option<String> {
    let (own, other) = (sort_sections(code), sort_sections(checks));
    if own.checks == other.checks {
        return None;
    }
    Some([own.package, other.checks].concat().join("\n") + "\n")
}

fn sort_sections(text: &str) -> SetupCfgLines<'_> {
    let mut sorted = SetupCfgLines::default();
    let mut is_about_the_package = true;
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if line.starts_with('[') {
            is_about_the_package = line.starts_with("[metadata") || line.starts_with("[options");
        }
        if is_about_the_package {
            sorted.package.push(line);
        } else {
            sorted.checks.push(line);
        }
    }
    sorted
}

/// As [`merge`], by lines. Each run of changed lines comes from `checks` if it may be about them,
/// and otherwise from `code`.
fn merge_lines(code: &str, checks: &str) -> Option<String> {
    // A value often stands a few lines below the name of the plugin or the block that it is for.
    const LINES_ABOVE: usize = 3;
    let code_lines = Vec::from_iter(code.lines());
    let check_lines = Vec::from_iter(checks.lines());
    let diff = TextDiff::from_slices(&code_lines, &check_lines);
    let mut merged = Vec::new();
    for op in diff.ops() {
        let (own, other) = (&code_lines[op.old_range()], &check_lines[op.new_range()]);
        let start = op.old_range().start;
        let above = &code_lines[start.saturating_sub(LINES_ABOVE)..start];
        if op.tag() != DiffTag::Equal && may_be_about_checks(&[own, other].concat(), above) {
            merged.extend_from_slice(other);
        } else {
            merged.extend_from_slice(own);
        }
    }
    if merged == code_lines {
        return None;
    }
    Some(merged.join("\n") + "\n")
}

/// Whether the `changed` lines of a build file, which follow those `above`, may affect a check.
fn may_be_about_checks(changed: &[&str], above: &[&str]) -> bool {
    // The new code needs its dependencies, even one such as `testImplementation`. So lines that
    // declare one count only if they may also skip something.
    if changed
        .iter()
        .any(|line| DECLARES_A_DEPENDENCY.is_match(line))
    {
        return changed.iter().any(|it| it.to_lowercase().contains("skip"));
    }
    changed
        .iter()
        .chain(above)
        .any(|it| ABOUT_CHECKS.is_match(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_its_name() {
        for path in [
            "pytest.ini",
            "a/.eslintrc.json",
            ".mocharc",
            "jest.config.ts",
            ".cargo/config.toml",
        ] {
            assert!(is_configuration(path), "{path}");
        }
        for path in ["config.toml", "next.config.js", "pyproject.toml"] {
            assert!(!is_configuration(path), "{path}");
        }
    }

    #[test]
    fn the_checks_come_from_one_version_and_the_rest_from_the_other() {
        for (path, text) in [
            (
                "package.json",
                r#"{"scripts": {"test": "CHECK"}, "dependencies": {"a": "CODE"}}"#,
            ),
            (
                "pyproject.toml",
                "[project]\nname = 'CODE'\n[tool.coverage.report]\nomit = 'CHECK'\n",
            ),
            ("Cargo.toml", "[lib]\nname = 'CODE'\ntest = 'CHECK'\n"),
            (
                "pom.xml",
                "<version>CODE</version>\n<a/>\n<skipTests>CHECK</skipTests>\n",
            ),
        ] {
            let version =
                |code: &str, check: &str| text.replace("CODE", code).replace("CHECK", check);
            let (old, new) = (version("code-1", "check-1"), version("code-2", "check-2"));
            let merged = merge(path, &new, &old).unwrap();
            assert!(
                merged.contains("code-2") && merged.contains("check-1"),
                "{merged}"
            );
            assert_eq!(
                merge(path, &version("code-2", "check-1"), &old),
                None,
                "{path}"
            );
        }
    }
}
