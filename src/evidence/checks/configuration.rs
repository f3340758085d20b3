//! The configuration of test runners, linters and coverage tools, and how to take it from one
//! version of a file that also holds other things.

use std::sync::LazyLock;

use globset::{Glob, GlobSet, GlobSetBuilder};
use regex::Regex;
use serde_json::{Map, Value};
use similar::{DiffTag, TextDiff};

use crate::languages::file_name;

/// The names of files that hold nothing else.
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
    *suppressions.xml .rspec .rubocop*.yml .simplecov {phpunit,phpcs,psalm}.xml{,.dist} phpstan*.neon* \
    .proverc .busted .luacheckrc .clang-tidy .yamllint* .markdownlint* .editorconfig codecov.yml";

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
    /// Any other, which is merged by lines.
    BuildFile,
}

fn mixed_file(name: &str) -> Option<MixedFile> {
    Some(match name {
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

/// Whether this text of a file that holds other things too does configure a check.
pub(super) fn configures_a_check(path: &str, text: &str) -> bool {
    let empty = if path.ends_with(".json") { "{}" } else { "" };
    merge(path, empty, text).is_some()
}

/// The text of `code`, with its checks configured as in `checks`. `None` if that changes nothing,
/// or if such a file configures no check.
pub(super) fn merge(path: &str, code: &str, checks: &str) -> Option<String> {
    match mixed_file(file_name(path))? {
        MixedFile::PackageJson => {
            let [code, checks] = [code, checks].map(|text| serde_json::from_str(text).ok());
            let merged = with_keys(&code?, &checks?, &PACKAGE_JSON_KEYS)?;
            serde_json::to_string_pretty(&merged)
                .ok()
                .map(|it| it + "\n")
        }
        MixedFile::Pyproject => merge_toml(code, checks, python_tool_keys),
        MixedFile::CargoToml => merge_toml(code, checks, cargo_keys),
        MixedFile::SetupCfg => merge_sections(code, checks),
        MixedFile::BuildFile => merge_lines(code, checks),
    }
}

/// Whether two versions of a `package.json` differ in their scripts.
pub(super) fn changes_scripts(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
    old["scripts"] != new["scripts"]
}

fn merge_toml(code: &str, checks: &str, keys: fn(&Value, &Value) -> Vec<String>) -> Option<String> {
    let [code, checks] = [code, checks].map(|text| toml::from_str::<Value>(text).ok());
    let (code, checks) = (code?, checks?);
    toml::to_string(&with_keys(&code, &checks, &keys(&code, &checks))?).ok()
}

fn python_tool_keys(code: &Value, checks: &Value) -> Vec<String> {
    let tables = [code, checks].map(|document| document["tool"].as_object());
    let tools = tables.into_iter().flatten().flat_map(Map::keys);
    let tools = tools.filter(|tool| !PYTHON_BUILD_TOOLS.contains(&tool.as_str()));
    let keys = tools.map(|tool| format!("tool.{tool}"));
    keys.chain(["tool.pdm.scripts".into(), "tool.hatch.envs".into()])
        .collect()
}

fn cargo_keys(code: &Value, checks: &Value) -> Vec<String> {
    let mut keys = CARGO_KEYS.map(String::from).to_vec();
    let [code_features, _] = [code, checks].map(|document| &document["features"]);
    // A default that names a feature which the code lacks would not even build.
    let defaults = checks["features"]["default"]
        .as_array()
        .into_iter()
        .flatten();
    if defaults
        .filter_map(Value::as_str)
        .any(|it| code_features.get(it).is_none())
    {
        keys.retain(|key| key != "features.default");
    }
    keys
}

/// `code`, with the value that `checks` has at each of the dotted `keys`. `None` if it has those.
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
            None => table.shift_remove(last),
        };
    }
    (merged != *code).then_some(merged)
}

/// Takes the sections about the package from `code`, and all the others from `checks`.
fn merge_sections(code: &str, checks: &str) -> Option<String> {
    let [(package, own), (_, other)] = [code, checks].map(|text| {
        let mut is_about_the_package = true;
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        lines.partition::<Vec<_>, _>(|line| {
            if line.starts_with('[') {
                is_about_the_package =
                    line.starts_with("[metadata") || line.starts_with("[options");
            }
            is_about_the_package
        })
    });
    (own != other).then(|| [package, other].concat().join("\n") + "\n")
}

/// Takes each run of changed lines from `checks` if it may be about them, and else from `code`.
fn merge_lines(code: &str, checks: &str) -> Option<String> {
    const LINES_ABOVE: usize = 3;
    let [code_lines, check_lines] = [code, checks].map(|text| Vec::from_iter(text.lines()));
    let diff = TextDiff::from_slices(&code_lines, &check_lines);
    let mut merged = Vec::new();
    for op in diff.ops() {
        let (own, other) = (&code_lines[op.old_range()], &check_lines[op.new_range()]);
        let changed = || own.iter().chain(other);
        let start = op.old_range().start;
        let above = &code_lines[start.saturating_sub(LINES_ABOVE)..start];
        let is_about_checks = |line: &&str| ABOUT_CHECKS.is_match(line);
        let is_a_dependency = |line: &&str| DECLARES_A_DEPENDENCY.is_match(line);
        let may_be_about_checks = if changed().any(is_a_dependency) {
            changed().any(|line| line.to_lowercase().contains("skip"))
        } else {
            changed().chain(above).any(is_about_checks)
        };
        let takes_other = op.tag() != DiffTag::Equal && may_be_about_checks;
        merged.extend_from_slice(if takes_other { other } else { own });
    }
    (merged != code_lines).then(|| merged.join("\n") + "\n")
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
