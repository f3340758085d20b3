//! Works out the commands that bring a Python environment up to date.
//!
//! Python's packages need not be beside their manifest, so the environment itself has to show
//! whether a manifest was installed, and with which extras. A *requirement* is a line such as
//! `attrs>=23`. The *top* of a package is the directory in which its install runs.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    extras::{self, OptionalSet},
    install::in_dir,
    manifest::{self, ManifestChange},
    pip,
    python::{PythonEnvironment, normalized},
    site::{InstallSite, manager_seen_in, path_in},
};
use crate::{
    detectors::Tree,
    package_managers::{
        CONSTRAINTS_FILE, PROJECT_VENV, PYTHON, PackageManager, USUAL_REQUIREMENTS_FILES,
        may_be_requirements_file,
    },
    util::resolved,
};

/// What has to be done for the changed manifests of one top.
pub(super) struct PythonInstall<'a> {
    site: &'a InstallSite<'a>,
    top: &'a Path,
    changes: Vec<&'a ManifestChange>,
    /// The environment that has most of what they named. `None` if there is no Python.
    environment: Option<PythonEnvironment>,
    /// The tool with a lockfile of its own that is to install them, if not pip.
    manager: Option<&'static PackageManager>,
}

impl<'a> PythonInstall<'a> {
    /// `None` if none of `changes` is to a manifest that the project's CI installs. `is_lenient`
    /// gives the benefit of the doubt to all but examples and the like.
    pub fn new(
        site: &'a InstallSite<'a>,
        top: &'a Path,
        changes: &[&'a ManifestChange],
        is_lenient: bool,
    ) -> Option<Self> {
        let mut named = declared(site.installed_for, top);
        named.extend(changes.iter().flat_map(|it| pip::listed(it, &it.old)));
        let interpreters =
            PythonEnvironment::interpreters_for(top, site.root, site.exec).into_iter();
        let mut all: Vec<_> = interpreters
            .filter_map(|it| PythonEnvironment::of(it, site.exec))
            .collect();
        // The sort is stable, so the nearest of equals stays the first.
        all.sort_by_cached_key(|it| {
            let missing = named.iter().filter(|name| !it.has(name)).count();
            (!it.is_virtual() && missing > 0, missing)
        });
        let mut install = Self {
            site,
            top,
            changes: Vec::new(),
            environment: all.into_iter().next(),
            manager: None,
        };
        let counts = |it: &&ManifestChange| {
            (is_lenient && !site.is_an_aside(it.path.as_ref())) || install.is_in_use(it)
        };
        install.changes = changes.iter().copied().filter(counts).collect();
        install.manager = install.choose_manager();
        (!install.changes.is_empty()).then_some(install)
    }

    fn is_in_use(&self, change: &ManifestChange) -> bool {
        let (site, top) = (self.site, self.top);
        let environment = self.environment.as_ref();
        let has = |it: &String| environment.is_some_and(|found| found.has(it));
        let (old, is_surely_in_use) = if may_be_requirements_file(&change.path) {
            let is_usual = |name: &&str| {
                let mut dirs = site.working_dir.ancestors();
                dirs.any(|dir| path_in(dir, name) == change.path)
            };
            let old = Vec::from_iter(pip::listed(change, &change.old));
            (old, USUAL_REQUIREMENTS_FILES.iter().any(is_usual))
        } else {
            let source = site.root.join(top);
            let is_installed = environment.is_some_and(|it| {
                it.installed_from(&source).is_some() || it.python.starts_with(&source)
            });
            let mut old = declared(site.installed_for, top);
            old.extend(pip::listed(change, &change.old));
            (old, site.is_main(top) || is_installed)
        };
        let unconditional: Vec<_> = old.iter().filter(|it| !it.contains(';')).collect();
        if is_surely_in_use {
            true
        } else if site.is_an_aside(change.path.as_ref()) {
            !unconditional.is_empty() && unconditional.into_iter().all(has)
        } else {
            unconditional.is_empty()
                || environment.is_some_and(|it| it.has_most_of(&old))
                || pip::changed_requirements(change).iter().any(has)
        }
    }

    fn choose_manager(&self) -> Option<&'static PackageManager> {
        let (site, top) = (self.site, self.top);
        let locking = site.locking_manager(&PYTHON, top);
        let manager = locking.or_else(|| manager_seen_in(&PYTHON, &site.root.join(top)))?;
        let is_own = |it: &&ManifestChange| !may_be_requirements_file(&it.path);
        let lock_changed = self.has_lockfile_changed(manager);
        // Without the tool, it was pip that installed the project. Only the tool reads its lockfile.
        let is_used = lock_changed || site.exec.find(manager.program, site.root).is_some();
        (manager.install.is_some() && is_used && self.changes.iter().any(is_own)).then_some(manager)
    }

