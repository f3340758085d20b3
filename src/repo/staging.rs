//! Adds working files to an index. A file that cannot be added costs that file, and no other.

use std::{collections::HashMap, fmt, os::unix::fs::MetadataExt, path::Path, time::Duration};

use anyhow::{Result, ensure};
use backon::{BlockingRetryable, ConstantBuilder};
use bstr::{BString, ByteSlice};

use super::{
    git::{GitError, join_with_nul},
    objects::as_path,
    work_tree::WorkTree,
};
use crate::model::TreeId;

/// A larger file is left for later wherever time or space is short.
pub const SMALL_FILE_BYTES: u64 = 8 << 20;
/// What git can take in about a second.
const SMALL_TOTAL_BYTES: u64 = 32 << 20;
const SMALL_TOTAL_FILES: usize = 5000;
/// More failures have a common cause, such as a full disk.
const MAX_FAILED_FILES: usize = 200;
/// For a file that another program writes while git reads it.
const ATTEMPTS: usize = 10;

/// A file, or a directory with a final `/`, that a capture does not have as it is now.
#[derive(Clone, Debug, PartialEq)]
pub struct LeftOut {
    pub path: BString,
    pub why: Omission,
}

/// Why a file was left out.
#[derive(Clone, Debug, PartialEq)]
pub enum Omission {
    Unreadable,
    TooLarge,
    /// Another program keeps writing it.
    Busy,
    /// With git's message.
    Failed(String),
}

/// A working file that differs from the index.
pub(super) struct UnstagedFile<'a> {
    pub path: &'a [u8],
    pub is_new: bool,
}

impl LeftOut {
    pub(super) fn new(path: &[u8], why: Omission) -> Self {
        Self {
            path: path.into(),
            why,
        }
    }

    /// Whether `path` is this file, or is below this directory.
    pub(super) fn covers(&self, path: &[u8]) -> bool {
        self.path == path || (self.path.ends_with(b"/") && path.starts_with(&self.path))
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: ", self.path)?;
        match &self.why {
            Omission::Unreadable => f.write_str("its permissions keep it from being read."),
            Omission::TooLarge => {
                f.write_str("too large for the time left. It is only in the checkout.")
            }
            Omission::Busy => f.write_str("another program keeps writing it."),
            Omission::Failed(error) => write!(f, "git could not take it ({error})."),
        }
    }
}

/// Takes out of `files` those that do not fit the limits. Edits come first, and last come the new
/// files of a directory that has many, which a tool has filled.
pub(super) fn drop_large(root: &Path, files: &mut Vec<UnstagedFile>) -> Vec<LeftOut> {
    let mut counts = HashMap::<&[u8], usize>::new();
    for file in files.iter() {
        *counts.entry(top_dir(file.path)).or_default() += 1;
    }
    let size = |file: &UnstagedFile| {
        let metadata = root.join(as_path(file.path)).symlink_metadata();
        metadata.map_or(0, |it| it.len())
    };
    files.sort_by_cached_key(|file| (file.is_new, counts[top_dir(file.path)], size(file)));
    let (mut total, mut count, mut left_out) = (0, 0, Vec::new());
    files.retain(|file| {
        let size = size(file);
        let fits = size <= SMALL_FILE_BYTES
            && total + size <= SMALL_TOTAL_BYTES
            && count < SMALL_TOTAL_FILES;
        if fits {
            total += size;
            count += 1;
        } else {
            left_out.push(LeftOut::new(file.path, Omission::TooLarge));
        }
        fits
    });
    left_out
}

/// Empty for a file at the root.
fn top_dir(path: &[u8]) -> &[u8] {
    path.split_once_str("/").map_or(&[], |(dir, _)| dir)
}

/// Returns the files that git would not take.
pub(super) fn add(files: &WorkTree, paths: Vec<&[u8]>) -> Result<Vec<LeftOut>> {
    if update_index(files, &paths).is_ok() {
        return Ok(Vec::new());
    }
    // A link has taken the place of their directory, and git refuses to look through it.
    let is_behind_a_link = |path: &&[u8]| {
        let mut dirs = as_path(path).ancestors().skip(1);
        dirs.any(|dir| !dir.as_os_str().is_empty() && files.root.join(dir).is_symlink())
    };
    let (gone, paths): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_behind_a_link);
    if !gone.is_empty() {
        let remove = ["update-index", "--force-remove", "-z", "--stdin"];
        files.git.run_with_stdin(&remove, &join_with_nul(gone))?;
    }
    let is_closed = |path: &&[u8]| {
        let metadata = files.root.join(as_path(path)).symlink_metadata();
        metadata.is_ok_and(|it| it.mode() & 0o444 == 0)
    };
    let (closed, rest): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_closed);
    let mut left_out = Vec::new();
    add_by_halves(files, &rest, &mut left_out)?;
    left_out.extend(
        closed
            .iter()
            .map(|it| LeftOut::new(it, Omission::Unreadable)),
    );
    Ok(left_out)
}

/// git stops at the first bad file, and then writes nothing.
fn add_by_halves(files: &WorkTree, paths: &[&[u8]], failed: &mut Vec<LeftOut>) -> Result<()> {
    let Err(error) = update_index(files, paths) else {
        return Ok(());
    };
    let [path] = paths else {
        ensure!(!paths.is_empty(), error);
        let (first, second) = paths.split_at(paths.len() / 2);
        add_by_halves(files, first, failed)?;
        return add_by_halves(files, second, failed);
    };
    let message = error.to_string();
    if message.contains("Permission denied") {
        failed.push(LeftOut::new(path, Omission::Unreadable));
    } else if (1..ATTEMPTS).all(|_| update_index(files, paths).is_err()) {
        failed.push(LeftOut::new(path, Omission::Failed(message)));
    }
    ensure!(failed.len() <= MAX_FAILED_FILES, error);
    Ok(())
}

fn update_index(files: &WorkTree, paths: &[&[u8]]) -> Result<(), GitError> {
    // A file that shrinks while git reads it kills git, which leaves its lock.
    files.remove_lock();
    let update = [
        "update-index",
        "--add",
        "--remove",
        "--replace",
        "-z",
        "--stdin",
    ];
    files.git.run_with_stdin(&update, &join_with_nul(paths))?;
    Ok(())
}

/// git reads a file once more if it changed in the same moment as the index, and may be killed too.
pub(super) fn write_tree(files: &WorkTree) -> Result<TreeId, GitError> {
    let write = || {
        files.remove_lock();
        files.git.text(&["write-tree", "--missing-ok"])
    };
    let tries = ConstantBuilder::new()
        .with_delay(Duration::ZERO)
        .with_max_times(ATTEMPTS);
    write
        .retry(tries)
        .sleep(std::thread::sleep)
        .call()
        .map(TreeId::new)
}

/// The directories that `git status` warns that it could not open.
pub(super) fn unreadable_dirs(warnings: &[u8]) -> impl Iterator<Item = LeftOut> {
    warnings.lines().filter_map(|line| {
        let rest = line.strip_prefix(b"warning: could not open directory '")?;
        let dir = rest.strip_suffix(b"': Permission denied")?;
        Some(LeftOut::new(dir, Omission::Unreadable))
    })
}
