//! Adds working files to an index, as one step of turning the checkout into a git tree.
//!
//! The index is a copy in the *store*, Foreman's own git directory. git gives up on the whole list
//! if one file cannot be read, but the work has to be saved whatever the worker (the coding agent)
//! has left behind. So here a file that cannot be added costs that file and no other, and is
//! reported as *left out*.
//!
//! That whole process is a *capture*. It is *in a hurry* when time is short, as beside a running
//! worker or after a cancel.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use backon::{BlockingRetryable, ConstantBuilder};
use bstr::{BString, ByteSlice};

use super::{
    git::{Git, GitError, join_with_nul},
    objects::as_path,
};
use crate::model::TreeId;

/// The size above which a file is left out wherever time or space is short.
pub const SMALL_FILE_BYTES: u64 = 8 << 20;
/// The most bytes that a capture in a hurry adds. Saving and pushing them takes a few seconds.
const SMALL_TOTAL_BYTES: u64 = 64 << 20;
/// The most files that a capture in a hurry adds. Deleting one costs nothing, and does not count.
const SMALL_TOTAL_FILES: usize = 15_000;
/// The most files that may fail. More failures have a common cause, such as a full disk.
const MAX_FAILED_FILES: usize = 200;
/// How often git is tried on a file, which another program may be writing while git reads it.
const ATTEMPTS: usize = 10;

/// A file, or a directory with a final `/`, that a capture does not have as it is now.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LeftOut {
    pub path: BString,
    pub why: Omission,
}

/// Why a file was left out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Omission {
    /// Its permissions keep git out.
    Unreadable,
    /// It does not fit the limits of a capture in a hurry.
    TooLarge,
    /// Another program keeps writing it.
    Busy,
    /// git ignores it, and the worker has added it by force.
    Forced,
    /// git refused it for another reason, which its message gives.
    Failed(String),
}

/// A directory of working files as git is to read it: the checkout, or a worktree that the worker
/// added.
#[derive(Clone)]
pub(super) struct WorkTree {
    pub root: PathBuf,
    /// The worktree's own git directory, which has its index.
    pub git_dir: PathBuf,
    /// The store's copy of that index.
    pub index: PathBuf,
    /// git on the store, the working files and the copy of the index.
    pub git: Git,
}

impl WorkTree {
    /// `git` must be set to use the store as its git directory.
    pub fn new(git: &Git, root: &Path, git_dir: &Path, index: PathBuf) -> Self {
        Self {
            git: git
                .clone()
                .inside(root)
                .env("GIT_WORK_TREE", root)
                .env("GIT_INDEX_FILE", &index),
            root: root.into(),
            git_dir: git_dir.into(),
            index,
        }
    }

    /// Removes the lock on the copy of the index.
    ///
    /// Only one capture runs at a time, so a lock is always that of a git which was killed.
    pub fn remove_lock(&self) {
        // There is usually none. If one stays, the next git says so.
        std::fs::remove_file(self.index.with_extension("lock")).ok();
    }
}

/// A working file that differs from the index.
pub(super) struct UnstagedFile<'a> {
    pub path: &'a [u8],
    /// Whether the index has no entry for it.
    pub is_new: bool,
}

impl LeftOut {
    pub(super) fn new(path: &[u8], why: Omission) -> Self {
        Self {
            path: path.into(),
            why,
        }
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
            Omission::Forced => f.write_str(
                "git ignores it, and it was added by force, so it is left out as litter. \
                 `git rm --cached` takes it out of git and keeps the file. \
                 If it belongs to the work, exempt it in `.gitignore` with a `!` line.",
            ),
            Omission::Failed(error) => write!(f, "git could not take it ({error})."),
        }
    }
}

/// Takes out of `files` those that do not fit the limits of a capture in a hurry, and returns them.
pub(super) fn drop_large(root: &Path, files: &mut Vec<UnstagedFile>) -> Vec<LeftOut> {
    let mut counts = HashMap::<&[u8], usize>::new();
    for file in files.iter() {
        *counts.entry(top_dir(file.path)).or_default() += 1;
    }
    // Edits come first. Last come the new files of a crowded directory, which a tool has filled.
    let mut existing: Vec<_> = files
        .iter()
        .filter_map(|file| Some((file, size_on_disk(root, file)?)))
        .collect();
    existing.sort_by_cached_key(|(file, size)| (file.is_new, counts[top_dir(file.path)], *size));
    let (mut total, mut count, mut too_large) = (0, 0, HashSet::new());
    for (file, size) in existing {
        if size <= SMALL_FILE_BYTES
            && total + size <= SMALL_TOTAL_BYTES
            && count < SMALL_TOTAL_FILES
        {
            total += size;
            count += 1;
        } else {
            too_large.insert(file.path);
        }
    }
    // The files stay in order of path. In any other, git moves much of its index for each one.
    let left_out = files.extract_if(.., |file| too_large.contains(file.path));
    left_out
        .map(|file| LeftOut::new(file.path, Omission::TooLarge))
        .collect()
}