    /// Whether the lockfile of `manager` is among the changes.
    fn has_lockfile_changed(&self, manager: &PackageManager) -> bool {
        let lockfile = self.site.lockfile_of(manager, self.top);
        lockfile.is_some_and(|path| self.changes.iter().any(|it| it.path == path))
    }

    /// The environment that the install goes on from. A tool other than pip makes a new one rather
    /// than to fill a shared Python, or a virtual environment that is another project's.
    fn target(&self) -> Option<&PythonEnvironment> {
        let environment = self.environment.as_ref()?;
        let source = self.site.root.join(self.top);
        let mut named = declared(self.site.installed_for, self.top);
        named.extend(
            old_sets(self.site, self.top)
                .into_iter()
                .flat_map(|it| it.requirements),
        );
        let is_the_projects = environment.python.starts_with(&source)
            || environment.installed_from(&source).is_some()
            || named.iter().any(|it| environment.has(it));
        (self.manager.is_none() || (environment.is_virtual() && is_the_projects))
            .then_some(environment)
    }

    /// The virtual environment that the commands fill, if they fill one.
    pub fn virtual_env(&self) -> Option<PathBuf> {
        match self.target() {
            Some(found) => found.virtual_dir().map(PathBuf::from),
            None => self
                .manager
                .and(Some(self.site.root.join(self.top).join(PROJECT_VENV))),
        }
    }

    /// The lines of a shell script that starts at the project's root.
    pub fn commands(&self) -> Vec<String> {
        let mut commands = Vec::new();
        let mut for_pip = self.changes.clone();
        if let Some(manager) = self.manager {
            commands.push(in_dir(self.top, &self.command_of(manager)));
            // A requirements file that changes with the lockfile beside it was exported from that.
            let is_exported = self.has_lockfile_changed(manager);
            for_pip.retain(|it| !is_exported && may_be_requirements_file(&it.path));
        }
        let arguments = pip::arguments(&for_pip, self.environment.as_ref(), self.site.root);
        if !arguments.is_empty() {
            let install = match &self.environment {
                Some(found) => found.installer(self.site.exec),
                None => "python3 -m pip install".into(),
            };
            commands.push(format!("{install} {}", shell_words::join(arguments)));
        }
        commands
    }

    fn command_of(&self, manager: &PackageManager) -> String {
        let lockfile = self.site.lockfile_of(manager, self.top);
        let mut command = super::install::command_of(self.site, &PYTHON, manager, self.top);
        let options = match manager.program {
            "uv" => self.uv_options(lockfile.as_deref()),
            "poetry" => self.poetry_options(),
            _ => Vec::new(),
        };
        if !options.is_empty() {
            command = format!("{command} {}", shell_words::join(options));
        }
        let Some(dir) = self.target().and_then(PythonEnvironment::virtual_dir) else {
            return command;
        };
        let dir = shell_words::quote(&dir.to_string_lossy()).into_owned();
        format!("(export VIRTUAL_ENV={dir} UV_PROJECT_ENVIRONMENT={dir}; {command})")
    }

