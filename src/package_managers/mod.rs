//! What each package manager has: its manifests, lockfiles, commands, directories and URLs. No I/O.
//!
//! This file says what an entry means, and `table.rs` has the entries. `foreman init`, the install
//! before `verify` (the user's test command), the allowed hosts of a restricted network and the
//! host action's sandbox all ask here, and each makes its own decision from the answer. The host
//! action is the GitHub Action that runs on the runner itself, and not in a container.

mod listing;
mod table;
mod version;

use std::path::Path;

pub use self::table::{
    CONSTRAINTS_FILE, ECOSYSTEMS, NATIVE_LIBRARIES, NATIVE_PYTHON_BACKENDS, NODE, NODE_SCRIPTS,
    PATCH_DIRS, PROJECT_VENV, PYTHON, RUBY, RUST, USUAL_REQUIREMENTS_FILES,
};
pub use self::{
    listing::{ListedPackages, Listing, ListingReader},
    version::VersionRank,
};

/// The variables in which the launchers of Java's build tools take options for Java. Unlike
/// `JAVA_TOOL_OPTIONS`, they reach no test, and Java prints no line about them.
pub const JAVA_OPTIONS_VARIABLES: [&str; 5] = [
    "MAVEN_OPTS",
    "GRADLE_OPTS",
    "SBT_OPTS",
    "ANT_OPTS",
    "LEIN_JVM_OPTS",
];

/// The package managers that read the same manifests, such as npm, pnpm, Yarn and Bun.
#[derive(Debug)]
pub struct Ecosystem {
    /// What `foreman init` calls a project of this kind. No two ecosystems share a name.
    pub name: &'static str,
    /// The files in which a person declares dependencies. The first is the main one.
    pub manifests: &'static [DependencyFile],
    /// How its manifests that have no fixed name list packages, such as pip's requirements files.
    pub other_listing: Listing,
    /// Where the packages are installed, beside the main manifest.
    pub packages_dir: Option<PackagesDir>,
    /// The commands that build a package's own source, where they are the same for every project.
    pub own_builds: &'static [OwnBuild],
    /// The command that installs a manifest's dependencies if no lockfile names another. `None` if
    /// each build fetches what it needs, and for Python, whose `pip` command has to be worked out.
    pub plain_install: Option<&'static str>,
    /// How to find the registry that is used if no file names one.
    pub registry_query: Option<RegistryQuery>,
    /// If a project has the files of several of these, the earlier one is usually taken.
    pub managers: &'static [PackageManager],
}

/// One package manager, or a build tool that acts as one.
#[derive(Debug)]
pub struct PackageManager {
    /// The name of its executable.
    pub program: &'static str,
    pub lockfiles: &'static [DependencyFile],
    /// The command that installs exactly what its lockfile says, before `verify` runs.
    pub install: Option<&'static str>,
    /// Its command for a project in which git tracks no lockfile, if not the ecosystem's.
    pub install_unlocked: Option<&'static str>,
    /// An option without which `install` refuses some lockfiles that were made with it.
    pub lenient_option: Option<LenientOption>,
    /// The files, from the manifest's directory, which show that it is the one in use.
    pub traces: &'static [&'static str],
    /// Takes the place of `install` in some projects.
    pub install_variant: Option<InstallVariant>,
    /// The variables that make its install stay inside the project, and do nothing else.
    pub install_variables: &'static [Variable],
    /// The variables that send its global installs to the private prefix, a directory that stands
    /// in for the user's while a check runs. In a value, `$prefix` is that directory, and `$kept`
    /// is one that lasts from check to check.
    pub prefix_variables: &'static [Variable],
    /// Does the same where what the user has installed must be kept in sight.
    pub prefix_script: Option<PrefixScript>,
    /// The virtual environment that it always installs into, beside its lockfile.
    pub environment: Option<&'static str>,
    /// The arguments that make it print a virtual environment that it keeps outside the project.
    pub print_environment: Option<&'static [&'static str]>,
    /// Whether it is used to start other tools, as in `uv run mypy` or `cargo clippy`.
    pub runs_tools: bool,
    pub build_dir: Option<BuildDir>,
    /// Its configuration files, each by the end of its path, in a project or in a home directory.
    pub configuration: &'static [DependencyFile],
    /// The variables that name a further configuration file.
    pub configuration_variables: &'static [&'static str],
    /// The variables that name a proxy to this manager, and to no HTTP library that a test may use.
    pub proxy_variables: &'static [&'static str],
    /// What `foreman init` proposes for a project that uses it.
    pub in_ci: InCi,
    pub on_the_host: HostFootprint,
}

/// A manifest, a lockfile or a configuration file.
#[derive(Debug)]
pub struct DependencyFile {
    pub name: &'static str,
    pub format: DependencyFormat,
    pub urls: UrlPlaces,
    pub listing: Listing,
}

impl DependencyFile {
    /// The same file, which lists packages and their versions in this way.
    const fn with(self, listing: Listing) -> Self {
        Self { listing, ..self }
    }
}

