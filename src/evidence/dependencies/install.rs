//! The usual install command for each lockfile.

use std::{collections::BTreeSet, path::Path};

use super::{
    manifest::{Ecosystem, ManifestChange},
    pip::{PACKAGES_DIR, PipInstall},
};

const NODE_LOCKFILES: [(&str, &str); 6] = [
    ("package-lock.json", "npm ci"),
    ("npm-shrinkwrap.json", "npm ci"),
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("bun.lockb", "bun install --frozen-lockfile"),
];
const PYTHON_LOCKFILES: [(&str, &str); 4] = [
    ("uv.lock", "uv sync --locked --all-extras --all-groups"),
    ("poetry.lock", "poetry install --all-extras"),
    ("pdm.lock", "pdm sync --clean"),
    ("Pipfile.lock", "pipenv sync --dev"),
];

/// How to bring the room's dependencies up to date.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Install {
    /// For a shell at the room's root.
    pub script: String,
    /// The Python environment that it fills, from the room's root.
    pub virtual_env: Option<String>,
    /// Python packages that are no longer declared, but that only the user could uninstall.
    pub left_installed: BTreeSet<String>,
}

impl Install {
    /// `None` if there is nothing to do. `own` is the setting `install`, and `room` holds the tree.
    pub fn plan(changes: &[ManifestChange], own: Option<&str>, room: &Path) -> Option<Self> {
        if let Some(own) = own {
            return (!changes.is_empty()).then(|| Self::of(own));
        }
        let mut commands = Vec::new();
        let mut for_pip = Vec::new();
        for change in changes {
            match usual_command(change, changes, room) {
                Some(command) if !commands.contains(&command) => commands.push(command),
                None if change.ecosystem == Ecosystem::Python => for_pip.push(change),
                _ => {}
            }
        }
        let pip = PipInstall::new(&for_pip, room);
        commands.extend(pip.commands(room));
        let mut install = Self::of(&commands.join("\n"));
        if pip.virtual_env.is_none() {
            install.left_installed = pip.removed;
        }
        let is_needed = install != Self::default();
        let is_python = |change: &ManifestChange| change.ecosystem == Ecosystem::Python;
        // A lockfile's tool has taken each change that is not for pip.
        let uses_a_lockfile = changes.iter().filter(|it| is_python(it)).count() > for_pip.len();
        install.virtual_env = pip.virtual_env.or(uses_a_lockfile.then(|| ".venv".into()));
        is_needed.then_some(install)
    }

    /// There, a directory of packages would count as work.
    pub fn script_for_the_checkout(self) -> String {
        self.script
            .replace(&format!("--target {PACKAGES_DIR}"), "--user")
    }

    fn of(script: &str) -> Self {
        Self {
            script: script.into(),
            ..Self::default()
        }
    }
}

fn usual_command(change: &ManifestChange, all: &[ManifestChange], room: &Path) -> Option<String> {
    let in_own_dir = |manifest: &str, command: &str| {
        let exists = room.join(change.dir()).join(manifest).exists();
        exists.then(|| in_dir(change.dir(), command))
    };
    match change.ecosystem {
        Ecosystem::Node => for_lockfile(change, all, &NODE_LOCKFILES, room)
            .or_else(|| in_own_dir("package.json", "npm install --no-package-lock")),
        Ecosystem::Python => for_lockfile(change, all, &PYTHON_LOCKFILES, room),
        Ecosystem::Ruby => in_own_dir("Gemfile", "bundle install"),
        Ecosystem::Php => in_own_dir("composer.json", "composer install"),
        Ecosystem::FetchedByTheBuild => None,
    }
}

/// The command for the nearest lockfile at or above `change`, which is its workspace's.
fn for_lockfile(
    change: &ManifestChange,
    all: &[ManifestChange],
    lockfiles: &[(&str, &str)],
    room: &Path,
) -> Option<String> {
    Path::new(change.dir()).ancestors().find_map(|dir| {
        let has_content = |name: &str| {
            let file = room.join(dir).join(name).metadata();
            file.is_ok_and(|file| file.len() > 0)
        };
        let is_changed = |name: &str| all.iter().any(|it| dir.join(name) == Path::new(&it.path));
        // Of several, the one that the work keeps up to date is the one in use.
        let present = lockfiles.iter().filter(|(name, _)| has_content(name));
        let (name, command) = present.min_by_key(|(name, _)| !is_changed(name))?;
        let command = match *name {
            "yarn.lock" if has_content(".yarnrc.yml") => "yarn install --immutable",
            _ => command,
        };
        Some(in_dir(&dir.to_string_lossy(), command))
    })
}

fn in_dir(dir: &str, command: &str) -> String {
    match dir.trim_end_matches('/') {
        "" => command.into(),
        dir => format!("(cd ./{} && {command})", shell_words::quote(dir)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The plan for a room with `files`, of which the last has changed.
    fn plan(files: &[&str], ecosystem: Ecosystem, old: &str, new: &str) -> Option<Install> {
        let room = tempfile::tempdir().unwrap();
        for path in files.iter().map(|path| room.path().join(path)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "x").unwrap();
        }
        let change = ManifestChange {
            path: files[files.len() - 1].into(),
            ecosystem,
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
                &["my web/pnpm-lock.yaml", "my web/a/package.json"],
                "(cd ./'my web' && pnpm install --frozen-lockfile)",
            ),
        ] {
            let install = plan(files, Ecosystem::Node, "", "").unwrap();
            assert_eq!(install.script, script);
        }
        assert_eq!(
            plan(&["go.mod"], Ecosystem::FetchedByTheBuild, "", ""),
            None
        );
    }

    #[test]
    fn pip_changes_only_an_environment_that_is_in_the_room() {
        let (old, new) = ("a==1\nOld_One==1\n", "a==2\n");
        let files = ["env/pyvenv.cfg", "env/bin/pip", "requirements.txt"];
        let inside = plan(&files, Ecosystem::Python, old, new).unwrap();
        assert_eq!(
            inside.script,
            "env/bin/python -m pip uninstall --yes old-one\n\
             env/bin/python -m pip install -r requirements.txt"
        );
        let outside = plan(&files[2..], Ecosystem::Python, old, new).unwrap();
        assert_eq!(
            outside.script,
            "python3 -m pip install --target .foreman-packages -r requirements.txt"
        );
        assert_eq!(outside.left_installed, ["old-one".to_owned()].into());
    }
}
