//! Works out pip's commands for changed Python dependencies, where no lockfile names another tool.
//!
//! They run in the room, the copy of the project in which `verify`, the user's check command, runs.
//! The packages go into a virtual environment there, or else into a directory there. The user's own
//! environment, which may be outside the room, is never changed. A requirement is a line such as
//! `attrs>=23`.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::manifest::ManifestChange;
use crate::package_managers::{DependencyFormat, may_be_requirements_file};

/// Where the packages go in a room that has no virtual environment.
pub const PACKAGES_DIR: &str = ".foreman-packages";
/// The JSON pointers to the lists of requirements in `pyproject.toml` that pip understands.
const REQUIRED: &str = "/project/dependencies";
const EXTRAS: &str = "/project/optional-dependencies";
const GROUPS: &str = "/dependency-groups";

/// A requirement with a version, after a quote or at the start of an indented line.
static WITH_VERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^\s+|["'])([A-Za-z][\w.-]*(?:\[[\w, -]+\])? *[<>=!~]=? *\d[^"'#\n]*)"#)
        .expect("the pattern is valid")
});
/// The package's name at the start of a requirement. It matches no option, path or URL.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z][\w.-]*)\s*(?:$|[\[<>=!~;@#(])").expect("the pattern is valid")
});
/// A condition that only a lockfile's marker may have, such as `"dev" in dependency_groups`.
static IN_A_GROUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"["'][\w.-]+["'] in (?:extras|dependency_groups)"#).expect("the pattern is valid")
});

/// What pip has to do for some changed manifests.
#[derive(Default)]
pub(super) struct PipInstall {
    /// The arguments of `pip install`.
    arguments: Vec<String>,
    /// The packages that the manifests no longer name.
    pub removed: BTreeSet<String>,
    /// The virtual environment to install into, as a path from the room's root.
    pub virtual_env: Option<String>,
}

impl PipInstall {
    pub fn new(changes: &[&ManifestChange], room: &Path) -> Self {
        let mut install = Self::default();
        let mut still_named = BTreeSet::new();
        for change in changes {
            let (old, new) = (listed(change, &change.old), listed(change, &change.new));
            install.removed.extend(package_names(&old));
            still_named.extend(package_names(&new));
            if !may_be_requirements_file(&change.path) {
                // An optional requirement that did not change may never have been installed, so it
                // is not asked for.
                let mut wanted = in_pyproject(&change.new, &[REQUIRED]);
                wanted.extend(new.difference(&old).cloned());
                install.arguments.extend(wanted);
            } else if !change.new.is_empty() {
                // A file that is gone has an empty text, and so is not given to pip.
                install.arguments.extend(["-r".into(), change.path.clone()]);
            }
            if install.virtual_env.is_none() {
                install.virtual_env =
                    virtual_env(room, change.dir()).or_else(|| virtual_env(room, ""));
            }
        }
        // A package may have moved from one file to another.
        install.removed.retain(|name| !still_named.contains(name));
        install
    }

    /// The lines of a shell script that starts at the root of `room`.
    pub fn commands(&self, room: &Path) -> Vec<String> {
        let mut commands = Vec::new();
        let install = match &self.virtual_env {
            Some(dir) => {
                let pip = pip_for(dir, room);
                if !self.removed.is_empty() {
                    // This comes first, so that the install brings back what another package needs.
                    let names = shell_words::join(&self.removed);
                    commands.push(format!("{pip} uninstall --yes {names}"));
                }
                format!("{pip} install")
            }
            None => format!("python3 -m pip install --target {PACKAGES_DIR}"),
        };
        if !self.arguments.is_empty() {
            commands.push(format!("{install} {}", shell_words::join(&self.arguments)));
        }
        commands
    }
}

/// The command that starts pip for the virtual environment `dir`.
fn pip_for(dir: &str, room: &Path) -> String {
    let python = shell_words::quote(&format!("{dir}/bin/python")).into_owned();
    if room.join(dir).join("bin/pip").exists() {
        format!("{python} -m pip")
    } else {
        // uv 0.14 makes environments without pip.
        format!("python3 -m pip --python {python}")
    }
}

/// The first virtual environment, by name, in the room's directory `dir`.
fn virtual_env(room: &Path, dir: &str) -> Option<String> {
    // The directory is absent if the change deleted it.
    let entries = room.join(dir).read_dir().ok()?.flatten();
    let found = entries.filter(|entry| entry.path().join("pyvenv.cfg").exists());
    let name = found.map(|entry| entry.file_name()).min()?;
    Some(format!("{dir}{}", name.to_str()?))
}

/// The requirements in `text`, which is one version of the changed file.
fn listed(change: &ManifestChange, text: &str) -> BTreeSet<String> {
    match change.kind.format {
        DependencyFormat::Toml(_) => in_pyproject(text, &[REQUIRED, EXTRAS, GROUPS]),
        DependencyFormat::VersionedRequirements => versioned_requirements(text),
        DependencyFormat::Pylock => in_pylock(text),
        DependencyFormat::Lines if may_be_requirements_file(&change.path) => {
            text.lines().map(|line| line.trim().to_owned()).collect()
        }
        // pip cannot read a `Pipfile`, or another tool's lockfile.
        DependencyFormat::Lines | DependencyFormat::Json(_) => BTreeSet::new(),
    }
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

/// The requirements of `pyproject.toml` at these places, each a list or a table of lists.
fn in_pyproject(text: &str, places: &[&str]) -> BTreeSet<String> {
    let document = parse_toml(text);
    let mut lists = Vec::new();
    for value in places.iter().filter_map(|place| document.pointer(place)) {
        match value {
            Value::Object(groups) => lists.extend(groups.values()),
            list => lists.push(list),
        }
    }
    let items = lists.into_iter().filter_map(Value::as_array).flatten();
    items.filter_map(Value::as_str).map(String::from).collect()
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
fn parse_toml(text: &str) -> Value {
    toml::from_str(text).unwrap_or_default()
}

/// The packages that `requirements` name, each in one spelling.
fn package_names(requirements: &BTreeSet<String>) -> BTreeSet<String> {
    let found = requirements.iter().filter_map(|it| NAME.captures(it));
    found
        .map(|found| found[1].to_lowercase().replace(['_', '.'], "-"))
        .collect()
}
