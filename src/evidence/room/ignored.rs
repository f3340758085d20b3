//! How the room treats each file that git does not track.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs, on one
//! version of the source after another. It needs the installed dependencies, but nothing that
//! remembers an earlier version.

use std::{ffi::OsStr, path::Path};

use crate::{
    package_managers,
    paths::{self, Certainty, PathKind},
};

/// What becomes of an untracked file or directory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum UntrackedTreatment {
    /// It is put back as it was before every run.
    Restore,
    /// It never enters the room, and a run's own is deleted before the next.
    Drop,
    /// It stays as the last run left it, because its tool notices each change to the source.
    Keep,
}

/// Decides about the untracked file or directory at `path` under `root`.
pub(super) fn treatment(root: &Path, path: &Path) -> UntrackedTreatment {
    let Some(name) = path.file_name().and_then(OsStr::to_str) else {
        return UntrackedTreatment::Restore;
    };
    if name == ".git" {
        return UntrackedTreatment::Drop;
    }
    let as_dir = paths::of_dir(name);
    let is_bytecode_dir = as_dir.is_some_and(|it| it.kind == PathKind::Bytecode);
    if is_in_a_package_dir(path) {
        // A package's source is the same in every run, so its bytecode never goes stale.
        return if is_bytecode_dir {
            UntrackedTreatment::Keep
        } else {
            UntrackedTreatment::Restore
        };
    }
    // Python 3.11 reuses the bytecode of a file that was rewritten at the same size in one second.
    if is_bytecode_dir {
        return UntrackedTreatment::Drop;
    }
    // The name is looked up both ways, which saves asking the file system what `path` is.
    for known in as_dir.into_iter().chain(paths::of_file(name)) {
        match known.kind {
            PathKind::Cache if known.certainty == Certainty::Always => {
                return UntrackedTreatment::Drop;
            }
            PathKind::ToolState => return UntrackedTreatment::Drop,
            PathKind::ToolEnvironments => return UntrackedTreatment::Keep,
            _ => {}
        }
    }
    of_a_build(&root.join(path)).unwrap_or(UntrackedTreatment::Restore)
}

/// The treatment of a build tool's directory, which is kept only if the tool notices every change
/// to the source (`stays_current`). `None` if no such tool's manifest is beside `dir`.
fn of_a_build(dir: &Path) -> Option<UntrackedTreatment> {
    let has_sibling = |name: &&str| dir.with_file_name(name).exists();
    let build = package_managers::all()
        .filter_map(|manager| manager.build_dir)
        .find(|build| dir.ends_with(build.name) && build.beside.iter().any(has_sibling))?;
    Some(if build.stays_current {
        UntrackedTreatment::Keep
    } else {
        UntrackedTreatment::Drop
    })
}

/// Whether a package manager fills this directory.
///
/// Such a directory may point back at the project, so only a copy of it tests the room's source.
pub(super) fn holds_dependencies(dir: &Path) -> bool {
    // A marker is a file that shows what its directory is, as `pyvenv.cfg` does.
    dir.file_name().is_some_and(is_package_dir)
        || paths::by_marker(|name| dir.join(name).exists()) == Some(PathKind::Environment)
}

/// Whether a directory of this name holds installed packages, as `node_modules` does.
pub(super) fn is_package_dir(name: &OsStr) -> bool {
    name.to_str().is_some_and(paths::is_package_dir)
}

/// Whether a directory of installed packages is anywhere above `path`.
pub(super) fn is_in_a_package_dir(path: &Path) -> bool {
    path.parent()
        .is_some_and(|parent| parent.iter().any(is_package_dir))
}

/// Whether an installer put the file there. Test runners keep their caches beside the packages.
pub(super) fn is_installed(path: &Path) -> bool {
    let is_a_cache = |part: &OsStr| paths::is_cache_among_packages(&part.to_string_lossy());
    is_in_a_package_dir(path) && !path.iter().any(is_a_cache)
}

/// Whether the file came with a package, and was not written by the installer.
///
/// Other files get the room's path in place of that of the user's checkout, but such a file is
/// copied as it is. If the checkout has a short path such as `/app`, the same text means something
/// else in a package.
pub(super) fn is_a_packages_own_file(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().collect();
    let Some(index) = parts.iter().rposition(|part| is_package_dir(part)) else {
        return false;
    };
    // A file directly among the packages, such as a `.pth` file, is the installer's.
    let [package, _, ..] = parts[index + 1..] else {
        return false;
    };
    let package = package.to_string_lossy();
    // Directories such as `.bin` and `NAME.dist-info` are the installer's too.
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

    #[test]
    fn every_certain_cache_is_dropped_and_what_a_test_may_need_is_not() {
        let root = tempfile::tempdir().unwrap();
        let of = |path: &str| treatment(root.path(), path.as_ref());
        for known in paths::all() {
            if known.kind == PathKind::Cache && known.certainty == Certainty::Always {
                let name = known.pattern.replace('*', "x");
                assert_eq!(of(&name), UntrackedTreatment::Drop, "{known:?}");
            }
        }
        let needed = "build dist target out vendor cache a.egg-info a.pyc node_modules/a/.gradle";
        for path in needed.split(' ') {
            assert_eq!(of(path), UntrackedTreatment::Restore, "{path}");
        }
        for path in [".gradle", ".eslintcache", ".nyc_output", "a/__pycache__"] {
            assert_eq!(of(path), UntrackedTreatment::Drop, "{path}");
        }
        assert_eq!(of("site-packages/a/__pycache__"), UntrackedTreatment::Keep);
        assert_eq!(of(".tox"), UntrackedTreatment::Keep);
    }

    #[test]
    fn the_directories_of_every_package_manager_are_known() {
        for dir in package_managers::packages_dirs() {
            let is_known = holds_dependencies(dir.name.as_ref());
            assert_eq!(is_known, !dir.is_ambiguous, "{dir:?}");
        }
        for build in package_managers::all().filter_map(|it| it.build_dir) {
            let root = tempfile::tempdir().unwrap();
            fs_err::write(root.path().join(build.beside[0]), "").unwrap();
            let found = treatment(root.path(), build.name.as_ref());
            assert_ne!(found, UntrackedTreatment::Restore, "{build:?}");
            let is_kept = found == UntrackedTreatment::Keep;
            assert_eq!(is_kept, build.stays_current, "{build:?}");
        }
    }
}
