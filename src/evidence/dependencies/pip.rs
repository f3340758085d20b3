//! Reads the requirements in the manifests that pip understands, and works out its arguments.
//!
//! A *requirement* is a line such as `attrs>=23`.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{
    extras,
    manifest::ManifestChange,
    python::{PythonEnvironment, normalized},
};
use crate::package_managers::{CONSTRAINTS_FILE, DependencyFormat, may_be_requirements_file};

/// The JSON pointers to what an install makes of a `pyproject.toml`, besides its requirements.
const ENTRY_POINTS: [&str; 3] = [
    "/project/scripts",
    "/project/gui-scripts",
    "/project/entry-points",
];

/// A requirement with a version, after a quote or at the start of an indented line.
static WITH_VERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^\s+|["'])([A-Za-z][\w.-]*(?:\[[\w, -]+\])? *[<>=!~]=? *\d[^"'#\n]*)"#)
        .expect("the pattern is valid")
});
/// The package's name at the start of a requirement. It matches no option, path or URL.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z][\w.-]*)\s*(?:$|[\[<>=!~;@#(])").expect("the pattern is valid")
});
/// An option such as `-r base.txt`, a path or a URL.
static PATH_OR_OPTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:--?[a-z]|\.|[^\s/]*/\S*$)").expect("the pattern is valid"));
/// A condition that only a lockfile's marker may have, such as `"dev" in dependency_groups`.
static IN_A_GROUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"["'][\w.-]+["'] in (?:extras|dependency_groups)"#).expect("the pattern is valid")
});

/// The arguments of `pip install` for `changes`, in a shell that starts at `root`.
pub(super) fn arguments(
    changes: &[&ManifestChange],
    environment: Option<&PythonEnvironment>,
    root: &Path,
) -> Vec<String> {
    let mut arguments = Vec::new();
    // A file that is gone has an empty text.
    for change in changes.iter().filter(|it| !it.new.is_empty()) {
        if change.path.ends_with(CONSTRAINTS_FILE) {
            // Constraints install nothing, so each package that they move is asked for by name.
            let mut moved = changed_requirements(change);
            moved.retain(|it| environment.is_some_and(|found| found.has(it)));
            if !moved.is_empty() {
                arguments.extend(["-c".into(), change.path.clone()]);
                arguments.extend(moved.iter().map(|it| normalized(it)));
            }
        } else if may_be_requirements_file(&change.path) {
            arguments.extend(["-r".into(), change.path.clone()]);
        } else if let DependencyFormat::Toml(_) = change.kind.format {
            arguments.extend(for_pyproject(change, environment, root));
        } else {
            arguments.extend(changed_requirements(change));
        }
    }
    arguments
}

/// The arguments for a changed `pyproject.toml`.
fn for_pyproject(
    change: &ManifestChange,
    environment: Option<&PythonEnvironment>,
    root: &Path,
) -> Vec<String> {
    let (old, new) = (parse_toml(&change.old), parse_toml(&change.new));
    let mut arguments = extras::requirements_in(&new["project"]["dependencies"]);
    let changed = changed_requirements(change);
    let before = extras::in_pyproject(&old);
    for set in extras::choose(&before, extras::in_pyproject(&new), environment) {
        // A requirement may also have moved here from a set that is not installed.
        let was_here = |it: &String| {
            let mut same = before.iter().filter(|it| it.name == set.name);
            same.any(|earlier| earlier.requirements.contains(it))
        };
        let wanted = set
            .requirements
            .iter()
            .filter(|it| changed.contains(*it) || !was_here(it));
        arguments.extend(wanted.cloned());
    }
    let installed = environment.and_then(|it| it.installed_from(&root.join(change.dir())));
    if installed.is_some_and(|it| it.is_editable)
        && ENTRY_POINTS
            .iter()
            .any(|it| old.pointer(it) != new.pointer(it))
    {
        arguments.extend(["-e".into(), format!("./{}", change.dir().display())]);
    }
    arguments
}

/// The requirements that `change` has added or altered.
pub(super) fn changed_requirements(change: &ManifestChange) -> BTreeSet<String> {
    &listed(change, &change.new) - &listed(change, &change.old)
}

