//! Installs Python's dependencies where no lockfile names a tool. The user's own environment, which
//! may be outside the room, is never changed.

use std::{collections::BTreeSet, path::Path};

use super::{
    manifest::{ManifestChange, is_requirements_file},
    requirements,
};

/// Where the packages go in a room that has no virtual environment.
pub const PACKAGES_DIR: &str = ".foreman-packages";
const REQUIRED: &str = "/project/dependencies";
const OPTIONAL: [&str; 2] = ["/project/optional-dependencies", "/dependency-groups"];

/// What pip has to do for some changed manifests.
#[derive(Default)]
pub(super) struct PipInstall {
    /// For `pip install`.
    arguments: Vec<String>,
    /// The packages that the manifests no longer name.
    pub removed: BTreeSet<String>,
    /// From the room's root.
    pub virtual_env: Option<String>,
}

impl PipInstall {
    pub fn new(changes: &[&ManifestChange], room: &Path) -> Self {
        let mut install = Self::default();
        let mut still_named = BTreeSet::new();
        for change in changes {
            let [old, new] = [&change.old, &change.new].map(|text| listed(change, text));
            install.removed.extend(requirements::names(&old));
            still_named.extend(requirements::names(&new));
            if !is_requirements_file(&change.path) {
                // An optional one that did not change may never have been installed.
                let mut wanted = requirements::in_pyproject(&change.new, &[REQUIRED]);
                wanted.extend(new.difference(&old).cloned());
                install.arguments.extend(wanted);
            } else if !change.new.is_empty() {
                install.arguments.extend(["-r".into(), change.path.clone()]);
            }
            let found = virtual_env(room, change.dir()).or_else(|| virtual_env(room, ""));
            install.virtual_env = install.virtual_env.or(found);
        }
        install.removed.retain(|name| !still_named.contains(name));
        install
    }

    /// The lines of a shell script.
    pub fn commands(&self, room: &Path) -> Vec<String> {
        let mut commands = Vec::new();
        let arguments = shell_words::join(&self.arguments);
        let Some(dir) = &self.virtual_env else {
            let install = format!("python3 -m pip install --target {PACKAGES_DIR} {arguments}");
            commands.extend((!arguments.is_empty()).then_some(install));
            return commands;
        };
        let python = shell_words::quote(&format!("{dir}/bin/python")).into_owned();
        // uv makes environments without pip.
        let pip = if room.join(dir).join("bin/pip").exists() {
            format!("{python} -m pip")
        } else {
            format!("python3 -m pip --python {python}")
        };
        if !self.removed.is_empty() {
            // The install brings back any that another package needs.
            let names = shell_words::join(&self.removed);
            commands.push(format!("{pip} uninstall --yes {names}"));
        }
        commands.extend((!arguments.is_empty()).then(|| format!("{pip} install {arguments}")));
        commands
    }
}

fn listed(change: &ManifestChange, text: &str) -> BTreeSet<String> {
    match change.name() {
        "pyproject.toml" => requirements::in_pyproject(text, &[REQUIRED, OPTIONAL[0], OPTIONAL[1]]),
        "setup.py" | "setup.cfg" => requirements::with_versions(text),
        _ if is_requirements_file(&change.path) => requirements::in_requirements_file(text),
        _ => BTreeSet::new(),
    }
}

fn virtual_env(room: &Path, dir: &str) -> Option<String> {
    let entries = room.join(dir).read_dir().ok()?.flatten();
    let found = entries.filter(|entry| entry.path().join("pyvenv.cfg").exists());
    let name = found.map(|entry| entry.file_name()).min()?;
    Some(format!("{dir}{}", name.to_str()?))
}
