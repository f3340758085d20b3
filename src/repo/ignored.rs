//! The small files that git ignores, such as `.env`. A person wrote them, and no commit has them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::{objects::as_path, repository::Repo};
use crate::{secrets, text};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TOTAL_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 2000;
/// A directory with more entries is a tool's.
const MAX_ENTRIES_IN_A_DIR: usize = 200;
/// A tool makes these again.
const OUTPUT_DIRS: [&str; 9] = [
    "__pycache__",
    "build",
    "coverage",
    "dist",
    "htmlcov",
    "node_modules",
    "target",
    "vendor",
    "worktrees",
];
const OUTPUT_ENDINGS: [&str; 9] = [
    ".pyc",
    ".o",
    ".class",
    ".log",
    ".tsbuildinfo",
    ".egg-info",
    ".coverage",
    ".DS_Store",
    "cache",
];

/// Their paths from the checkout's root: `.env` files, and then the smallest first.
pub fn small_files(repo: &Repo) -> Result<Vec<PathBuf>> {
    let root = &repo.checkout.root;
    let mut files = Vec::new();
    for top in repo.ignored_at_start()? {
        files.extend(small_files_at(&root.join(as_path(top))));
    }
    files.sort_by_key(|(path, size)| (!secrets::is_env_file(path), *size));
    let (mut chosen, mut total) = (Vec::new(), 0);
    for (path, size) in files.into_iter().take(MAX_FILES) {
        total += size;
        if total <= MAX_TOTAL_BYTES {
            chosen.push(path.strip_prefix(root)?.to_owned());
        }
    }
    Ok(chosen)
}

/// All ignored files and directories, with a NUL between them.
pub fn listing(repo: &Repo) -> Result<Vec<u8>> {
    Ok(bstr::join("\0", repo.ignored_at_start()?))
}

/// The ignored files that are too large for [`small_files`], and that no tool makes again.
pub fn large_files(repo: &Repo) -> Result<Vec<PathBuf>> {
    let is_large = |path: &&Path| {
        let file = repo.checkout.root.join(path);
        let metadata = file.symlink_metadata();
        metadata.is_ok_and(|it| it.is_file() && it.len() > MAX_FILE_BYTES) && !is_output(&file)
    };
    let paths = repo.ignored_at_start()?.iter().map(|path| as_path(path));
    Ok(paths.filter(is_large).map(PathBuf::from).collect())
}

/// The secrets in the `.env` files that the base does not have.
pub fn env_secrets(repo: &Repo) -> Result<Vec<String>> {
    let objects = repo.objects()?;
    let uncommitted = objects.changes(&objects.tree_of(&repo.base)?, &repo.start_tree)?;
    let mut paths = small_files(repo)?;
    paths.extend(uncommitted.iter().map(|it| it.relative_path().to_owned()));
    // Projects often link to one file that they share.
    paths.extend(
        repo.ignored_at_start()?
            .iter()
            .map(|it| as_path(it).to_owned()),
    );
    paths.retain(|path| secrets::is_env_file(path));
    paths.sort();
    paths.dedup();
    let files = paths.iter().map(|path| repo.checkout.root.join(path));
    Ok(files.flat_map(|file| secrets_in(&file)).collect())
}

/// None if `file` is no `.env` file.
pub fn secrets_in(file: &Path) -> Vec<String> {
    let is_small = |it: std::fs::Metadata| it.is_file() && it.len() <= MAX_FILE_BYTES;
    if !secrets::is_env_file(file) || !file.metadata().is_ok_and(is_small) {
        return Vec::new();
    }
    secrets::in_env_file(&text::lossy(&std::fs::read(file).unwrap_or_default()))
}

/// The file at `top`, or the files of the directory there, each with its size.
fn small_files_at(top: &Path) -> Vec<(PathBuf, u64)> {
    let walk = WalkDir::new(top).follow_root_links(false).into_iter();
    let entries = walk.filter_entry(|entry| !is_output(entry.path()));
    let entries: Vec<_> = entries.flatten().take(MAX_ENTRIES_IN_A_DIR + 1).collect();
    if entries.len() > MAX_ENTRIES_IN_A_DIR {
        return Vec::new();
    }
    let files = entries.into_iter().filter_map(|entry| {
        let file = entry.metadata().ok()?;
        let is_small = file.is_file() && file.len() <= MAX_FILE_BYTES;
        is_small.then(|| (entry.into_path(), file.len()))
    });
    files.collect()
}

fn is_output(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let signs = ["pyvenv.cfg", "CACHEDIR.TAG", "timeline.jsonl", ".git"];
    (OUTPUT_DIRS.contains(&name.as_ref()) && path.is_dir())
        || OUTPUT_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || signs.iter().any(|sign| path.join(sign).exists())
}
