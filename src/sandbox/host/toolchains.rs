//! Tells which of a workflow job's variables and directories belong to its toolchains.
//!
//! The host action, which runs on the GitHub runner itself, lets the worker (the agent that does
//! the job) use what earlier steps have set up, such as Node or Rust with their caches. These are
//! lists of what is allowed, since a runner's home and variables hold credentials in more places
//! than anyone could list. Each package manager's share of them is in `package_managers`.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use super::credentials;
use crate::{
    package_managers,
    secrets::{self, VariableSource},
};

/// How the names of toolchains' variables begin, in upper case.
#[rustfmt::skip]
const PREFIXES: [&str; 28] = [
    "ANDROID_", "ASDF_", "CCACHE_", "CGO_", "CMAKE_", "CONDA", "COREPACK_", "CYPRESS_CACHE",
    "DENO_", "DOTNET_", "FLUTTER_", "GHCUP_", "JAVA_", "LEIN_", "MAMBA_", "MISE_", "NODE_",
    "NUGET_PACKAGES", "NVM_", "PIPX_", "PKG_CONFIG_", "PLAYWRIGHT_", "PUB_CACHE", "PYENV_",
    "PYTHON", "RUBY", "RUST", "VOLTA_",
];
/// The toolchains' variables that have no such prefix.
#[rustfmt::skip]
const NAMES: [&str; 27] = [
    "CC", "CFLAGS", "CHROME_BIN", "CPATH", "CPPFLAGS", "CXX", "CXXFLAGS", "GOBIN", "GOCACHE", "GOFLAGS",
    "GOMODCACHE", "GONOSUMDB", "GOPATH", "GOPRIVATE", "GOPROXY", "GOROOT", "GOSUMDB", "GOTOOLCHAIN",
    "LD_LIBRARY_PATH", "LDFLAGS", "LIBRARY_PATH", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR", "SSL_CERT_FILE", "SWIFT_PATH", "VIRTUAL_ENV",
];
/// The variables that name a directory that its tool writes to, wherever it is.
#[rustfmt::skip]
const CACHE_VARIABLES: [&str; 4] = [
    "CCACHE_DIR", "COREPACK_HOME", "NUGET_PACKAGES", "RUSTUP_HOME",
];
/// Where tools keep their caches and versions, under the runner's home.
#[rustfmt::skip]
const HOME_DIRS: [&str; 18] = [
    ".cache/ccache", ".cache/coursier", ".cache/Cypress", ".cache/deno", ".cache/ms-playwright",
    ".cache/node", ".cache/pre-commit", ".cache/puppeteer", ".ivy2/cache", ".local/lib",
    ".local/pipx", ".local/share/mise", ".local/share/pipx", ".nuget/packages", ".pub-cache/hosted",
    ".rustup", ".local/share/hatch/env", ".virtualenvs",
];

/// [`PREFIXES`], and those of the package managers.
fn prefixes() -> impl Iterator<Item = &'static &'static str> {
    let of_managers = package_managers::all().flat_map(|it| it.on_the_host.variable_prefixes);
    of_managers.chain(&PREFIXES)
}

/// Whether the variable with this upper-case name is a directory that its tool writes to.
pub(super) fn is_a_cache_variable(name: &str) -> bool {
    CACHE_VARIABLES.contains(&name)
        || package_managers::all().any(|it| it.on_the_host.cache_variables.contains(&name))
}

/// Where toolchains and package managers keep their caches and versions, under the runner's home.
pub(super) fn home_dirs() -> impl Iterator<Item = &'static str> {
    let of_managers = package_managers::all().flat_map(|it| it.on_the_host.home_dirs);
    of_managers.copied().chain(HOME_DIRS)
}

/// The package managers' configuration, under the runner's home.
pub(super) fn home_files() -> impl Iterator<Item = &'static str> {
    package_managers::all()
        .flat_map(|it| it.on_the_host.home_files)
        .copied()
}

