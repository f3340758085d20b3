//! Which variables and directories of a job belong to its toolchains.
//!
//! These are lists of what is allowed, since a runner's home and variables hold credentials in more
//! places than anyone could list.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::secrets::{self, Source};

/// How the names begin, in upper case.
#[rustfmt::skip]
const PREFIXES: [&str; 42] = [
    "ANDROID_", "ASDF_", "BUN_", "BUNDLE_", "CARGO_", "CCACHE_", "CGO_", "CMAKE_", "COMPOSER_HOME",
    "CONDA", "COREPACK_", "CYPRESS_CACHE", "DENO_", "DOTNET_", "FLUTTER_", "GEM_", "GHCUP_", "GRADLE_",
    "JAVA_", "LEIN_", "MAMBA_", "MAVEN_", "MISE_", "MIX_", "NODE_", "NPM_CONFIG_", "NUGET_PACKAGES",
    "NVM_", "PIP_", "PIPX_", "PKG_CONFIG_", "PLAYWRIGHT_", "PNPM_", "POETRY_", "PUB_CACHE", "PYENV_",
    "PYTHON", "RUBY", "RUST", "UV_", "VOLTA_", "YARN_",
];
#[rustfmt::skip]
const NAMES: [&str; 27] = [
    "CC", "CFLAGS", "CHROME_BIN", "CPATH", "CPPFLAGS", "CXX", "CXXFLAGS", "GOBIN", "GOCACHE", "GOFLAGS",
    "GOMODCACHE", "GONOSUMDB", "GOPATH", "GOPRIVATE", "GOPROXY", "GOROOT", "GOSUMDB", "GOTOOLCHAIN",
    "LD_LIBRARY_PATH", "LDFLAGS", "LIBRARY_PATH", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR", "SSL_CERT_FILE", "SWIFT_PATH", "VIRTUAL_ENV",
];
/// The variables that name a directory that its tool writes to, wherever it is.
#[rustfmt::skip]
pub(super) const CACHE_VARIABLES: [&str; 16] = [
    "CARGO_HOME", "CARGO_TARGET_DIR", "CCACHE_DIR", "COREPACK_HOME", "GOCACHE", "GOMODCACHE", "GOPATH",
    "GRADLE_USER_HOME", "NPM_CONFIG_CACHE", "NUGET_PACKAGES", "PIP_CACHE_DIR", "PNPM_HOME",
    "POETRY_CACHE_DIR", "RUSTUP_HOME", "UV_CACHE_DIR", "YARN_CACHE_FOLDER",
];
/// Where tools keep their caches and versions, under the runner's home.
#[rustfmt::skip]
pub(super) const HOME_DIRS: [&str; 36] = [
    ".bun", ".cache/ccache", ".cache/composer", ".cache/coursier", ".cache/Cypress", ".cache/deno",
    ".cache/go-build", ".cache/ms-playwright", ".cache/node", ".cache/pip", ".cache/pnpm",
    ".cache/pre-commit", ".cache/puppeteer", ".cache/pypoetry", ".cache/uv", ".cache/yarn", ".cargo",
    ".gradle", ".hex", ".ivy2/cache", ".local/lib", ".local/pipx", ".local/share/gem", ".local/share/mise",
    ".local/share/pipx", ".local/share/pnpm", ".local/share/uv/python", ".local/share/uv/tools",
    ".local/share/virtualenvs", ".m2", ".npm", ".nuget/packages", ".pub-cache/hosted", ".rustup",
    ".yarn/berry", "go",
];
/// The package managers' configuration, under the runner's home.
pub(super) const HOME_FILES: [&str; 8] = [
    ".config/go/env",
    ".config/pip/pip.conf",
    ".config/uv/uv.toml",
    ".gemrc",
    ".npmrc",
    ".pip/pip.conf",
    ".yarnrc",
    ".yarnrc.yml",
];

/// Whether a variable of the job is a toolchain's, and holds no secret.
pub fn is_for_the_worker(name: &str, value: &str) -> bool {
    let upper = name.to_uppercase();
    (NAMES.contains(&name) || PREFIXES.iter().any(|prefix| upper.starts_with(prefix)))
        && secrets::in_variable(name, value, Source::Environment).is_empty()
        // Bundler has a variable for each host's password.
        && !(upper.starts_with("BUNDLE_") && upper.contains("__"))
}

/// The directories of `path_variable`, and those that the links in them lead to.
pub(super) fn program_dirs(path_variable: &std::ffi::OsStr) -> BTreeSet<PathBuf> {
    let mut dirs = BTreeSet::new();
    for dir in std::env::split_paths(path_variable).filter(|dir| dir.is_absolute()) {
        let entries = dir.read_dir().into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink()));
        for link in links {
            // A virtual environment's `python` is itself a link, so both ends count.
            let first = link.path().read_link().ok().filter(|it| it.is_absolute());
            let targets = first.into_iter().chain(link.path().canonicalize());
            dirs.extend(targets.filter_map(|target| Some(target.parent()?.to_owned())));
        }
        dirs.insert(dir);
    }
    dirs
}

/// The installation that a directory of programs belongs to, such as `~/.cargo` for `~/.cargo/bin`.
pub(super) fn installation_of(dir: &Path) -> Option<&Path> {
    let is_inner = ["bin", ".bin", "sbin", "shims"]
        .iter()
        .any(|it| dir.ends_with(it));
    dir.parent().filter(|_| is_inner)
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
            (
                "PIP_INDEX_URL",
                "https://me:k3J9x0Qm7Zp2@r.test/simple",
                false,
            ),
            ("BUNDLE_GEMS__EXAMPLE__COM", "me:word", false),
            ("DOCKER_CONFIG", "/home/runner/.docker", false),
            (
                "GOOGLE_APPLICATION_CREDENTIALS",
                "/home/runner/key.json",
                false,
            ),
        ] {
            assert_eq!(is_for_the_worker(name, value), expected, "{name}");
        }
    }
}