/// Which part of a file declares dependencies. A change to another part needs no install.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DependencyFormat {
    /// Every line that is neither blank nor a `#` comment.
    Lines,
    /// The values at these JSON pointers (RFC 6901).
    Json(&'static [&'static str]),
    /// The values at these JSON pointers, in a TOML document.
    Toml(&'static [&'static str]),
    /// Whatever looks like a Python requirement with a version, such as `attrs>=23`.
    VersionedRequirements,
    /// The `[[packages]]` of Python's standard lockfile (PEP 751).
    Pylock,
}

/// Where a file has the URLs that packages are downloaded from.
///
/// Many lockfiles also link to sponsors and home pages, whose hosts no install needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UrlPlaces {
    Nowhere,
    /// Every URL outside a comment.
    Everywhere,
    /// The value that follows any of these words.
    After(&'static [&'static str]),
    /// In a JSON document, one URL for each package.
    InJsonPackages {
        /// The JSON pointers to the arrays of packages.
        lists: &'static [&'static str],
        /// JSON pointers into a package. The first that has a value counts.
        first_of: &'static [&'static str],
    },
}

/// The directory that an ecosystem's packages are installed into.
#[derive(Clone, Copy, Debug)]
pub struct PackagesDir {
    pub name: &'static str,
    /// Whether some projects keep their own files under this name. If not, Foreman leaves the
    /// directory's untracked files out of an agent's changes, whatever `.gitignore` says.
    pub is_ambiguous: bool,
}

/// The directory that a build tool writes to.
#[derive(Clone, Copy, Debug)]
pub struct BuildDir {
    pub name: &'static str,
    /// The name means this directory only beside one of these files.
    pub beside: &'static [&'static str],
    /// Whether the tool notices every change to the source, so that an old build misleads no test.
    pub stays_current: bool,
}

/// A command that makes ignored files from a package's own source, and fetches nothing.
#[derive(Clone, Copy, Debug)]
pub struct OwnBuild {
    /// It applies to a package that has this file, from the directory of its manifest.
    pub if_file: &'static str,
    pub command: &'static str,
    /// Whether every install runs it. If not, it is only a convention.
    pub is_part_of_install: bool,
    /// The extensions of the files that a conventional command makes. There are none if its output
    /// is outside the project. It then runs only for a package with no other above it.
    pub outputs: &'static [&'static str],
}

/// What an install of Node's packages runs in the project's own packages.
#[derive(Debug)]
pub struct NodeScripts {
    /// The scripts that run once the dependencies are there, in their order.
    pub of_an_install: &'static [&'static str],
    /// A command with any of these words makes nothing from the project's source.
    pub builds_nothing: &'static [&'static str],
    pub implied: &'static [ImpliedScript],
}

/// A command that an install runs in a Node package although none of its scripts says so.
#[derive(Debug)]
pub struct ImpliedScript {
    /// The package has one of these files.
    pub if_any_of: &'static [&'static str],
    pub if_dependency: Option<&'static str>,
    /// A script of one of these names takes its place.
    pub unless_scripts: &'static [&'static str],
    pub command: &'static str,
}

/// A shell script that prints the URLs of an ecosystem's default registry.
#[derive(Clone, Copy, Debug)]
pub struct RegistryQuery {
    /// The script is run only for a project that has a file of one of these names.
    pub if_any_of: &'static [&'static str],
    pub script: &'static str,
}

/// The install command for projects that have a certain file beside their lockfile.
#[derive(Clone, Copy, Debug)]
pub struct InstallVariant {
    pub if_file: &'static str,
    pub install: &'static str,
}

/// A script for `sh -e` that fills `$prefix`, and prints a line `NAME=VALUE` for each variable to
/// set. `$verify` is the user's check command.
#[derive(Clone, Copy, Debug)]
pub struct PrefixScript {
    /// The program that it starts, if any. That takes time, so it runs only where it is of use.
    pub asks: Option<&'static str>,
    pub script: &'static str,
}

/// An option that a project's CI must pass if its lockfile does not install without it.
#[derive(Clone, Copy, Debug)]
pub struct LenientOption {
    pub option: &'static str,
    /// Fails if the install would, and needs neither the network nor the packages.
    pub dry_run: &'static str,
}

/// An environment variable with its value.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub name: &'static str,
    pub value: &'static str,
}

/// The *recipe* by which a workflow installs and tests a project with one package manager.
#[derive(Debug)]
pub enum InCi {
    /// `foreman init` has no recipe that is this manager's own.
    NoRecipe,
    Commands(CiCommands),
    Python(PythonCommands),
}

/// A recipe that is the same for every project.
#[derive(Debug)]
pub struct CiCommands {
    /// The file that shows that a project uses this manager. `None` means any of its lockfiles.
    pub if_file: Option<&'static str>,
    /// The lines that install the tool and the dependencies in the GitHub Action's container.
    pub setup: &'static [&'static str],
    /// Replaces `setup` in the host action, where the runner has the toolchain already.
    pub setup_on_the_host: Option<&'static [&'static str]>,
    /// Replaces `setup` if `package.json` pins the tool's version in `packageManager`.
    pub setup_if_pinned: Option<&'static [&'static str]>,
    pub test: &'static str,
    /// Whether the tool needs UDP on loopback, which the container's restricted network lacks.
    pub needs_udp: bool,
}

