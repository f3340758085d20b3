//! Works out the commands that build a project's ignored output again, from its own source.
//!
//! The room, the copy of the project in which `verify` (the user's check command) runs, leaves out
//! what the checkout built from the old source. Where a fresh clone gets such output from its
//! install, a *rebuild* repeats that part of the install, and fetches no dependency.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde_json::Value;

use super::{
    install::in_dir,
    manifest::{self, text_of},
    node::{self, NodePackage},
    python::{self, Distribution, PythonEnvironment},
    site, workspace,
};
use crate::{
    model::TreeId,
    package_managers::{
        ECOSYSTEMS, Ecosystem, NATIVE_LIBRARIES, NATIVE_PYTHON_BACKENDS, NODE, NODE_SCRIPTS,
        OwnBuild, PYTHON,
    },
    process::ExecEnv,
    repo::Objects,
};

/// A command that builds something from the project's source.
#[derive(Clone, Debug, PartialEq)]
pub struct Rebuild {
    /// A shell script, which starts at the room's root.
    pub script: String,
    /// Whether the project's ordinary install does this. If not, it is a conventional command, and
    /// only a guess at how the output was made.
    pub is_part_of_install: bool,
}

/// What is known about the project whose rebuilds are wanted.
struct BuiltProject<'a> {
    room: &'a Path,
    exec: &'a ExecEnv,
    left_out: &'a [PathBuf],
    /// What each Python has installed. The packages of a monorepo often share one.
    pythons: BTreeMap<PathBuf, Option<PythonEnvironment>>,
}

/// The rebuilds of `tree`, in the order in which to run them. Those of the install come first.
///
/// `room` holds `tree` and its dependencies, and `exec` is the environment of the checks there.
/// `left_out` are the ignored outputs that the checkout has, as paths from its root.
pub fn rebuilds(
    objects: &Objects,
    tree: &TreeId,
    room: &Path,
    exec: &ExecEnv,
    left_out: &[PathBuf],
) -> Result<Vec<Rebuild>> {
    let mut project = BuiltProject {
        room,
        exec,
        left_out,
        pythons: BTreeMap::new(),
    };
    let mut manifests = Vec::new();
    objects.for_each_file(tree, |path, _| {
        let path = String::from_utf8_lossy(path);
        if let Some(ecosystem) = manifest::ecosystem_of_package(&path) {
            manifests.push((ecosystem, PathBuf::from(path.as_ref())));
        }
    })?;
    let mut rebuilds = Vec::new();
    for &ecosystem in ECOSYSTEMS {
        let own = manifests.iter().filter(|it| it.0 == ecosystem);
        let dirs = own.filter_map(|it| it.1.parent()).collect();
        rebuilds.extend(project.rebuilds_of(ecosystem, &dirs));
    }
    rebuilds.sort_by_key(|it| !it.is_part_of_install);
    Ok(rebuilds)
}

