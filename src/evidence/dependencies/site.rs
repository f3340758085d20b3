//! Decides which packages a changed manifest belongs to, and whether the project's CI installs them.
//!
//! Nothing says what CI installs, so Foreman goes by what the checkout had installed. The manifest
//! of an example or of the documentation then starts no install, and no installed package is left
//! at its old version. The *top* of a package is the directory in which its install runs: its own,
//! or that of the workspace which has it as a member.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::{manifest, workspace};
use crate::{
    detectors::Tree,
    package_managers::{Ecosystem, PackageManager},
    process::ExecEnv,
    util::resolved,
};

/// The words in a path that mark something which comes with a project, and is not tested with it.
const ASIDE_WORDS: &[&str] = &[
    "doc",
    "documentation",
    "example",
    "sample",
    "demo",
    "template",
    "starter",
    "skeleton",
    "scaffold",
    "boilerplate",
    "cookiecutter",
    "playground",
    "benchmark",
];

/// A dependency on a directory, such as `file:../lib` or `editable = "lib"`, with its path.
static LOCAL_DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    let keys = "file|link|portal|workspace|remote|editable|virtual|directory|path|url";
    Regex::new(&format!(
        r#"(?m)\b(?:{keys})"? ?[:=] ?["']?([\w./@-]+)(?:["')#,]|::|:?$)"#
    ))
    .expect("the pattern is valid")
});

/// A project in which an install is to run.
pub(super) struct InstallSite<'a> {
    /// The directory that holds `wanted`, and the dependencies of `installed_for`.
    pub root: &'a Path,
    /// The environment of the checks there.
    pub exec: &'a ExecEnv,
    /// Where the user's commands start, as a path from `root`.
    pub working_dir: &'a Path,
    pub installed_for: &'a dyn Tree,
    pub wanted: &'a dyn Tree,
    /// Every dependency on a directory in `wanted`, read when it is first asked for.
    pub links: OnceCell<Vec<PackageLink>>,
}

/// One package's dependency on another directory of the project.
pub(super) struct PackageLink {
    ecosystem: &'static Ecosystem,
    from: PathBuf,
    to: PathBuf,
}

impl InstallSite<'_> {
    /// The tops whose installs depend on the package in `dir`.
    pub fn tops_of(&self, ecosystem: &Ecosystem, dir: &Path) -> BTreeSet<PathBuf> {
        let links = self.links.get_or_init(|| self.read_links()).iter();
        let users = links.filter(|it| it.ecosystem == ecosystem && it.to == dir && it.from != dir);
        let top_of = |dir: &Path| workspace::top_of(ecosystem, self.root, dir);
        let mut tops: BTreeSet<_> = users.map(|it| top_of(&it.from)).collect();
        // A package that others install has an install of its own only if something shows that.
        if tops.is_empty() || self.is_main(dir) || self.locking_manager(ecosystem, dir).is_some() {
            tops.insert(top_of(dir));
        }
        tops
    }

    fn read_links(&self) -> Vec<PackageLink> {
        let mut links = Vec::new();
        for path in self.wanted.paths() {
            let Some(kind) = manifest::identify(path) else {
                continue;
            };
            let from = manifest::package_dir(path);
            let text = self.wanted.text(path).unwrap_or_default();
            for found in LOCAL_DEPENDENCY.captures_iter(&text) {
                links.extend(resolved(from, found[1].as_ref()).map(|to| PackageLink {
                    ecosystem: kind.ecosystem,
                    from: from.into(),
                    to,
                }));
            }
        }
        links
    }

    /// Whether the user's commands start in `dir`, or below it.
    pub fn is_main(&self, dir: &Path) -> bool {
        self.working_dir.starts_with(dir)
    }

    /// Whether `path` is named as an example, a template or documentation is.
    pub fn is_an_aside(&self, path: &Path) -> bool {
        let path = path.strip_prefix(self.working_dir).unwrap_or(path);
        let path = path.to_string_lossy().to_lowercase();
        let mut words = path.split(|c: char| !c.is_alphanumeric());
        words.any(|word| ASIDE_WORDS.contains(&word.trim_end_matches('s')))
    }

    /// The manager whose lockfile in `dir` is in use. One that git ignores is in no fresh clone.
    pub fn locking_manager(
        &self,
        ecosystem: &Ecosystem,
        dir: &Path,
    ) -> Option<&'static PackageManager> {
        let locks = |manager: &&PackageManager| self.lockfile_of(manager, dir).is_some();
        let candidates: Vec<_> = ecosystem.managers.iter().filter(locks).collect();
        // Of several, it is the one that made the last install, or else the one that the work keeps
        // up to date.
        let has_installed = |it: &&&PackageManager| has_traces(it, &self.root.join(dir));
        let is_kept_up = |it: &&&PackageManager| {
            let path = self.lockfile_of(it, dir).unwrap_or_default();
            self.installed_for.text(&path) != self.wanted.text(&path)
        };
        let chosen = candidates.iter().find(has_installed);
        let chosen = chosen.or_else(|| candidates.iter().find(is_kept_up));
        chosen.or(candidates.first()).copied()
    }

    /// The path of the lockfile that git tracks for `manager` in `dir`.
    pub fn lockfile_of(&self, manager: &PackageManager, dir: &Path) -> Option<String> {
        let mut paths = manager.lockfiles.iter().map(|it| path_in(dir, it.name));
        paths.find(|path| self.wanted.paths().contains(path) && has_content(&self.root.join(path)))
    }

    /// Whether the main manifest in `dir` declared any dependency when the last install ran.
    pub fn had_dependencies(&self, ecosystem: &Ecosystem, dir: &Path) -> bool {
        let file = &ecosystem.manifests[0];
        let text = self.installed_for.text(&path_in(dir, file.name));
        manifest::declares_any(file.format, &text.unwrap_or_default())
    }
}

/// The manager that the files in `dir` point to, whether or not git tracks them.
pub(super) fn manager_seen_in(
    ecosystem: &Ecosystem,
    dir: &Path,
) -> Option<&'static PackageManager> {
    let locks = |it: &&PackageManager| {
        it.lockfiles
            .iter()
            .any(|file| has_content(&dir.join(file.name)))
    };
    let traced = ecosystem.managers.iter().find(|it| has_traces(it, dir));
    traced.or_else(|| ecosystem.managers.iter().find(locks))
}

fn has_traces(manager: &PackageManager, dir: &Path) -> bool {
    manager.traces.iter().any(|name| dir.join(name).exists())
}

/// Whether the directory `dir` holds packages that were installed for its manifest.
pub(super) fn is_installed(ecosystem: &Ecosystem, dir: &Path) -> bool {
    ecosystem
        .packages_dir
        .is_some_and(|it| dir.join(it.name).exists())
        || ecosystem.managers.iter().any(|it| has_traces(it, dir))
}

pub(super) fn has_content(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.len() > 0)
}

/// The path from the project's root of the file `name` in `dir`.
pub(super) fn path_in(dir: &Path, name: &str) -> String {
    dir.join(name).to_string_lossy().into_owned()
}