    fn uv_options(&self, lockfile: Option<&str>) -> Vec<String> {
        let (site, target) = (self.site, self.target());
        let Some(lockfile) = lockfile else {
            let new = extras::in_pyproject(&pyproject(site.wanted, self.top));
            let chosen = extras::choose(&old_sets(site, self.top), new, target);
            return extras::uv_options(&chosen, &Value::Null);
        };
        let (old, new) = (
            toml_in(site.installed_for, lockfile),
            toml_in(site.wanted, lockfile),
        );
        // The lockfile may be new.
        let mut before = extras::in_uv_lock(&old);
        if old.get("package").is_none() {
            before = old_sets(site, self.top);
        }
        let chosen = extras::choose(&before, extras::in_uv_lock(&new), target);
        let mut options = extras::uv_options(&chosen, &new);
        let is_installed_member = |member: &&Value| {
            let name = member["name"].as_str().unwrap_or_default();
            let is_the_top = member["source"]
                .as_object()
                .is_some_and(|it| it.values().any(|it| it == "."));
            !is_the_top && target.is_none_or(|it| it.has(name))
        };
        if extras::members_in_uv_lock(&new)
            .iter()
            .any(is_installed_member)
        {
            options.push("--all-packages".into());
        }
        // uv would remove what was installed on top of the lockfile, such as a test runner.
        let locked = locked_names(&old);
        if target.is_some_and(|it| {
            it.names()
                .any(|name| name != "pip" && !locked.contains(name))
        }) {
            options.push("--inexact".into());
        }
        options
    }

    fn poetry_options(&self) -> Vec<String> {
        let new = extras::in_pyproject(&pyproject(self.site.wanted, self.top));
        let mut options = Vec::new();
        for set in extras::choose(&old_sets(self.site, self.top), new, self.target()) {
            let option = if set.kind == "extra" {
                "extras"
            } else {
                "with"
            };
            options.push(format!("--{option}={}", set.name));
        }
        let source = self.site.root.join(self.top);
        if self
            .target()
            .is_some_and(|it| it.installed_from(&source).is_none())
        {
            options.push("--no-root".into());
        }
        options
    }

    /// The command that removes the packages which are no longer declared, if there are any.
    ///
    /// It comes after the install, since a new package may require one of them. It needs the
    /// module `foreman_uninstall`, which only the checks have on their `PYTHONPATH`.
    pub fn removal(&self) -> Option<String> {
        let (site, environment) = (self.site, self.target()?);
        let mut removed = BTreeSet::new();
        let mut kept = declared(site.wanted, self.top);
        let new_sets = extras::in_pyproject(&pyproject(site.wanted, self.top));
        let chosen = extras::choose(&old_sets(site, self.top), new_sets, Some(environment));
        kept.extend(chosen.into_iter().flat_map(|it| it.requirements));
        kept.extend(self.required_by_manifests_in_use(environment));
        for change in &self.changes {
            removed.extend(
                pip::listed(change, &change.old)
                    .iter()
                    .map(|it| normalized(it)),
            );
            removed.extend(locked_names(&document(&change.old)));
            // The sets of `pyproject.toml` that are not installed keep nothing.
            if !change.path.ends_with(PYTHON.manifest()) {
                kept.extend(pip::listed(change, &change.new));
                kept.extend(locked_names(&document(&change.new)));
            }
        }
        // Only the installed packages know what an extra, as in `celery[redis]`, requires.
        let with_extras: BTreeSet<_> = kept.iter().filter_map(|it| pip::with_extras(it)).collect();
        let kept: BTreeSet<_> = kept.iter().map(|it| normalized(it)).collect();
        let dropped = |name: &String| !kept.contains(name) && self.was_dropped(name);
        removed.retain(|name| environment.has(name) && dropped(name));
        let python = environment.python.to_string_lossy();
        let mut words = vec![python.as_ref(), "-m", "foreman_uninstall"];
        words.extend(removed.iter().map(String::as_str));
        if !with_extras.is_empty() {
            words.push("--keep");
            words.extend(with_extras);
        }
        (!removed.is_empty()).then(|| shell_words::join(words))
    }

