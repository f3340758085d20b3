//! Finds the manifests and lockfiles whose dependencies differ from those that are installed.
//!
//! Only the part of a file that declares dependencies counts, so that a new version number or a new
//! script costs no install. A tree here is a git tree: one version of all the project's files.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::pip;
use crate::{
    model::TreeId,
    package_managers::{
        self, DependencyFormat, ECOSYSTEMS, Ecosystem, NODE, PATCH_DIRS, PYTHON, RUBY,
    },
    paths::{self, Certainty, PathKind},
    repo::Objects,
};

/// A manifest or lockfile whose dependencies differ from those that are installed.
#[derive(Clone, Debug, PartialEq)]
pub struct ManifestChange {
    /// The file's path from the project's root.
    pub(super) path: String,
    pub(super) kind: ManifestKind,
    /// The text that was installed. It is empty if the file was absent, binary or too large to
    /// read.
    pub(super) old: String,
    /// The text that is wanted. It is empty if the file is absent, binary or too large to read.
    pub(super) new: String,
}

/// Which package managers read a file, and how it declares dependencies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ManifestKind {
    pub ecosystem: &'static Ecosystem,
    pub format: DependencyFormat,
}

impl ManifestChange {
    /// The directory of the package that the file belongs to. It is empty at the root.
    pub(super) fn dir(&self) -> &Path {
        package_dir(&self.path)
    }
}

/// The directory of the package that the manifest, lockfile or patch at `path` belongs to.
pub(super) fn package_dir(path: &str) -> &Path {
    let dir = Path::new(path).parent().unwrap_or(Path::new(""));
    let patches = PATCH_DIRS
        .iter()
        .find(|it| is_a_patch(path) && dir.ends_with(it));
    let depth = patches.map_or(0, |it| Path::new(it).iter().count());
    dir.ancestors().nth(depth).unwrap_or(dir)
}

fn is_a_patch(path: &str) -> bool {
    let path = Path::new(path);
    path.extension().is_some_and(|it| it == "patch")
        && PATCH_DIRS
            .iter()
            .any(|it| path.parent().is_some_and(|dir| dir.ends_with(it)))
}

/// The manifests and lockfiles in which `tree` has other dependencies than `installed_for`, the
/// tree whose dependencies are installed.
pub fn changed_manifests(
    objects: &Objects,
    installed_for: &TreeId,
    tree: &TreeId,
) -> Result<Vec<ManifestChange>> {
    let mut changed = Vec::new();
    for change in objects.changes(installed_for, tree)? {
        let path = change.name().into_owned();
        if identify(&path).is_some() {
            changed.extend(change_of(
                path,
                objects.text(change.old),
                objects.text(change.new),
            ));
        }
    }
    Ok(changed)
}

/// The change to the file at `path`, if it is one to the dependencies.
///
/// A text is `None` if the file cannot be read as one, as with `bun.lockb`. Any change counts then.
pub(super) fn change_of(
    path: String,
    old: Option<String>,
    new: Option<String>,
) -> Option<ManifestChange> {
    let kind = identify(&path)?;
    if let (Some(old), Some(new)) = (&old, &new)
        && dependencies(kind.format, old) == dependencies(kind.format, new)
    {
        return None;
    }
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    // Whether a file is for pip is a matter of what it was, unless it is new.
    let first = if old.trim().is_empty() { &new } else { &old };
    let is_prose = package_managers::may_be_requirements_file(&path) && pip::is_prose(first);
    (!is_prose).then_some(ManifestChange {
        path,
        kind,
        old,
        new,
    })
}

/// Whether `text` declares any dependency.
pub(super) fn declares_any(format: DependencyFormat, text: &str) -> bool {
    let is_empty = |value: &Value| match value {
        Value::Array(list) => list.is_empty(),
        Value::Object(table) => table.is_empty(),
        other => other.is_null(),
    };
    !dependencies(format, text).iter().all(is_empty)
}

