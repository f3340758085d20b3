//! The files that git ignores and that a person wrote, such as `.env`.
//!
//! No commit has them, so nothing could bring them back. Before the worker (the coding agent)
//! starts, Foreman copies the small ones and notes the large ones. What a tool can make again, such
//! as a cache or a build, is passed over. `paths` is Foreman's table of such names.

use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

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
/// An ignored directory with more entries than this is taken for a tool's.
const MAX_ENTRIES_IN_A_DIR: usize = 200;
/// A directory with one of these holds a run of Foreman's, or another repository.
const SIGNS_OF_OTHER_DIRS: [&str; 2] = ["timeline.jsonl", ".git"];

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

/// The ignored files that are too large for [`small_files`], and that no tool makes again.
pub fn large_files(repo: &Repo) -> Result<Vec<PathBuf>> {
    let mut large = Vec::new();
    for path in repo.ignored_at_start()?.iter().map(|path| as_path(path)) {
        let file = repo.checkout.root.join(path);
        // A file that has vanished since git listed it cannot be lost any more.
        let metadata = file.symlink_metadata();
        if metadata.is_ok_and(|it| it.is_file() && it.len() > MAX_FILE_BYTES) && !is_output(&file) {
            large.push(path.to_owned());
        }
    }
    Ok(large)
}

/// The small file at `top`, which is a path that git ignores, or the small files of the directory
/// there.
fn small_files_at(top: &Path) -> Vec<SmallFile> {
    let walk = WalkDir::new(top).follow_root_links(false).into_iter();
    let mut files = Vec::new();
    let mut entries = 0;
    for entry in walk.filter_entry(|entry| !is_output(entry.path())) {
        let (metadata, path) = match entry.and_then(|it| Ok((it.metadata()?, it.into_path()))) {
            Ok(found) => found,
            // A service's files may be closed to Foreman, or gone by now. Neither should end a run.
            Err(error) => {
                tracing::debug!("an ignored file is passed over: {error}");
                continue;
            }
        };
        entries += 1;
        if entries > MAX_ENTRIES_IN_A_DIR {
            return Vec::new();
        }
        if metadata.is_file() && metadata.len() <= MAX_FILE_BYTES {
            let bytes = metadata.len();
            files.push(SmallFile { path, bytes });
        }
    }
    files
}

/// Whether a tool wrote the ignored file or directory at `path`.
fn is_output(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if !path.is_dir() {
        return paths::of_file(&name).is_some_and(is_made_again);
    }
    let has_entry = |name: &str| path.join(name).exists();
    paths::of_dir(&name).is_some_and(is_made_again)
        // A marker is an entry, such as `pyvenv.cfg`, that shows what its directory is.
        || paths::by_marker(has_entry).is_some()
        || SIGNS_OF_OTHER_DIRS.into_iter().any(has_entry)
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
        !small_files_at(dir.path()).is_empty()
    }

    #[test]
    fn no_cache_or_installed_package_is_copied() {
        for known in paths::all() {
            let is_of_a_tool = matches!(known.kind, PathKind::Cache | PathKind::Packages);
            if is_of_a_tool && known.certainty >= Certainty::IfIgnored {
                assert!(!is_copied(&known.example()), "{known:?}");
            }
        }
        for path in ["a.gcda", "env/conda-meta/history", "build/a.js"] {
            assert!(!is_copied(path), "{path}");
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
