//! Picks the commands that bring the installed dependencies up to date with changed manifests.
//!
//! The commands run in the room, the copy of the project in which `verify`, the user's check
//! command, runs. The setting `install`, the user's own install command, has the last word.
//! Otherwise the nearest lockfile names the package manager.

use std::{collections::BTreeSet, path::Path};

use super::{
    manifest::ManifestChange,
    pip::{PACKAGES_DIR, PipInstall},
};
use crate::package_managers::{Ecosystem, PROJECT_VENV, PYTHON, PackageManager};

/// How to bring the room's dependencies up to date.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Install {
    /// A shell script, which starts at the room's root.
    pub script: String,
    /// The Python environment that the script fills, as a path from the room's root.
    pub virtual_env: Option<String>,
    /// Python packages that are no longer declared, but that only the user could uninstall.
    pub left_installed: BTreeSet<String>,
}

impl Install {
    /// The install for `changes`, or `None` if there is nothing to do.
    ///
    /// `own` is the setting `install`. `room` must hold the changed files already.
    pub fn plan(changes: &[ManifestChange], own: Option<&str>, room: &Path) -> Option<Self> {
        if changes.is_empty() {
            return None;
        }
        if let Some(own) = own {
            return Some(Self {
                script: own.into(),
                ..Self::default()
            });
        }
        let mut install = Self::default();
        let (mut commands, mut for_pip) = (Vec::new(), Vec::new());
        for change in changes {
            let is_python = *change.kind.ecosystem == PYTHON;
            let Some(command) = usual_command(change, changes, room) else {
                // In the other ecosystems without a command, the build fetches what it needs.
                if is_python {
                    for_pip.push(change);
                }
                continue;
            };
            if is_python {
                install.virtual_env = Some(PROJECT_VENV.into());
            }
            // The packages of a workspace share one lockfile, and so one command.
            if !commands.contains(&command) {
                commands.push(command);
            }
        }
        let pip = PipInstall::new(&for_pip, room);
        commands.extend(pip.commands(room));
        install.script = commands.join("\n");
        // Without a virtual environment in the room, pip uninstalls nothing.
        match pip.virtual_env {
            Some(dir) => install.virtual_env = Some(dir),
            None => install.left_installed = pip.removed,
        }
        if commands.is_empty() && install.left_installed.is_empty() {
            return None;
        }
        Some(install)
    }

    /// The script for the user's checkout, where a new directory of packages would count as one of
    /// the agent's changes.
    pub fn script_for_the_checkout(self) -> String {
        self.script
            .replace(&format!("--target {PACKAGES_DIR}"), "--user")
    }
}

/// The package manager's command for `change`, which is one of `all`. `None` if the package is
/// gone, or its ecosystem has no fixed command without a lockfile.
fn usual_command(change: &ManifestChange, all: &[ManifestChange], room: &Path) -> Option<String> {
    let ecosystem = change.kind.ecosystem;
    // The nearest lockfile at or above a manifest is that of its workspace.
    for dir in Path::new(change.dir()).ancestors() {
        if let Some(command) = for_lockfile_in(dir, ecosystem.managers, all, room) {
            return Some(in_dir(dir, command));
        }
    }
    // The change may be that the whole package is gone.
    if !room.join(change.dir()).join(ecosystem.manifest()).exists() {
        return None;
    }
    Some(in_dir(change.dir().as_ref(), ecosystem.plain_install?))
}

/// The install command of the one among `managers` whose lockfile is in use in `dir`.
fn for_lockfile_in(
    dir: &Path,
    managers: &[PackageManager],
    changes: &[ManifestChange],
    room: &Path,
) -> Option<&'static str> {
    let here = room.join(dir);
    let mut chosen = None;
    for manager in managers {
        let Some(install) = manager.install else {
            continue;
        };
        let command = match manager.install_variant {
            Some(variant) if has_content(&here.join(variant.if_file)) => variant.install,
            _ => install,
        };
        for lockfile in manager.lockfiles {
            if !has_content(&here.join(lockfile.name)) {
                continue;
            }
            // Of several lockfiles, the one that the agent keeps up to date is the one in use.
            let path = dir.join(lockfile.name);
            if changes.iter().any(|it| path == Path::new(&it.path)) {
                return Some(command);
            }
            chosen = chosen.or(Some(command));
        }
    }
    chosen
}

