//! How the room treats each file that git does not track.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs, on one
//! version of the source after another. It needs the installed dependencies, but nothing that
//! remembers an earlier version.

use std::{
    ffi::OsStr,
    fs::Metadata,
    io::Read,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::files;
use crate::{
    languages, package_managers,
    paths::{self, Certainty, PathKind},
};

/// How the files begin that a compiler or a linker writes: ELF, Mach-O, a universal binary or a
/// Java class, a static library, and WebAssembly.
const COMPILED_SIGNATURES: [&[u8; 4]; 5] = [
    b"\x7fELF",
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe",
    b"!<ar",
    b"\0asm",
];
/// The extensions of the files that are no code themselves, and that generators make code from.
const SCHEMA_EXTENSIONS: [&str; 5] = ["proto", "y", "l", "rl", "pegjs"];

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

/// Whether `dir` is a build that stays from run to run, because its tool keeps it current.
pub(super) fn is_a_current_build(dir: &Path) -> bool {
    of_a_build(dir) == Some(UntrackedTreatment::Keep)
}

/// Whether `dir` holds other people's code, or what an install has recorded.
pub(super) fn is_of_others(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    // A marker is a file that shows what its directory is, as `pyvenv.cfg` does.
    let by_marker = paths::by_marker(|marker| dir.join(marker).exists());
    let mut kinds = by_marker
        .into_iter()
        .chain(paths::of_dir(&name).map(|it| it.kind));
    kinds.any(|kind| {
        matches!(
            kind,
            PathKind::Packages
                | PathKind::Environment
                | PathKind::Vendored
                | PathKind::PackageMetadata
        )
    })
}

/// Whether the name or the first bytes of the ignored `path` show that a build wrote it.
pub(super) fn is_output(path: &Path, found: &Metadata) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let kind = if found.is_dir() {
        paths::of_dir(&name).map(|it| it.kind)
    } else {
        paths::of_file(&name).map(|it| it.kind)
    };
    match kind {
        Some(PathKind::BuildOutput | PathKind::Compiled | PathKind::Generated) => true,
        _ => found.is_file() && is_compiled(path),
    }
}

/// Whether there is source or compiled code below `dir`, other than that of dependencies.
pub(super) fn holds_own_code(dir: &Path) -> bool {
    let is_own = |it: &walkdir::DirEntry| !it.file_type().is_dir() || !is_of_others(it.path());
    // What cannot be read will not be copied either.
    let entries = WalkDir::new(dir).into_iter().filter_entry(is_own).flatten();
    let mut files = entries.filter(|entry| entry.file_type().is_file());
    files.any(|it| languages::is_code(&it.file_name().to_string_lossy()) || is_compiled(it.path()))
}

/// Whether `path` is an SQLite database or one of its journals, or a directory of nothing else.
pub(super) fn holds_only_databases(path: &Path) -> bool {
    let entries = WalkDir::new(path).into_iter().flatten();
    let mut files = entries.filter(|it| !it.file_type().is_dir()).peekable();
    files.peek().is_some() && files.all(|it| is_of_a_database(it.path()))
}

/// <https://www.sqlite.org/fileformat.html> has the header, and the names of the journals.
fn is_of_a_database(file: &Path) -> bool {
    let name = file.to_string_lossy();
    let journal_of = |ending| name.strip_suffix(ending);
    let database = ["-journal", "-wal", "-shm"]
        .into_iter()
        .find_map(journal_of);
    first_bytes(database.map_or(file, Path::new)) == Some(*b"SQLite format 3\0")
}

/// `None` if the file is shorter, or cannot be read.
fn first_bytes<const COUNT: usize>(file: &Path) -> Option<[u8; COUNT]> {
    let (mut content, _) = files::open(file).ok()?;
    let mut start = [0; COUNT];
    content.read_exact(&mut start).ok()?;
    Some(start)
}

fn is_compiled(file: &Path) -> bool {
    first_bytes(file).is_some_and(|start| COMPILED_SIGNATURES.contains(&&start))
}

/// Whether a tool may make code of the same name from the tracked file at `path`.
pub(super) fn may_be_compiled(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    languages::is_code(&path.to_string_lossy())
        || SCHEMA_EXTENSIONS.iter().any(|it| extension == *it)
}

/// The source's path without its extension, if `path` is what was compiled from it: `a` for `a.js`
/// and for `a.d.ts`.
pub(super) fn without_extensions(path: &Path) -> PathBuf {
    let stem = path.with_extension("");
    if stem.extension().is_some_and(|it| it == "d") {
        return stem.with_extension("");
    }
    stem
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
            assert!(is_of_others(dir.name.as_ref()), "{dir:?}");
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
