//! Picks the commands that bring the installed dependencies up to date with changed manifests.
//!
//! The commands run in the room, the copy of the project in which `verify`, the user's check
//! command, runs. The setting `install`, the user's own install command, has the last word.
//! Otherwise the lockfile names the package manager. The *top* of a package is the directory in
//! which its install runs.

use std::{
    cell::OnceCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use super::{
    manifest::{self, ManifestChange, ManifestKind},
    python_install::PythonInstall,
    site::{self, InstallSite, path_in},
    workspace,
};
use crate::{
    evidence::{git_tree::GitTree, project::Project},
    model::TreeId,
    package_managers::{ECOSYSTEMS, Ecosystem, LenientOption, PYTHON, PackageManager},
    process::{ExecEnv, reaper},
};

/// How to bring the room's dependencies up to date.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Install {
    /// A shell script, which starts at the room's root.
    pub script: String,
    /// The Python environment that the script fills.
    pub virtual_env: Option<PathBuf>,
}

/// Where an install is to run.
pub struct InstallPlace<'a> {
    /// The room or the checkout. It holds `wanted`, and the dependencies of `installed_for`.
    pub root: &'a Path,
    /// The environment of the programs that run there.
    pub exec: &'a ExecEnv,
    pub installed_for: &'a TreeId,
    pub wanted: &'a TreeId,
}

impl Install {
    /// The install for `changes`, or `None` if there is nothing to do.
    pub fn for_changes(
        project: &Project,
        place: &InstallPlace,
        changes: &[ManifestChange],
    ) -> Result<Option<Self>> {
        Self::plan_in(project, place, |_| changes.to_vec())
    }

    /// The install of what plainly was never installed where the user's commands start.
    pub fn of_what_is_missing(project: &Project, place: &InstallPlace) -> Result<Option<Self>> {
        Self::plan_in(project, place, uninstalled_manifests)
    }

    fn plan_in(
        project: &Project,
        place: &InstallPlace,
        find_changes: impl FnOnce(&InstallSite) -> Vec<ManifestChange>,
    ) -> Result<Option<Self>> {
        let objects = project.repo.objects()?;
        let old = GitTree::new(&objects, place.installed_for);
        let new = GitTree::new(&objects, place.wanted);
        let site = InstallSite {
            root: place.root,
            exec: place.exec,
            working_dir: &project.settings.working_dir(Path::new("")),
            installed_for: &old,
            wanted: &new,
            links: OnceCell::new(),
        };
        let is_the_room = place.root != project.repo.checkout.root;
        let install = Self::plan(
            &site,
            &find_changes(&site),
            project.install_command(),
            is_the_room,
        )?;
        old.finish()?;
        new.finish()?;
        Ok(install)
    }

    /// `own` is the setting `install`. With `removes`, Python packages that are no longer declared
    /// are uninstalled.
    fn plan(
        site: &InstallSite,
        changes: &[ManifestChange],
        own: Option<String>,
        removes: bool,
    ) -> Result<Option<Self>> {
        let mut install = Self::default();
        let (mut commands, mut removals) = (Vec::new(), Vec::new());
        let mut is_needed = false;
        for &ecosystem in ECOSYSTEMS {
            for (top, changes) in by_top(site, ecosystem, changes) {
                if *ecosystem == PYTHON {
                    if let Some(python) = PythonInstall::new(site, &top, &changes, own.is_some()) {
                        is_needed = true;
                        commands.extend(python.commands());
                        removals.extend(python.removal());
                        install.virtual_env = install.virtual_env.or_else(|| python.virtual_env());
                    }
                } else if is_in_use(site, ecosystem, &top, own.is_some()) {
                    is_needed = true;
                    if own.is_none() {
                        commands.extend(usual_command(site, ecosystem, &top)?);
                    }
                }
            }
        }
        if let Some(own) = own {
            // The user's command says where the packages go.
            install.virtual_env = None;
            commands = if is_needed { vec![own] } else { Vec::new() };
        }
        if removes {
            commands.extend(removals);
        }
        install.script = commands.join("\n");
        Ok((!commands.is_empty()).then_some(install))
    }
}

/// The changes of `ecosystem`, under each top whose install they bear on.
fn by_top<'a>(
    site: &InstallSite,
    ecosystem: &Ecosystem,
    changes: &'a [ManifestChange],
) -> BTreeMap<PathBuf, Vec<&'a ManifestChange>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for change in changes.iter().filter(|it| it.kind.ecosystem == ecosystem) {
        for top in site.tops_of(ecosystem, change.dir()) {
            grouped.entry(top).or_default().push(change);
        }
    }
    grouped
}

/// Whether the project's CI installs the package in `top`, as far as can be told.
///
/// `has_own_command` says that the user's own command installs, to wherever it likes.
fn is_in_use(site: &InstallSite, ecosystem: &Ecosystem, top: &Path, has_own_command: bool) -> bool {
    // The change may be that the whole package is gone, or a patch that belongs to none.
    let dir = site.root.join(top);
    if !ecosystem
        .manifests
        .iter()
        .any(|it| dir.join(it.name).exists())
    {
        return false;
    }
    let would_leave_a_trace = ecosystem.packages_dir.is_some()
        && site.had_dependencies(ecosystem, top)
        && !has_own_command;
    site.is_main(top)
        || site::is_installed(ecosystem, &dir)
        || !(would_leave_a_trace || site.is_an_aside(top))
}