/// The text of a file that a project need not have.
pub(super) fn text_of(file: &Path) -> String {
    // An agent may have left a link to a device, which would be read for ever.
    if !file.is_file() {
        return String::new();
    }
    fs_err::read_to_string(file).unwrap_or_default()
}

/// What kind of manifest or lockfile is at `path`. `None` if it declares nothing for this project.
pub(super) fn identify(path: &str) -> Option<ManifestKind> {
    let name = path.rsplit('/').next()?;
    let listed = ECOSYSTEMS.iter().find_map(|&ecosystem| {
        let format = ecosystem.files().find(|file| file.name == name)?.format;
        Some(ManifestKind { ecosystem, format })
    });
    let by_lines = |ecosystem| ManifestKind {
        ecosystem,
        format: DependencyFormat::Lines,
    };
    let kind = match listed {
        Some(kind) => kind,
        None if package_managers::may_be_requirements_file(path) => by_lines(&PYTHON),
        None if name.ends_with(".gemspec") => by_lines(&RUBY),
        None if is_a_patch(path) => by_lines(&NODE),
        None => return None,
    };
    if is_somebody_elses(path) {
        return None;
    }
    Some(kind)
}

/// The ecosystem of the package whose manifest is at `path`, if that is one of the project's.
pub(super) fn ecosystem_of_package(path: &str) -> Option<&'static Ecosystem> {
    let name = path.rsplit('/').next()?;
    let has_it = |it: &&Ecosystem| it.manifests.iter().any(|file| file.name == name);
    let ecosystem = ECOSYSTEMS.iter().copied().find(has_it)?;
    (!is_somebody_elses(path)).then_some(ecosystem)
}

/// Whether a manifest is an input to a test, or came with an installed package.
///
/// A doubtful directory such as `samples/` does not count. There it depends on what is installed.
fn is_somebody_elses(path: &str) -> bool {
    paths::is_in_test_data(path, Certainty::Usually)
        || paths::along(path).any(|known| known.kind == PathKind::Packages)
}

/// What a file says about dependencies, without its layout and its other settings.
///
/// A document that does not parse declares nothing. It thus differs from one that did declare
/// something, and the install then tells the agent what is wrong.
fn dependencies(format: DependencyFormat, text: &str) -> Vec<Value> {
    match format {
        DependencyFormat::Json(places) => {
            pick(&serde_json::from_str(text).unwrap_or_default(), places)
        }
        DependencyFormat::Toml(places) => pick(&toml::from_str(text).unwrap_or_default(), places),
        DependencyFormat::Pylock => pick(&toml::from_str(text).unwrap_or_default(), &["/packages"]),
        DependencyFormat::VersionedRequirements => {
            let listed = pip::versioned_requirements(text).into_iter();
            listed.map(Value::String).collect()
        }
        DependencyFormat::Lines => text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(Value::from)
            .collect(),
    }
}

/// The value at each of these JSON pointers, or null where there is none.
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
            let format = identify(name).unwrap().format;
            let is_same = dependencies(format, old) == dependencies(format, &new);
            assert_eq!(is_same, !differs, "{new}");
        }
    }

    #[test]
    fn every_manifest_and_lockfile_counts_unless_it_is_somebody_elses() {
        for &ecosystem in ECOSYSTEMS {
            for name in ecosystem.files().map(|file| file.name) {
                for dir in ["", "build/", "samples/a/", "third_party/a/", "test-data/"] {
                    let found = identify(&format!("{dir}{name}"));
                    assert_eq!(found.map(|it| it.ecosystem), Some(ecosystem), "{dir}{name}");
                }
                let packages = package_managers::packages_dirs().map(|it| it.name);
                for dir in packages.chain(["test/fixture", "tests/fixtures"]) {
                    let path = format!("{dir}/a/{name}");
                    assert!(identify(&path).is_none(), "{path}");
                }
            }
        }
    }
}
