//! The files that git ignores and that a person wrote, such as `.env`.
//!
//! No commit has them, so nothing could bring them back. Before the worker (the coding agent)
//! starts, Foreman copies the small ones and lists the others. What a tool can make again, such
//! as a cache or a build, is passed over. `paths` is Foreman's table of such names.

use std::{
    fs::Metadata,
    path::{Path, PathBuf},
};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::{objects::as_path, repository::Repo};
use crate::{
    paths::{self, Certainty, KnownName, PathKind},
    secrets,
};

/// The size of the largest file that counts as small.
const MAX_FILE_BYTES: u64 = 1 << 20;
// These two limit all of the copies together.
const MAX_TOTAL_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 2000;
/// Nothing is copied of an ignored directory with more entries than this.
const MAX_ENTRIES_IN_A_DIR: usize = 200;
/// A directory with one of these holds a run of Foreman's, or a build by CMake, Ninja or .NET.
const SIGNS_OF_OUTPUT: [&str; 4] = [
    "timeline.jsonl",
    "CMakeCache.txt",
    ".ninja_log",
    "project.assets.json",
];

/// An ignored file that is small enough to copy.
struct SmallFile {
    path: PathBuf,
    bytes: u64,
}

/// The ignored files that are worth a copy, by their paths from the checkout's root.
///
/// `.env` files come first, and then the smallest, so that the limits cost as few files as
/// possible.
pub fn small_files(repo: &Repo) -> Result<Vec<PathBuf>> {
    let root = &repo.checkout.root;
    let mut files = Vec::new();
    for top in repo.ignored_at_start()? {
        files.extend(small_files_at(&root.join(as_path(top))));
    }
    files.sort_by_key(|file| (!secrets::is_env_file(&file.path), file.bytes));
    let (mut chosen, mut total) = (Vec::new(), 0);
    for file in files.into_iter().take(MAX_FILES) {
        total += file.bytes;
        if total <= MAX_TOTAL_BYTES {
            chosen.push(file.path.strip_prefix(root)?.to_owned());
        }
    }
    Ok(chosen)
}

/// The paths of all files and directories that git ignored at the start, with a NUL between them.
pub fn listing(repo: &Repo) -> Result<Vec<u8>> {
    Ok(bstr::join("\0", repo.ignored_at_start()?))
}

/// All ignored files and links that no tool makes again, by their paths from the checkout's root.
///
/// Those of the smaller directories come first.
pub fn all_files(repo: &Repo) -> Result<Vec<(PathBuf, Metadata)>> {
    let root = &repo.checkout.root;
    let mut by_top = Vec::new();
    for top in repo.ignored_at_start()? {
        let mut files = Vec::new();
        for (path, found) in entries_at(&root.join(as_path(top))) {
            if found.is_file() || found.is_symlink() {
                files.push((path.strip_prefix(root)?.to_owned(), found));
            }
        }
        by_top.push(files);
    }
    by_top.sort_by_key(Vec::len);
    Ok(by_top.into_iter().flatten().collect())
}

/// Whether the name of a directory above the ignored file hints that a tool wrote it, as `out` does.
pub fn may_be_output(path: &Path) -> bool {
    let dirs = path.parent().into_iter().flatten();
    // Real builds and packages are never listed, so here such a name is the user's own choice.
    let is_a_hint = |known: KnownName| known.kind == PathKind::Cache || !is_made_again(known);
    dirs.map(|name| name.to_string_lossy())
        .any(|name| name == "bin" || paths::of_dir(&name).is_some_and(is_a_hint))
}

/// Whether the user should hear that the ignored file at `path` has changed, or `is_gone`.
pub fn is_worth_naming(root: &Path, path: &Path, is_gone: bool) -> bool {
    // git rewrites and deletes its own files in an ignored clone.
    match path.ancestors().find(|it| it.ends_with(".git")) {
        Some(git_dir) => !root.join(git_dir).exists(),
        None => is_gone || !may_be_output(path),
    }
}

/// The small file at `top`, which is a path that git ignores, or the small files of the directory
/// there.
fn small_files_at(top: &Path) -> Vec<SmallFile> {
    let entries: Vec<_> = entries_at(top).take(MAX_ENTRIES_IN_A_DIR + 1).collect();
    let is_a_clone = entries.iter().any(|(path, _)| path.ends_with(".git"));
    if entries.len() > MAX_ENTRIES_IN_A_DIR || is_a_clone {
        return Vec::new();
    }
    let mut files = Vec::new();
    for (path, found) in entries {
        if found.is_file() && found.len() <= MAX_FILE_BYTES {
            let bytes = found.len();
            files.push(SmallFile { path, bytes });
        }
    }
    files
}