    /// The requirements of each manifest, changed or not, that is installed in `environment`.
    fn required_by_manifests_in_use(&self, environment: &PythonEnvironment) -> Vec<String> {
        let site = self.site;
        let mut required = Vec::new();
        let usual = USUAL_REQUIREMENTS_FILES.iter();
        let mut files: Vec<_> = usual.map(|name| path_in(self.top, name)).collect();
        for path in site.wanted.paths() {
            let Some(kind) = manifest::identify(path).filter(|it| *it.ecosystem == PYTHON) else {
                continue;
            };
            let file = ManifestChange {
                path: path.clone(),
                kind,
                old: site.installed_for.text(path).unwrap_or_default(),
                new: site.wanted.text(path).unwrap_or_default(),
            };
            let dir = file.dir();
            if may_be_requirements_file(path) {
                let is_installed = self.changes.iter().any(|it| it.path == *path)
                    || (!site.is_an_aside(path.as_ref()) && self.is_in_use(&file));
                // Constraints install nothing.
                if is_installed && !path.ends_with(CONSTRAINTS_FILE) {
                    files.push(path.clone());
                }
            } else if dir == self.top || environment.installed_from(&site.root.join(dir)).is_some()
            {
                if path.ends_with(PYTHON.manifest()) {
                    required.extend(declared(site.wanted, dir));
                } else {
                    required.extend(pip::listed(&file, &file.new));
                }
            }
        }
        required.extend(in_files_and_their_includes(site.wanted, files));
        required
    }

    /// Whether the work took `name` out of a place. One that only stayed in a set which is not
    /// installed has come from somewhere else.
    fn was_dropped(&self, name: &str) -> bool {
        let has_it = |set: &OptionalSet| set.requirements.iter().any(|it| normalized(it) == name);
        let new = extras::in_pyproject(&pyproject(self.site.wanted, self.top));
        let was_required = declared(self.site.installed_for, self.top)
            .iter()
            .any(|it| normalized(it) == name);
        was_required || !new.iter().any(has_it)
    }
}

/// The requirements in the requirements `files`, and in those that they include with `-r`.
fn in_files_and_their_includes(tree: &dyn Tree, mut files: Vec<String>) -> Vec<String> {
    let (mut required, mut seen) = (Vec::new(), BTreeSet::new());
    while let Some(path) = files.pop() {
        if seen.insert(path.clone())
            && let Some(text) = tree.text(&path)
        {
            required.extend(pip::in_requirements_file(&text));
            let dir = manifest::package_dir(&path);
            let included = pip::includes(&text).filter_map(|it| resolved(dir, it.as_ref()));
            files.extend(included.map(|it| it.to_string_lossy().into_owned()));
        }
    }
    required
}

/// What the `pyproject.toml` in `top` requires in any case.
fn declared(tree: &dyn Tree, top: &Path) -> Vec<String> {
    let document = pyproject(tree, top);
    let mut all = extras::requirements_in(&document["project"]["dependencies"]);
    all.extend(extras::requirements_in(
        &document["tool"]["poetry"]["dependencies"],
    ));
    let pipfile = toml_in(tree, &path_in(top, "Pipfile"));
    for table in ["packages", "dev-packages"] {
        all.extend(extras::requirements_in(&pipfile[table]));
    }
    all
}

fn old_sets(site: &InstallSite, top: &Path) -> Vec<OptionalSet> {
    extras::in_pyproject(&pyproject(site.installed_for, top))
}

fn pyproject(tree: &dyn Tree, top: &Path) -> Value {
    toml_in(tree, &path_in(top, PYTHON.manifest()))
}

fn toml_in(tree: &dyn Tree, path: &str) -> Value {
    pip::parse_toml(&tree.text(path).unwrap_or_default())
}

/// A lockfile, which is JSON for Pipenv and TOML for the others.
fn document(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| pip::parse_toml(text))
}

/// The packages in a lockfile of uv, Poetry, PDM or Pipenv.
fn locked_names(lock: &Value) -> BTreeSet<String> {
    let packages = lock["package"].as_array().into_iter().flatten();
    let mut names: BTreeSet<_> = packages
        .filter_map(|it| it["name"].as_str())
        .map(normalized)
        .collect();
    for table in ["default", "develop"] {
        names.extend(
            extras::requirements_in(&lock[table])
                .iter()
                .map(|it| normalized(it)),
        );
    }
    names
}
