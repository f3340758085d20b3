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
    package_managers::{self, DependencyFile, DependencyFormat, ECOSYSTEMS, Ecosystem, PYTHON},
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

/// A file at the top of a project, and the directory that an install from it always makes.
struct InstallTrace {
    ecosystem: &'static Ecosystem,
    file: &'static DependencyFile,
    dir: &'static str,
}

impl ManifestChange {
    /// The file's directory, which is empty at the root, and otherwise ends in `/`.
    pub(super) fn dir(&self) -> &str {
        &self.path[..self.path.rfind('/').map_or(0, |slash| slash + 1)]
    }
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
        let Some(kind) = identify(&path) else {
            continue;
        };
        let (old, new) = (objects.text(change.old), objects.text(change.new));
        // A file that cannot be read as text, such as `bun.lockb`, counts whenever it changes.
        if let (Some(old), Some(new)) = (&old, &new)
            && dependencies(kind.format, old) == dependencies(kind.format, new)
        {
            continue;
        }
        changed.push(ManifestChange {
            path,
            kind,
            old: old.unwrap_or_default(),
            new: new.unwrap_or_default(),
        });
    }
    Ok(changed)
}

/// The manifests at the top of `tree` whose dependencies have plainly never been installed in
/// `room`, the directory that holds that tree.
pub fn uninstalled_manifests(objects: &Objects, tree: &TreeId, room: &Path) -> Vec<ManifestChange> {
    let mut uninstalled = Vec::new();
    for trace in install_traces() {
        let (ecosystem, format) = (trace.ecosystem, trace.file.format);
        let new = objects.text(objects.entry(tree, trace.file.name));
        let new = new.unwrap_or_default();
        let declares_any = dependencies(format, &new) != dependencies(format, "");
        if declares_any && !room.join(trace.dir).exists() {
            uninstalled.push(ManifestChange {
                path: trace.file.name.into(),
                kind: ManifestKind { ecosystem, format },
                old: String::new(),
                new,
            });
        }
    }
    uninstalled
}

/// The installs that can be seen to be missing. The others may go to a place outside the project.
fn install_traces() -> Vec<InstallTrace> {
    let mut traces = Vec::new();
    for &ecosystem in ECOSYSTEMS {
        if let Some(packages) = ecosystem.packages_dir {
            traces.push(InstallTrace {
                ecosystem,
                // The first manifest is the main one, such as `package.json`.
                file: &ecosystem.manifests[0],
                dir: packages.name,
            });
        }
        for manager in ecosystem.managers {
            if let (Some(dir), [file, ..]) = (manager.environment, manager.lockfiles) {
                traces.push(InstallTrace {
                    ecosystem,
                    file,
                    dir,
                });
            }
        }
    }
    traces
}

/// What kind of manifest or lockfile is at `path`. `None` if it declares nothing for this project.
pub(super) fn identify(path: &str) -> Option<ManifestKind> {
    let name = path.rsplit('/').next()?;
    let listed = ECOSYSTEMS.iter().find_map(|&ecosystem| {
        let format = ecosystem.files().find(|file| file.name == name)?.format;
        Some(ManifestKind { ecosystem, format })
    });
    let kind = match listed {
        Some(kind) => kind,
        None if package_managers::may_be_requirements_file(path) => ManifestKind {
            ecosystem: &PYTHON,
            format: DependencyFormat::Lines,
        },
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
/// A doubtful directory such as `samples/` does not count: a missed install would let an agent's
/// change pass on the old dependencies.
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