/// The requirements in `text`, which is one version of the changed file.
pub(super) fn listed(change: &ManifestChange, text: &str) -> BTreeSet<String> {
    match change.kind.format {
        DependencyFormat::Toml(_) => {
            let document = parse_toml(text);
            let required = extras::requirements_in(&document["project"]["dependencies"]);
            let sets = extras::in_pyproject(&document).into_iter();
            sets.flat_map(|it| it.requirements)
                .chain(required)
                .collect()
        }
        DependencyFormat::VersionedRequirements => versioned_requirements(text),
        DependencyFormat::Pylock => in_pylock(text),
        DependencyFormat::Lines if may_be_requirements_file(&change.path) => {
            in_requirements_file(text)
        }
        // pip cannot read a `Pipfile`, or another tool's lockfile.
        DependencyFormat::Lines | DependencyFormat::Json(_) => BTreeSet::new(),
    }
}

/// The requirements in a requirements file, without its options, paths and URLs.
pub(super) fn in_requirements_file(text: &str) -> BTreeSet<String> {
    let named = significant_lines(text).filter(|line| NAME.is_match(line));
    named.map(String::from).collect()
}

/// The files that a requirements file includes, as paths from its own directory.
pub(super) fn includes(text: &str) -> impl Iterator<Item = &str> {
    let arguments = significant_lines(text).filter_map(|line| {
        line.strip_prefix("--requirement")
            .or(line.strip_prefix("-r"))
    });
    arguments.map(|it| it.trim_start_matches([' ', '=']))
}

/// The start of `requirement` up to the end of its extras, such as `celery[redis]`, if it has any.
pub(super) fn with_extras(requirement: &str) -> Option<&str> {
    let has_extras = NAME.find(requirement)?.as_str().ends_with('[');
    has_extras.then_some(&requirement[..=requirement.find(']')?])
}

/// Whether a file that is named like a requirements file is written for people.
pub(super) fn is_prose(text: &str) -> bool {
    let is_for_pip = |line: &&str| NAME.is_match(line) || PATH_OR_OPTION.is_match(line);
    let (for_pip, others): (Vec<_>, Vec<_>) = significant_lines(text).partition(is_for_pip);
    // A few lines that are wrong are a mistake, which the install has to show.
    !others.is_empty() && others.len() >= for_pip.len()
}

fn significant_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text
        .lines()
        .map(|line| line.split(" #").next().unwrap_or(line));
    let lines = lines.map(|line| line.trim().trim_end_matches('\\').trim_end());
    lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The requirements in `setup.py` or `setup.cfg`. One without a version is missed, since it looks
/// like any other word there.
pub(super) fn versioned_requirements(text: &str) -> BTreeSet<String> {
    let found = WITH_VERSION.captures_iter(text);
    let found = found.map(|found| found[1].trim().to_owned());
    // With a single `=`, as in `name=1`, it is a setting.
    found
        .filter(|it| it.contains(['<', '>', '!', '~']) || it.contains("=="))
        .collect()
}

/// The packages of `pylock.toml` (PEP 751) that come from an index, each as `name==version`.
///
/// pip is given these in place of the file, since the pip in the GitHub Action's image is older
/// than the format.
fn in_pylock(text: &str) -> BTreeSet<String> {
    let document = parse_toml(text);
    let mut pins = BTreeSet::new();
    for package in document["packages"].as_array().into_iter().flatten() {
        let (Some(name), Some(version)) = (package["name"].as_str(), package["version"].as_str())
        else {
            continue;
        };
        // On an index, the name of such a package may belong to a stranger.
        let direct_sources = ["vcs", "directory", "archive"];
        if direct_sources.iter().any(|key| package.get(key).is_some()) {
            continue;
        }
        let mut pin = format!("{name}=={version}");
        if let Some(marker) = package["marker"].as_str() {
            // A marker is the condition on which a package is installed. Every extra and group is
            // wanted, so a condition on one gives way to one that is true.
            pin += &format!("; {}", IN_A_GROUP.replace_all(marker, "os_name != ''"));
        }
        pins.insert(pin);
    }
    pins
}

/// A file that is not TOML names no requirement. `verify` shows whether that matters.
pub(super) fn parse_toml(text: &str) -> Value {
    toml::from_str(text).unwrap_or_default()
}