impl BuiltProject<'_> {
    /// The rebuilds of the packages of `ecosystem`, which are in `dirs`.
    fn rebuilds_of(&mut self, ecosystem: &Ecosystem, dirs: &BTreeSet<&Path>) -> Vec<Rebuild> {
        let mut rebuilds = Vec::new();
        for dir in dirs {
            let own = if *ecosystem == NODE {
                self.of_node_workspace(dir, dirs)
            } else if *ecosystem == PYTHON {
                self.of_python_package(dir).into_iter().collect()
            } else {
                Vec::new()
            };
            let is_built = own.iter().any(|it| it.is_part_of_install);
            rebuilds.extend(own);
            for build in ecosystem.own_builds {
                if !is_built && self.calls_for(build, dir, dirs) {
                    rebuilds.push(Rebuild {
                        script: in_dir(dir, build.command),
                        is_part_of_install: build.is_part_of_install,
                    });
                }
            }
        }
        rebuilds
    }

    fn calls_for(&self, build: &OwnBuild, dir: &Path, dirs: &BTreeSet<&Path>) -> bool {
        let is_topmost = !dir.ancestors().skip(1).any(|it| dirs.contains(it));
        self.room.join(dir).join(build.if_file).exists()
            && (build.is_part_of_install
                || self.lacks_any(dir, build.outputs)
                || (build.outputs.is_empty() && is_topmost))
    }

    /// Whether a file with one of these extensions was left out of `dir`.
    fn lacks_any(&self, dir: &Path, extensions: &[&str]) -> bool {
        let extension_of = |path: &PathBuf| path.extension().unwrap_or_default().to_owned();
        let mut lacking = self.left_out_of(dir).map(extension_of);
        lacking.any(|found| extensions.iter().any(|it| found == *it))
    }

    fn left_out_of(&self, dir: &Path) -> impl Iterator<Item = &PathBuf> {
        self.left_out.iter().filter(move |it| it.starts_with(dir))
    }

    /// The rebuilds of the workspace whose top is `dir`. A member's come with those of its top.
    fn of_node_workspace(&self, dir: &Path, dirs: &BTreeSet<&Path>) -> Vec<Rebuild> {
        let read = |dir: &Path| NodePackage::read(self.room, dir);
        let top_of = |dir: &Path| workspace::top_of(&NODE, self.room, dir);
        // A package without dependencies leaves no trace of its install, so the root needs none.
        let is_in_use = dir == Path::new("") || site::is_installed(&NODE, &self.room.join(dir));
        if top_of(dir) != dir || !is_in_use {
            return Vec::new();
        }
        let top = read(dir);
        let manager =
            site::manager_seen_in(&NODE, &self.room.join(dir)).unwrap_or(&NODE.managers[0]);
        let members = dirs.iter().filter(|it| **it != dir && top_of(it) == dir);
        let mut packages = node::in_build_order(members.map(|dir| read(dir)).collect());
        let has_build = top.script("build").is_some();
        packages.push(top);
        let settings = text_of(&self.room.join(dir).join(".npmrc")).replace(' ', "");
        let runs_scripts = !settings.lines().any(|it| it == "ignore-scripts=true");
        let (mut rebuilds, mut guesses) = (Vec::new(), Vec::new());
        for package in &packages {
            for command in self.install_steps(package, manager.program) {
                rebuilds.push(Rebuild {
                    script: in_dir(&package.dir, &command),
                    is_part_of_install: runs_scripts,
                });
            }
            // The top's script, if it has one, usually builds the members too.
            if package.script("build").is_some()
                && (package.dir == dir || !has_build)
                && self.left_out_of(&package.dir).next().is_some()
            {
                let command = format!("{} run build", manager.program);
                guesses.push(in_dir(&package.dir, &command));
            }
        }
        if !guesses.is_empty() {
            rebuilds.push(Rebuild {
                script: guesses.join("\n"),
                is_part_of_install: false,
            });
        }
        rebuilds
    }

    /// The commands that an install by `program` runs in `package` itself.
    fn install_steps(&self, package: &NodePackage, program: &str) -> Vec<String> {
        let has = |file: &str| self.room.join(&package.dir).join(file).exists();
        let mut commands = Vec::new();
        for implied in NODE_SCRIPTS.implied {
            let is_replaced = |name: &&str| package.script(name).is_some();
            if implied.if_any_of.iter().any(|file| has(file))
                && implied
                    .if_dependency
                    .is_none_or(|it| package.depends_on(it))
                && !implied.unless_scripts.iter().any(is_replaced)
            {
                commands.push(implied.command.into());
            }
        }
        let scripts = package.building_scripts().into_iter();
        commands.extend(scripts.map(|name| format!("{program} run {name}")));
        commands
    }

    /// Installs the Python package in `dir` again, if its install holds more than a pointer to it.
    fn of_python_package(&mut self, dir: &Path) -> Option<Rebuild> {
        let source = self.room.join(dir);
        let settings = text_of(&source.join(PYTHON.manifest()));
        let settings = super::pip::parse_toml(&settings);
        let requires = settings["build-system"]["requires"].as_array();
        let requires: Vec<_> = match requires {
            Some(listed) => listed.iter().filter_map(Value::as_str).collect(),
            None => vec!["setuptools"],
        };
        let is_native = |it: &&str| NATIVE_PYTHON_BACKENDS.contains(&&*python::normalized(it));
        let builds = requires.iter().any(is_native)
            || self.lacks_any(dir, NATIVE_LIBRARIES)
            || self.left_out_of(dir).any(|it| self.is_in_a_module(it));
        let interpreters = PythonEnvironment::interpreters_for(dir, self.room, self.exec);
        for python in &interpreters {
            let ask = || PythonEnvironment::of(python.clone(), self.exec);
            self.pythons.entry(python.clone()).or_insert_with(ask);
        }
        let (environment, installed) = interpreters
            .iter()
            .filter_map(|python| self.pythons[python].as_ref())
            .find_map(|it| Some((it, it.installed_from(&source)?)))?;
        if installed.is_editable && !builds {
            return None;
        }
        let has_tools = requires.iter().all(|it| environment.has(it));
        Some(Rebuild {
            script: in_dir(dir, &self.reinstall(environment, installed, has_tools)),
            is_part_of_install: true,
        })
    }

    /// Whether `path` is in a Python package, where a build hook writes such files as `_version.py`.
    fn is_in_a_module(&self, path: &Path) -> bool {
        let mut dirs = path.ancestors().skip(1);
        dirs.any(|dir| self.room.join(dir).join("__init__.py").exists())
    }

    /// The command that installs the current directory as `installed` was. It tries the ways that
    /// need no network first. `has_tools` says whether the build's requirements are installed.
    fn reinstall(
        &self,
        environment: &PythonEnvironment,
        installed: &Distribution,
        has_tools: bool,
    ) -> String {
        let is_by = |program: &str| {
            installed.installer.starts_with(program) && self.exec.find(program, self.room).is_some()
        };
        if is_by("poetry") && installed.is_editable {
            return "poetry install --only-root".into();
        }
        let mut ways = Vec::new();
        if has_tools {
            ways.push(" --no-build-isolation");
        }
        let install = if is_by("uv") {
            ways.push(" --offline");
            let python = environment.python.to_string_lossy();
            format!(
                "uv pip install --python {} --reinstall",
                shell_words::quote(&python)
            )
        } else {
            environment.installer(self.exec)
        };
        ways.push("");
        let what = if installed.is_editable { "-e ." } else { "." };
        let with = |way: &&str| format!("{install} --quiet --no-deps{way} {what}");
        ways.iter().map(with).collect::<Vec<_>>().join(" || ")
    }
}
