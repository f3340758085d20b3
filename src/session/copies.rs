//! Private copies of the user's files that no git tree has: the small ones that git ignores, such
//! as `.env`, and those with uncommitted changes inside a submodule.
//!
//! A worker (the coding agent) may run `git clean -x` in the user's own checkout. So these files
//! are copied at the start of a local run into the *store*, Foreman's own git directory, which only
//! the user can read. Later each copy is compared with the file, and a difference is reported as a
//! *loss*, with the way to restore it.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;
use fs_err as fs;
use walkdir::WalkDir;

use super::{
    ignored_losses,
    loss::{Loss, quoted},
    lost_lines::{self, LineFate, Versions},
    uncommitted,
};
use crate::{
    repo::{Repo, SMALL_FILE_BYTES, busy, ignored, submodules},
    secrets, text,
};

/// One file of the user's that has a copy.
struct CopiedFile {
    /// The original's path from the checkout's root.
    path: PathBuf,
    /// The full path of the copy.
    copy: PathBuf,
}

// These are directories of the store. Each has its files at their paths in the checkout.
const IGNORED: &str = "ignored";
const IN_SUBMODULES: &str = "submodules/uncommitted";
const COMMITTED_IN_SUBMODULES: &str = "submodules/committed";

/// Copies the files into the store.
///
/// `since` is when an earlier run ended, if this one goes on from it. A file that has not changed
/// since then has been copied already, or is that run's doing.
pub(super) fn take(repo: &Repo, since: Option<SystemTime>) -> Result<()> {
    for path in ignored::small_files(repo)? {
        copy_if_changed(repo, &path, IGNORED, since)?;
    }
    for file in submodules::uncommitted_files(repo) {
        if copy_if_changed(repo, &file.path, IN_SUBMODULES, since)? {
            let committed = new_file(repo, COMMITTED_IN_SUBMODULES, &file.path)?;
            fs::write(committed, file.committed)?;
        }
    }
    Ok(())
}

/// Copies one small file into the store's directory `dir`. Returns whether it did.
fn copy_if_changed(repo: &Repo, path: &Path, dir: &str, since: Option<SystemTime>) -> Result<bool> {
    let original = repo.checkout.root.join(path);
    let is_small = original
        .symlink_metadata()
        .is_ok_and(|it| it.is_file() && it.len() <= SMALL_FILE_BYTES);
    // `None` is less than any time, so without `since` every small file is copied.
    if !is_small || busy::last_change(&original) <= since {
        return Ok(false);
    }
    if let Err(error) = fs::copy(original, new_file(repo, dir, path)?) {
        // A file may be closed to the user, or gone by now.
        tracing::debug!("no copy was kept: {error}");
        return Ok(false);
    }
    Ok(true)
}

/// Copies `file` to the new file `copy`, with its modification time.
pub(super) fn copy_with_its_time(file: &Path, copy: &Path) -> std::io::Result<()> {
    reflink_copy::reflink_or_copy(file, copy)?;
    std::fs::File::open(copy)?.set_modified(file.metadata()?.modified()?)
}

/// The ignored files that have a copy, by their paths from the checkout's root.
pub(super) fn ignored_paths(repo: &Repo) -> HashSet<PathBuf> {
    let copies = listed(repo, IGNORED).into_iter();
    copies.map(|file| file.path).collect()
}

/// The directory of the copies of ignored files.
pub(super) fn ignored_dir(repo: &Repo) -> PathBuf {
    repo.store.path().join(IGNORED)
}

/// The copied files that have lost something since.
pub(super) fn losses(repo: &Repo) -> Vec<Loss> {
    let mut losses = Vec::new();
    for CopiedFile { path, copy } in listed(repo, IN_SUBMODULES) {
        let committed = repo.store.path().join(COMMITTED_IN_SUBMODULES).join(&path);
        let fate = fate(Some(&committed), &copy, &repo.checkout.root.join(&path));
        if fate != LineFate::Kept {
            // The last argument would name a patch that has the lines, and none has a submodule's.
            losses.push(uncommitted::loss(
                &path.to_string_lossy(),
                &fate,
                &copy,
                None,
            ));
        }
    }
    let mut ignored = listed(repo, IGNORED);
    // The `.env` files come first.
    ignored.sort_by_key(|file| !secrets::is_env_file(&file.path));
    let root = &repo.checkout.root;
    let (present, gone): (Vec<_>, Vec<_>) = ignored
        .iter()
        .partition(|file| root.join(&file.path).symlink_metadata().is_ok());
    let gone: Vec<_> = gone.iter().map(|file| file.path.as_path()).collect();
    losses.extend(ignored_losses::gone(&gone, Some(&ignored_dir(repo))));
    for CopiedFile { path, copy } in present {
        if fate(None, copy, &root.join(path)) != LineFate::Kept {
            losses.push(changed_ignored_file(path, copy));
        }
    }
    losses
}

/// A build or a test changes ignored files too, so the run may finish without a person's approval
/// of this.
fn changed_ignored_file(path: &Path, copy: &Path) -> Loss {
    Loss {
        path: path.to_string_lossy().into(),
        message: format!(
            "This ignored file has changed. To restore it: cp {} {}",
            quoted(copy),
            quoted(&Path::new(".").join(path))
        ),
        needs_approval: false,
    }
}

/// What has become of the user's lines, given the files that hold each version: the committed one
/// if there is any, the user's (`theirs`), and the present one.
fn fate(committed: Option<&Path>, theirs: &Path, now: &Path) -> LineFate {
    // The worker may have put a pipe or a huge file there, which must not be read. A count of 0
    // means that no lines were compared.
    let is_readable = now
        .metadata()
        .is_ok_and(|it| it.is_file() && it.len() <= 2 * SMALL_FILE_BYTES);
    if now.exists() && !is_readable {
        return LineFate::Edited(0);
    }
    let (theirs, now) = (content(theirs), content(now));
    if theirs == now {
        return LineFate::Kept;
    }
    let committed = text::lossy(&committed.map(content).unwrap_or_default());
    let (theirs, now) = (text::lossy(&theirs), text::lossy(&now));
    let versions = Versions {
        committed: &committed,
        theirs: &theirs,
        now: &now,
        may_be_reset: true,
    };
    // The empty set means that a line is not looked for in other files.
    lost_lines::fate(&versions, &HashSet::new())
}

/// The content of `file`. One that is gone, or that the user cannot read any more, counts as empty.
fn content(file: &Path) -> Vec<u8> {
    fs::read(file).unwrap_or_else(|error| {
        tracing::debug!("compared as an empty file: {error}");
        Vec::new()
    })
}

/// Clears the way for the copy of `path` in the store's directory `dir`, and returns where it goes.
fn new_file(repo: &Repo, dir: &str, path: &Path) -> Result<PathBuf> {
    let file = repo.store.path().join(dir).join(path);
    fs::create_dir_all(file.parent().unwrap_or(&file))?;
    // An earlier run's copy, if there is one, may be read-only like its original.
    fs::remove_file(&file).ok();
    Ok(file)
}

/// The copies in the store's directory `dir`, in order of name.
fn listed(repo: &Repo, dir: &str) -> Vec<CopiedFile> {
    let dir = repo.store.path().join(dir);
    let mut copies = Vec::new();
    // The directory does not exist if nothing was copied.
    for entry in WalkDir::new(&dir).sort_by_file_name().into_iter().flatten() {
        if entry.file_type().is_file()
            && let Ok(path) = entry.path().strip_prefix(&dir)
        {
            copies.push(CopiedFile {
                path: path.into(),
                copy: entry.path().into(),
            });
        }
    }
    copies
}
