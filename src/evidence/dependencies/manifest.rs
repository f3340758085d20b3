//! The files that declare dependencies, and the part of each that does.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::requirements;
use crate::{model::TreeId, repo::Objects};

const NODE_KEYS: [&str; 8] = [
    "/dependencies",
    "/devDependencies",
    "/optionalDependencies",
    "/peerDependencies",
    "/overrides",
    "/resolutions",
    "/pnpm",
    "/workspaces",
];
const PYTHON_KEYS: [&str; 9] = [
    "/project/dependencies",
    "/project/optional-dependencies",
    "/dependency-groups",
    "/tool/uv",
    "/tool/pdm/dev-dependencies",
    "/tool/poetry/dependencies",
    "/tool/poetry/dev-dependencies",
    "/tool/poetry/group",
    "/tool/poetry/extras",
];
/// A manifest below one of these is an input to a test, or somebody else's.
const FOREIGN_DIRS: [&str; 6] = [
    "fixtures",
    "__fixtures__",
    "fixture",
    "testdata",
    "node_modules",
    "vendor",
];

/// A family of package managers that read the same manifests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ecosystem {
    Node,
    Python,
    Ruby,
    Php,
    /// Cargo, Go, Maven and Gradle fetch what the manifest names as part of each build.
    FetchedByTheBuild,
}

/// A manifest or lockfile whose dependencies differ from those that are installed.
#[derive(Clone, Debug, PartialEq)]
pub struct ManifestChange {
    pub(super) path: String,
    pub(super) ecosystem: Ecosystem,
    /// Each is empty if the file is absent, or too large to read.
    pub(super) old: String,
    pub(super) new: String,
}

impl ManifestChange {
    pub(super) fn name(&self) -> &str {
        split(&self.path).1
    }

    /// Empty, or with a final `/`.
    pub(super) fn dir(&self) -> &str {
        split(&self.path).0
    }
}

fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

/// The manifests and lockfiles in which `tree` has other dependencies than `installed_for`.
pub fn changed_manifests(
    objects: &Objects,
    installed_for: &TreeId,
    tree: &TreeId,
) -> Result<Vec<ManifestChange>> {
    let mut changed = Vec::new();
    for change in objects.changes(installed_for, tree)? {
        let path = change.name().into_owned();
        let Some(ecosystem) = ecosystem(&path) else {
            continue;
        };
        let [old, new] = [change.old, change.new].map(|entry| objects.text(entry));
        let is_same = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| {
            let name = split(&path).1;
            dependencies(name, old) == dependencies(name, new)
        });
        if !is_same {
            changed.push(ManifestChange {
                path,
                ecosystem,
                old: old.unwrap_or_default(),
                new: new.unwrap_or_default(),
            });
        }
    }
    Ok(changed)
}

/// The manifests at the top of `room` whose dependencies have plainly never been installed there.
pub fn uninstalled_manifests(objects: &Objects, tree: &TreeId, room: &Path) -> Vec<ManifestChange> {
    let manifests = [
        ("package.json", "node_modules", Ecosystem::Node),
        ("uv.lock", ".venv", Ecosystem::Python),
        ("composer.json", "vendor", Ecosystem::Php),
    ];
    let mut uninstalled = Vec::new();
    for (name, installed_in, ecosystem) in manifests {
        let new = objects.text(objects.entry(tree, name)).unwrap_or_default();
        if dependencies(name, &new) != dependencies(name, "") && !room.join(installed_in).exists() {
            uninstalled.push(ManifestChange {
                path: name.into(),
                ecosystem,
                old: String::new(),
                new,
            });
        }
    }
    uninstalled
}

fn ecosystem(path: &str) -> Option<Ecosystem> {
    let (dir, name) = split(path);
    if dir.split('/').any(|part| FOREIGN_DIRS.contains(&part)) {
        return None;
    }
    Some(match name {
        "package.json"
        | "package-lock.json"
        | "npm-shrinkwrap.json"
        | "pnpm-lock.yaml"
        | "pnpm-workspace.yaml"
        | "yarn.lock"
        | "bun.lock"
        | "bun.lockb" => Ecosystem::Node,
        "pyproject.toml" | "setup.py" | "setup.cfg" | "uv.lock" | "poetry.lock" | "pdm.lock"
        | "Pipfile" | "Pipfile.lock" => Ecosystem::Python,
        _ if is_requirements_file(path) => Ecosystem::Python,
        "Gemfile" | "Gemfile.lock" => Ecosystem::Ruby,
        "composer.json" | "composer.lock" => Ecosystem::Php,
        "Cargo.toml" | "Cargo.lock" | "go.mod" | "go.sum" | "pom.xml" | "build.gradle"
        | "build.gradle.kts" | "mix.exs" | "mix.lock" => Ecosystem::FetchedByTheBuild,
        _ => return None,
    })
}

pub(super) fn is_requirements_file(path: &str) -> bool {
    let (dir, name) = split(path);
    name.ends_with(".txt") && (name.contains("requirements") || dir.ends_with("requirements/"))
}

/// What the file says about dependencies, without its layout and its other settings.
fn dependencies(name: &str, text: &str) -> Vec<Value> {
    match name {
        "package.json" => pick(&serde_json::from_str(text).unwrap_or_default(), &NODE_KEYS),
        "composer.json" => pick(
            &serde_json::from_str(text).unwrap_or_default(),
            &["/require", "/require-dev"],
        ),
        "pyproject.toml" => pick(&toml::from_str(text).unwrap_or_default(), &PYTHON_KEYS),
        "setup.py" | "setup.cfg" => {
            let listed = requirements::with_versions(text).into_iter();
            listed.map(Value::String).collect()
        }
        _ => text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(Value::from)
            .collect(),
    }
}

fn pick(document: &Value, places: &[&str]) -> Vec<Value> {
    let found = places.iter().map(|place| document.pointer(place));
    found
        .map(|value| value.cloned().unwrap_or_default())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_to_the_dependencies_counts() {
        let package = r#"{"version": "1", "dependencies": {"a": "1", "b": "2"}}"#;
        let project = "[project]\nversion = '1'\ndependencies = ['a>=1']\n";
        for (name, old, from, to, differs) in [
            ("package.json", package, r#"n": "1""#, r#"n": "2""#, false),
            ("package.json", package, r#""2""#, r#""3""#, true),
            ("pyproject.toml", project, "'1'", "'2'", false),
            ("pyproject.toml", project, ">=1", ">=2", true),
            ("requirements.txt", "a==1\n", "\n", "\r\n# why\r\n", false),
            (
                "setup.py",
                "f(version='1', r=['a>=1'])",
                "'1'",
                "'2'",
                false,
            ),
            ("setup.py", "f(version='1', r=['a>=1'])", ">=1", ">=2", true),
        ] {
            let new = old.replace(from, to);
            assert_ne!(old, new);
            let is_same = dependencies(name, old) == dependencies(name, &new);
            assert_eq!(is_same, !differs, "{new}");
        }
    }
}
