//! How the room treats each file that git does not track.

use std::{ffi::OsStr, path::Path};

/// What tools remember about the source. A stale one could pass for the wrong source.
const CACHES: [&str; 7] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".eslintcache",
    ".nyc_output",
    ".gradle",
];
const PACKAGE_DIRS: [&str; 2] = ["node_modules", "site-packages"];

/// What becomes of an untracked file or directory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Treatment {
    /// It is put back as it was before every run.
    Restore,
    /// It never enters the room, and a run's own is deleted before the next.
    Drop,
    /// It stays as the last run left it, because its tool notices each change to the source.
    Keep,
}

/// For the file at `path` under `root`.
pub(super) fn treatment(root: &Path, path: &Path) -> Treatment {
    let Some(name) = path.file_name().and_then(OsStr::to_str) else {
        return Treatment::Restore;
    };
    let has_sibling = |sibling: &str| root.join(path).with_file_name(sibling).exists();
    match name {
        ".git" => Treatment::Drop,
        "__pycache__" if is_in_a_package_dir(path) => Treatment::Keep,
        _ if is_in_a_package_dir(path) => Treatment::Restore,
        _ if CACHES.contains(&name) => Treatment::Drop,
        ".tox" | ".nox" => Treatment::Keep,
        "target" if has_sibling("Cargo.toml") => Treatment::Keep,
        // Maven and Gradle leave the classes and reports of deleted sources there.
        "target" if has_sibling("pom.xml") => Treatment::Drop,
        "build" if has_sibling("build.gradle") || has_sibling("build.gradle.kts") => {
            Treatment::Drop
        }
        _ => Treatment::Restore,
    }
}

/// Whether a package manager fills this directory. Only a copy of it tests the room's source.
pub(super) fn holds_dependencies(dir: &Path) -> bool {
    dir.ends_with("node_modules")
        || dir.join("pyvenv.cfg").exists()
        || dir.join("conda-meta").exists()
}

pub(super) fn is_package_dir(name: &OsStr) -> bool {
    PACKAGE_DIRS.iter().any(|dir| name == *dir)
}

pub(super) fn is_in_a_package_dir(path: &Path) -> bool {
    path.parent()
        .is_some_and(|parent| parent.iter().any(is_package_dir))
}

/// Whether an installer put the file there. Test runners keep their caches beside the packages.
pub(super) fn is_installed(path: &Path) -> bool {
    let is_a_cache = |part: &OsStr| {
        let name = part.to_string_lossy();
        name.starts_with('.') && ["cache", "vite", "tmp"].iter().any(|it| name.contains(it))
    };
    is_in_a_package_dir(path) && !path.iter().any(is_a_cache)
}

/// Whether the file came with a package. A short path such as `/app` means something else there.
pub(super) fn is_a_packages_own_file(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().collect();
    let Some(index) = parts.iter().rposition(|part| is_package_dir(part)) else {
        return false;
    };
    let [package, _, ..] = parts[index + 1..] else {
        return false;
    };
    let package = package.to_string_lossy();
    !package.starts_with('.') && !package.ends_with(".dist-info")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_installer_wrote_is_not_a_packages_own() {
        for (path, expected) in [
            ("node_modules/next/router.js", true),
            ("node_modules/.pnpm/a@1/node_modules/a/index.js", true),
            ("node_modules/.pnpm/a@1/node_modules/.bin/a", false),
            ("node_modules/.modules.yaml", false),
            (".venv/lib/python3/site-packages/flask/app.py", true),
            (".venv/lib/python3/site-packages/calc.pth", false),
            (".venv/lib/site-packages/a.dist-info/direct_url.json", false),
            (".venv/bin/pytest", false),
        ] {
            assert_eq!(is_a_packages_own_file(path.as_ref()), expected, "{path}");
        }
    }
}