/// The manifests, in and above the working directory, whose install would have left a directory.
fn uninstalled_manifests(site: &InstallSite) -> Vec<ManifestChange> {
    let mut uninstalled = Vec::new();
    for dir in site.working_dir.ancestors() {
        for &ecosystem in ECOSYSTEMS {
            let top = workspace::top_of(ecosystem, site.root, dir);
            let environment = site
                .locking_manager(ecosystem, &top)
                .and_then(|it| it.environment);
            let top = site.root.join(top);
            let is_missing = match environment {
                Some(name) => !top.join(name).exists(),
                None => ecosystem.packages_dir.is_some() && !site::is_installed(ecosystem, &top),
            };
            let (name, format) = (ecosystem.manifest(), ecosystem.manifests[0].format);
            let path = path_in(dir, name);
            let text = site.wanted.text(&path).unwrap_or_default();
            if is_missing && (environment.is_some() || manifest::declares_any(format, &text)) {
                uninstalled.push(ManifestChange {
                    path,
                    kind: ManifestKind { ecosystem, format },
                    old: String::new(),
                    new: text,
                });
            }
        }
    }
    uninstalled
}

/// The command for the package in `top`. `None` in an ecosystem whose builds fetch what they need.
fn usual_command(site: &InstallSite, ecosystem: &Ecosystem, top: &Path) -> Result<Option<String>> {
    let Some(plain) = ecosystem.plain_install else {
        return Ok(None);
    };
    let locking = site.locking_manager(ecosystem, top);
    let manager = locking.or_else(|| site::manager_seen_in(ecosystem, &site.root.join(top)));
    let mut command = match manager {
        Some(manager) => command_of(site, ecosystem, manager, top),
        None => plain.into(),
    };
    if let Some(lenient) = locking.and_then(|it| it.lenient_option)
        && was_installed_with(site, ecosystem, top, lenient)?
    {
        command = format!("{command} {}", lenient.option);
    }
    Ok(Some(in_dir(top, &command)))
}

/// The command by which `manager` installs the package in `top`, for a shell that is there.
pub(super) fn command_of(
    site: &InstallSite,
    ecosystem: &Ecosystem,
    manager: &PackageManager,
    top: &Path,
) -> String {
    let (dir, plain) = (
        site.root.join(top),
        ecosystem.plain_install.unwrap_or_default(),
    );
    if site.lockfile_of(manager, top).is_some() {
        return match manager.install_variant {
            Some(variant) if site::has_content(&dir.join(variant.if_file)) => {
                variant.install.into()
            }
            _ => manager.install.unwrap_or(plain).into(),
        };
    }
    let install = manager.install_unlocked.unwrap_or(plain);
    // A lockfile that git ignores is out of date, and a fresh clone has none.
    let is_ignored =
        |name: &&str| dir.join(name).exists() && !site.wanted.paths().contains(&path_in(top, name));
    match manager.lockfiles.iter().map(|it| it.name).find(is_ignored) {
        Some(name) => format!("rm {name} && {install}"),
        None => install.into(),
    }
}

/// Whether the lockfile that was installed in `top` installs only with the `lenient` option.
///
/// To try the option whenever an install fails would also pass a conflict that the work has made.
fn was_installed_with(
    site: &InstallSite,
    ecosystem: &Ecosystem,
    top: &Path,
    lenient: LenientOption,
) -> Result<bool> {
    // A sandbox may show the checks no other place.
    let copy = tempfile::tempdir_in(site.root)?;
    let settings = ecosystem.managers.iter().flat_map(|it| it.configuration);
    let names: Vec<_> = ecosystem
        .files()
        .chain(settings)
        .map(|it| it.name)
        .collect();
    for path in site.installed_for.paths() {
        if names.iter().any(|name| Path::new(path).ends_with(name)) {
            let file = copy.path().join(path);
            fs::create_dir_all(file.parent().unwrap_or(copy.path()))?;
            fs::write(file, site.installed_for.text(path).unwrap_or_default())?;
        }
    }
    site.exec.own(copy.path())?;
    let LenientOption { option, dry_run } = lenient;
    let script = in_dir(top, &format!("! {dry_run} && {dry_run} {option}"));
    let output = reaper::output(&mut site.exec.shell(&script, copy.path()), &[])?;
    Ok(output.status.success())
}

/// `command`, for a shell that is at the root and is to stay there.
///
/// It always gets a subshell if it is a list, since `bash -e` overlooks a failure before `&&`.
pub(super) fn in_dir(dir: &Path, command: &str) -> String {
    match dir.to_string_lossy().trim_end_matches('/') {
        "" if command.contains(" && ") => format!("( {command} )"),
        "" => command.into(),
        dir => format!("(cd ./{} && {{ {command}; }})", shell_words::quote(dir)),
    }
}

#[cfg(test)]
mod tests;