/// The entry at `top` and all below it, but for what a tool wrote.
fn entries_at(top: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let walk = WalkDir::new(top).follow_root_links(false).into_iter();
    let top_name = top.file_name().unwrap_or_default().to_string_lossy();
    let is_the_users = paths::of_dir(&top_name).is_none();
    let wanted = walk.filter_entry(move |entry| {
        // `target/` is a build if git ignores it by that name, and not if it is in the user's `data/`.
        let is_in_doubt = is_the_users && entry.depth() > 0;
        !is_output(entry, is_in_doubt)
    });
    wanted.filter_map(|entry| {
        // A service's files may be closed to Foreman, or gone by now. Neither should end a run.
        let path = entry
            .inspect_err(|error| tracing::debug!("an ignored file is passed over: {error}"))
            .ok()?
            .into_path();
        let found = path.symlink_metadata().ok()?;
        Some((path, found))
    })
}

/// Whether a tool wrote the ignored file or directory. If it `is_in_doubt`, a name that a
/// person might choose too does not count.
fn is_output(entry: &DirEntry, is_in_doubt: bool) -> bool {
    let path = entry.path();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let counts = |known: KnownName| {
        let is_sure = known.certainty == Certainty::Always || name.starts_with('.');
        is_made_again(known) && (is_sure || !is_in_doubt)
    };
    if !entry.file_type().is_dir() {
        return paths::of_file(&name).is_some_and(counts);
    }
    let has_entry = |name: &str| path.join(name).exists();
    paths::of_dir(&name).is_some_and(counts)
        || paths::is_made_by_a_tool(&name)
        // A marker is an entry, such as `pyvenv.cfg`, that shows what its directory is.
        || paths::by_marker(has_entry).is_some()
        || SIGNS_OF_OUTPUT.into_iter().any(has_entry)
        // This is a linked worktree, in which somebody else may be at work (git-worktree(1)).
        || path.join(".git").is_file()
}

/// Whether an ignored path with this name needs no copy. In doubt it gets one.
fn is_made_again(known: KnownName) -> bool {
    // Below this level, a name is only a hint that a tool wrote the path.
    if known.certainty < Certainty::IfIgnored {
        return false;
    }
    match known.kind {
        PathKind::Cache
        | PathKind::Bytecode
        | PathKind::ToolState
        | PathKind::BuildOutput
        | PathKind::Compiled
        | PathKind::Report
        | PathKind::Packages
        | PathKind::PackageMetadata
        | PathKind::ToolEnvironments
        | PathKind::Worktrees
        | PathKind::Log => true,
        // A real virtual environment is known by its marker. The others may be the only copy.
        PathKind::Environment
        | PathKind::Vendored
        | PathKind::Generated
        | PathKind::Lockfile
        | PathKind::JobOutput
        | PathKind::Backup => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_copied(path: &str) -> bool {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join(path);
        fs_err::create_dir_all(file.parent().unwrap()).unwrap();
        fs_err::write(&file, "x").unwrap();
        let top = path.split('/').next().unwrap();
        !small_files_at(&dir.path().join(top)).is_empty()
    }

    #[test]
    fn no_cache_or_installed_package_is_copied() {
        for known in paths::all() {
            let is_of_a_tool = matches!(known.kind, PathKind::Cache | PathKind::Packages);
            if is_of_a_tool && known.certainty >= Certainty::IfIgnored {
                assert!(!is_copied(&known.example()), "{known:?}");
            }
        }
        for path in [
            "a.gcda",
            "env/conda-meta/history",
            "build/a.js",
            ".next/a.js",
            "data/node_modules/a.js",
            "data/.cache/a",
            "data/target/CACHEDIR.TAG",
            "out/build/a.js",
        ] {
            assert!(!is_copied(path), "{path}");
        }
    }

    #[test]
    fn a_directory_of_the_users_is_no_build_for_its_name_alone() {
        for path in [
            "data/target/a",
            "data/coverage/a",
            "data/vendor/a",
            "notes/build/a",
        ] {
            assert!(is_copied(path) && !may_be_output(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn what_may_be_a_persons_only_copy_is_copied() {
        let paths = "out/notes.md generated/a.py third_party/a.c .gradle/gradle.properties \
            venv/.env bin/run data/a.csv notes.bak plot.ipynb build nohup.out RUN1.LOG \
            ImageCache/a.png ImageCache";
        for path in paths.split_whitespace() {
            assert!(is_copied(path), "{path}");
        }
    }
}