/// The parts of a recipe for a Python project that has this manager's lockfile.
#[derive(Debug)]
pub struct PythonCommands {
    /// Installs the manager itself.
    pub install_tool: &'static str,
    /// Installs the locked dependencies.
    pub sync: &'static str,
    /// Whether `sync` has to be told the tests' extra and group, with `--extra` and `--group`.
    pub takes_extra_and_group: bool,
    /// The text that the lockfile has if it includes pytest.
    pub locked_pytest: &'static str,
    /// Installs pytest, and changes none of the project's files.
    pub add_pytest: &'static str,
    /// Runs the command that follows it in the project's environment.
    pub run: &'static str,
}

/// What the host action lets the worker (the coding agent) see of a package manager that the
/// workflow job has set up.
///
/// This is an allow-list, so it must name no place that is there to hold credentials.
#[derive(Debug)]
pub struct HostFootprint {
    /// How the names of its variables begin, in upper case.
    pub variable_prefixes: &'static [&'static str],
    /// The variables that name a directory that it writes to.
    pub cache_variables: &'static [&'static str],
    /// Where it keeps its caches and versions, under the runner's home.
    pub home_dirs: &'static [&'static str],
    /// Its configuration under the runner's home. The worker gets a copy without credentials.
    pub home_files: &'static [&'static str],
}

impl Ecosystem {
    /// The name of the main manifest, such as `package.json`.
    pub fn manifest(&self) -> &'static str {
        self.manifests[0].name
    }

    /// Its manifests, and the lockfiles of all its managers.
    pub fn files(&self) -> impl Iterator<Item = &'static DependencyFile> + use<> {
        let lockfiles = self.managers.iter().flat_map(|it| it.lockfiles);
        self.manifests.iter().chain(lockfiles)
    }

    /// Whether the file at `path` is the lockfile of one of its managers.
    pub fn is_lockfile(&self, path: &str) -> bool {
        let mut lockfiles = self.managers.iter().flat_map(|it| it.lockfiles);
        lockfiles.any(|file| Path::new(path).ends_with(file.name))
    }

    /// How the file at `path`, which is one of this ecosystem's, lists packages.
    pub fn listing_of(&self, path: &str) -> Listing {
        let known = self.files().find(|it| Path::new(path).ends_with(it.name));
        known.map_or(self.other_listing, |file| file.listing)
    }
}

impl PartialEq for Ecosystem {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// The package managers of all ecosystems.
pub fn all() -> impl Iterator<Item = &'static PackageManager> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.managers)
}

/// The directories that packages are installed into, such as `node_modules`.
pub fn packages_dirs() -> impl Iterator<Item = PackagesDir> {
    ECOSYSTEMS.iter().filter_map(|it| it.packages_dir)
}

/// Whether the file at `path` is a manifest, a lockfile or one of pip's lists of requirements.
pub fn declares_dependencies(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut files = ECOSYSTEMS.iter().flat_map(|it| it.files());
    files.any(|file| file.name == name) || is_requirements_file(path)
}

/// Whether `path` is one of pip's requirements files, which have no fixed name.
pub fn is_requirements_file(path: &str) -> bool {
    let mut parts = path.rsplit('/');
    let name = parts.next().unwrap_or_default();
    name.ends_with(".txt")
        && (name.contains("requirements") || parts.next() == Some("requirements"))
}

/// As [`is_requirements_file`], and also true in a directory such as `test-requirements/`, which
/// may as well hold prose, and for a file of constraints.
pub fn may_be_requirements_file(path: &str) -> bool {
    let dir = path.rsplit('/').nth(1).unwrap_or_default();
    is_requirements_file(path)
        || path.ends_with(CONSTRAINTS_FILE)
        || (path.ends_with(".txt") && dir.ends_with("requirements"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_ecosystem_has_a_manifest_and_no_name_means_two_things() {
        let mut names = BTreeSet::new();
        for ecosystem in ECOSYSTEMS {
            assert!(!ecosystem.manifests.is_empty(), "{}", ecosystem.name);
            let files = ecosystem.files().map(|file| file.name);
            for name in files.chain([ecosystem.name]) {
                assert!(names.insert(name), "{name}");
            }
        }
    }

    #[test]
    fn a_requirements_file_is_known_by_its_name_or_its_directory() {
        for path in [
            "requirements.txt",
            "a/dev-requirements.txt",
            "requirements/a.txt",
        ] {
            assert!(is_requirements_file(path), "{path}");
        }
        assert!(!is_requirements_file("test-requirements/a.txt"));
        assert!(may_be_requirements_file("test-requirements/a.txt"));
        assert!(!may_be_requirements_file("requirements/a/b.txt"));
    }
}