/// The size of a working file, or `None` if it was deleted.
fn size_on_disk(root: &Path, file: &UnstagedFile) -> Option<u64> {
    Some(root.join(as_path(file.path)).symlink_metadata().ok()?.len())
}

/// The first directory of `path`, which is empty for a file at the root.
pub(super) fn top_dir(path: &[u8]) -> &[u8] {
    path.split_once_str("/").map_or(&[], |(dir, _)| dir)
}

/// Makes the index agree with the working files at `paths`. Returns those that git would not take.
pub(super) fn add(files: &WorkTree, paths: Vec<&[u8]>) -> Result<Vec<LeftOut>> {
    if update_index(files, &paths).is_ok() {
        return Ok(Vec::new());
    }
    // The two causes that can be seen without git are dealt with before the slow search. First, git
    // refuses a path whose directory has become a link (seen in git 2.47), though the file is gone.
    let (gone, paths): (Vec<_>, Vec<_>) = paths
        .into_iter()
        .partition(|path| is_behind_a_link(&files.root, path));
    if !gone.is_empty() {
        let remove = ["update-index", "--force-remove", "-z", "--stdin"];
        files.git.run_with_stdin(&remove, &join_with_nul(gone))?;
    }
    let (closed, rest): (Vec<_>, Vec<_>) = paths
        .into_iter()
        .partition(|path| is_closed_to_all(&files.root, path));
    let mut left_out = Vec::new();
    add_by_halves(files, &rest, &mut left_out)?;
    left_out.extend(
        closed
            .iter()
            .map(|it| LeftOut::new(it, Omission::Unreadable)),
    );
    Ok(left_out)
}

fn is_behind_a_link(root: &Path, path: &[u8]) -> bool {
    let mut dirs = as_path(path).ancestors().skip(1);
    dirs.any(|dir| !dir.as_os_str().is_empty() && root.join(dir).is_symlink())
}

/// Whether the file exists, and its mode lets nobody read it.
fn is_closed_to_all(root: &Path, path: &[u8]) -> bool {
    let metadata = root.join(as_path(path)).symlink_metadata();
    metadata.is_ok_and(|it| it.mode() & 0o444 == 0)
}

/// Adds `paths`, and finds by bisection those that git refuses, which go into `failed`.
///
/// git stops at the first bad file, and then writes nothing (seen in git 2.47).
fn add_by_halves(files: &WorkTree, paths: &[&[u8]], failed: &mut Vec<LeftOut>) -> Result<()> {
    let Err(error) = update_index(files, paths) else {
        return Ok(());
    };
    let [path] = paths else {
        // If git fails with no path at all, no file is to blame.
        ensure!(!paths.is_empty(), error);
        let (first, second) = paths.split_at(paths.len() / 2);
        add_by_halves(files, first, failed)?;
        return add_by_halves(files, second, failed);
    };
    // One file is left. Unless its permissions are the cause, it gets the remaining attempts.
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
    // A file that shrinks while git reads it kills git (`SIGBUS` in mmap(2)), which leaves its
    // lock.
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

/// Writes the index as a tree, with several tries.
///
/// git reads a file once more if it changed in the same moment as the index
/// (`Documentation/technical/racy-git` in git's source), and is killed if the file shrinks
/// meanwhile.
pub(super) fn write_tree(files: &WorkTree) -> Result<TreeId, GitError> {
    let write = || {
        files.remove_lock();
        // A partial clone lacks some of the blobs that its index names.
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

/// The directories that `git status` could not open, from its `warnings` in the words of git 2.47.
pub(super) fn unreadable_dirs(warnings: &[u8]) -> impl Iterator<Item = LeftOut> {
    warnings.lines().filter_map(|line| {
        let rest = line.strip_prefix(b"warning: could not open directory '")?;
        let dir = rest.strip_suffix(b"': Permission denied")?;
        Some(LeftOut::new(dir, Omission::Unreadable))
    })
}