/// The value that the worker gets for one of the job's variables, which is without any URL's login.
///
/// Returns `None` if the variable is no toolchain's, or holds some other secret.
pub fn value_for_the_worker(name: &str, value: &str) -> Option<String> {
    let (upper, value) = (name.to_uppercase(), credentials::without_logins(value));
    let is_of_a_toolchain = NAMES.contains(&name) || prefixes().any(|it| upper.starts_with(it));
    // Bundler has a variable for each host's password, such as `BUNDLE_GEMS__EXAMPLE__COM`.
    let is_a_secret = (upper.starts_with("BUNDLE_") && upper.contains("__"))
        || credentials::is_in_variable(name, &value)
        || !secrets::in_variable(name, &value, VariableSource::Environment).is_empty();
    (is_of_a_toolchain && !is_a_secret).then_some(value)
}

/// The directories that the programs on a `PATH` need: its own, those that its links lead to, and
/// those of the interpreters of its scripts in `home`, the runner's home.
pub(super) fn program_dirs(path_variable: &OsStr, home: Option<&Path>) -> BTreeSet<PathBuf> {
    let mut dirs = BTreeSet::new();
    for dir in std::env::split_paths(path_variable).filter(|dir| dir.is_absolute()) {
        let is_in_home = home.is_some_and(|home| dir.starts_with(home));
        // `PATH` often names directories that do not exist, and links that lead nowhere. What
        // cannot be read here is only left hidden from the worker.
        for program in dir.read_dir().into_iter().flatten().flatten() {
            let mut needed = Vec::new();
            if is_in_home {
                needed.extend(interpreter(&program.path()));
            }
            // A virtual environment's `python` is itself a link, so both ends count.
            if let Ok(target) = program.path().read_link() {
                needed.push(target);
                needed.extend(program.path().canonicalize());
            }
            let needed = needed.iter().filter(|path| path.is_absolute());
            dirs.extend(needed.filter_map(|path| path.parent().map(Path::to_owned)));
        }
        dirs.insert(dir);
    }
    dirs
}

/// The program that the `#!` line of `script` names. `None` for a binary, or anything else without
/// one.
fn interpreter(script: &Path) -> Option<PathBuf> {
    // Opening a named pipe would block.
    if !script.is_file() {
        return None;
    }
    let file = File::open(script).ok()?;
    // The limit in bytes keeps a binary with no line end from being read whole.
    let line = BufReader::new(file.take(256)).lines().next()?.ok()?;
    Some(line.strip_prefix("#!")?.split_whitespace().next()?.into())
}

/// The installation that a directory of programs belongs to, such as `~/.cargo` for `~/.cargo/bin`.
pub(super) fn installation_of(dir: &Path) -> Option<&Path> {
    let is_inner = ["bin", ".bin", "sbin", "shims"]
        .iter()
        .any(|it| dir.ends_with(it));
    if is_inner { dir.parent() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolchains_variable_passes_unless_it_holds_a_secret() {
        for (name, value, expected) in [
            (
                "pythonLocation",
                "/opt/hostedtoolcache/Python/3.13.1/x64",
                true,
            ),
            ("JAVA_HOME_21_X64", "/usr/lib/jvm/temurin-21", true),
            ("RUSTFLAGS", "-D warnings", true),
            ("NODE_AUTH_TOKEN", "k3J9x0Qm7Zp2Lw8Vt5Rb", false),
            ("CARGO_REGISTRY_TOKEN", "word", false),
            ("GRADLE_OPTS", "-Dproject.token=word", false),
            ("BUNDLE_GEMS__EXAMPLE__COM", "me:word", false),
            ("DOCKER_CONFIG", "/home/runner/.docker", false),
            (
                "GOOGLE_APPLICATION_CREDENTIALS",
                "/home/runner/key.json",
                false,
            ),
        ] {
            let passed = value_for_the_worker(name, value);
            assert_eq!(passed.as_deref(), expected.then_some(value), "{name}");
        }
    }
}