/// The manager whose lockfile is in `dir` of `root`.
pub(super) fn manager_in(
    ecosystem: &Ecosystem,
    root: &Path,
    dir: &Path,
) -> Option<&'static PackageManager> {
    let is_here = |name: &str| has_content(&root.join(dir).join(name));
    let mut managers = ecosystem.managers.iter();
    managers.find(|it| it.lockfiles.iter().any(|file| is_here(file.name)))
}

/// Whether the directory `dir` holds packages that were installed for its manifest.
pub(super) fn is_installed(ecosystem: &Ecosystem, dir: &Path) -> bool {
    let packages = ecosystem.packages_dir.map(|it| it.name);
    let mut traces = ecosystem.other_traces.iter().copied().chain(packages);
    traces.any(|name| dir.join(name).exists())
}

fn has_content(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.len() > 0)
}

/// `command`, for a shell that is at the root and is to stay there.
pub(super) fn in_dir(dir: &Path, command: &str) -> String {
    match dir.to_string_lossy().trim_end_matches('/') {
        "" => command.into(),
        dir => format!("(cd ./{} && {command})", shell_words::quote(dir)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{evidence::dependencies::manifest::identify, package_managers::ECOSYSTEMS};

    /// The plan for a room with `files`, of which the last has changed.
    fn plan(files: &[&str], old: &str, new: &str) -> Option<Install> {
        let room = tempfile::tempdir().unwrap();
        for path in files.iter().map(|path| room.path().join(path)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "x").unwrap();
        }
        let change = ManifestChange {
            path: files[files.len() - 1].into(),
            kind: identify(files[files.len() - 1]).unwrap(),
            old: old.into(),
            new: new.into(),
        };
        Install::plan(&[change], None, room.path())
    }

    #[test]
    fn the_nearest_lockfile_names_the_command() {
        for (files, script) in [
            (&["package.json"][..], "npm install --no-package-lock"),
            (&["package-lock.json", "package.json"], "npm ci"),
            (
                &["package-lock.json", "yarn.lock"],
                "yarn install --frozen-lockfile",
            ),
            (
                &["yarn.lock", "package-lock.json", "package.json"],
                "npm ci",
            ),
            (&[".yarnrc.yml", "yarn.lock"], "yarn install --immutable"),
            (
                &["my web/pnpm-lock.yaml", "my web/a/package.json"],
                "(cd ./'my web' && pnpm install --frozen-lockfile)",
            ),
        ] {
            let install = plan(files, "", "").unwrap();
            assert_eq!(install.script, script, "{files:?}");
        }
        assert_eq!(plan(&["go.mod"], "", ""), None);
    }

    #[test]
    fn pip_changes_only_an_environment_that_is_in_the_room() {
        let (old, new) = ("a==1\nOld_One==1\n", "a==2\n");
        let files = ["env/pyvenv.cfg", "env/bin/pip", "requirements.txt"];
        let inside = plan(&files, old, new).unwrap();
        assert_eq!(
            inside.script,
            "env/bin/python -m pip uninstall --yes old-one\n\
             env/bin/python -m pip install -r requirements.txt"
        );
        let outside = plan(&files[2..], old, new).unwrap();
        assert_eq!(
            outside.script,
            "python3 -m pip install --target .foreman-packages -r requirements.txt"
        );
        assert_eq!(outside.left_installed, ["old-one".to_owned()].into());
    }

    #[test]
    fn every_lockfile_is_installed_by_its_own_tool() {
        for ecosystem in ECOSYSTEMS {
            for manager in ecosystem.managers {
                for lockfile in manager.lockfiles {
                    let found = plan(&[ecosystem.manifest(), lockfile.name], "", "");
                    let expected = manager.install.or(ecosystem.plain_install);
                    let script = found.as_ref().map(|it| it.script.as_str());
                    assert_eq!(script, expected, "{}", lockfile.name);
                }
            }
        }
    }

    #[test]
    fn pip_installs_the_versions_that_changed_in_a_pylock() {
        let old = r#"packages = [
            {name = "a", version = "1"},
            {name = "b", version = "1", marker = "os_name == 'posix' and 'dev' in dependency_groups"},
            {name = "own", version = "1", directory = {path = "."}},
            {name = "same", version = "3"},
        ]"#;
        let new = old.replace("\"1\"", "\"2\"");
        let script = plan(&["pylock.toml"], old, &new).unwrap().script;
        assert_eq!(
            shell_words::split(&script).unwrap()[6..],
            ["a==2", "b==2; os_name == 'posix' and os_name != ''"]
        );
        let exported = plan(&["uv.lock", "pylock.toml"], old, &new).unwrap();
        assert!(exported.script.starts_with("uv sync"));
    }
}
