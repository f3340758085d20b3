//! Private copies of the user's files that no tree has: the small ones that git ignores, and those
//! with uncommitted changes inside a submodule.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;
use fs_err as fs;
use walkdir::WalkDir;

use super::{
    loss::{Loss, quoted},
    lost_lines::{self, LineFate, Versions},
    uncommitted,
};
use crate::{
    repo::{Repo, SMALL_FILE_BYTES, busy, ignored, submodules},
    secrets, text,
};

// The store's directories. Each has its files at their paths from the checkout's root.
const IGNORED: &str = "ignored";
const IN_SUBMODULES: &str = "submodules/uncommitted";
const COMMITTED_IN_SUBMODULES: &str = "submodules/committed";

/// Copies them into the store. A file that has not changed `since` an earlier run ended has been
/// copied already, or is that run's doing.
pub(super) fn take(repo: &Repo, since: Option<SystemTime>) -> Result<()> {
    let root = &repo.checkout.root;
    let copy = |path: &Path, dir: &str| -> Result<bool> {
        let original = root.join(path);
        let is_small = |it: std::fs::Metadata| it.is_file() && it.len() <= SMALL_FILE_BYTES;
        if busy::last_change(&original) <= since || !original.symlink_metadata().is_ok_and(is_small)
        {
            return Ok(false);
        }
        // A file may be closed to the user, or gone by now.
        Ok(fs::copy(original, new_file(repo, dir, path)?).is_ok())
    };
    for path in ignored::small_files(repo)? {
        copy(&path, IGNORED)?;
    }
    for file in submodules::uncommitted_files(repo) {
        if copy(&file.path, IN_SUBMODULES)? {
            let committed = new_file(repo, COMMITTED_IN_SUBMODULES, &file.path)?;
            fs::write(committed, file.committed)?;
        }
    }
    Ok(())
}

/// The directory of the copies of ignored files.
pub(super) fn ignored_dir(repo: &Repo) -> PathBuf {
    repo.store.path().join(IGNORED)
}

/// The secrets in the copies of `.env` files. An earlier worker may have deleted the originals.
pub(super) fn env_secrets(repo: &Repo) -> Vec<String> {
    let copies = listed(repo, IGNORED).into_iter();
    copies
        .flat_map(|(_, copy)| ignored::secrets_in(&copy))
        .collect()
}

pub(super) fn losses(repo: &Repo) -> Vec<Loss> {
    let mut losses = Vec::new();
    for (path, copy) in listed(repo, IN_SUBMODULES) {
        let committed = repo.store.path().join(COMMITTED_IN_SUBMODULES).join(&path);
        let fate = fate(&committed, &copy, &repo.checkout.root.join(&path));
        if fate != LineFate::Kept {
            losses.push(uncommitted::loss(
                &path.to_string_lossy(),
                &fate,
                &copy,
                None,
            ));
        }
    }
    let mut ignored = listed(repo, IGNORED);
    ignored.sort_by_key(|(path, _)| !secrets::is_env_file(path));
    losses.extend(
        ignored
            .iter()
            .filter_map(|(path, copy)| ignored_loss(repo, path, copy)),
    );
    losses
}

/// A build or a test changes and removes ignored files too, so none of this holds back a FINISH.
fn ignored_loss(repo: &Repo, path: &Path, copy: &Path) -> Option<Loss> {
    let file = repo.checkout.root.join(path);
    let what = if file.symlink_metadata().is_err() {
        "is gone"
    } else if fate(Path::new(""), copy, &file) == LineFate::Kept {
        return None;
    } else {
        "has changed"
    };
    let make_dir = match path
        .parent()
        .filter(|dir| !repo.checkout.root.join(dir).exists())
    {
        Some(dir) => format!("mkdir -p {} && ", quoted(&Path::new(".").join(dir))),
        None => String::new(),
    };
    Some(Loss {
        path: path.to_string_lossy().into(),
        message: format!(
            "This ignored file {what}. To restore it: {make_dir}cp {} {}",
            quoted(copy),
            quoted(&Path::new(".").join(path))
        ),
        needs_approval: false,
    })
}

/// A file that is missing counts as empty.
fn fate(committed: &Path, theirs: &Path, now: &Path) -> LineFate {
    let is_small = |it: std::fs::Metadata| it.is_file() && it.len() <= 2 * SMALL_FILE_BYTES;
    if now.exists() && !now.metadata().is_ok_and(is_small) {
        return LineFate::Edited(0);
    }
    let contents = [committed, theirs, now].map(|file| fs::read(file).unwrap_or_default());
    if contents[1] == contents[2] {
        return LineFate::Kept;
    }
    let [committed, theirs, now] = contents.map(|bytes| text::lossy(&bytes));
    let versions = Versions {
        committed: &committed,
        theirs: &theirs,
        now: &now,
    };
    lost_lines::fate(&versions, &HashSet::new())
}

fn new_file(repo: &Repo, dir: &str, path: &Path) -> Result<PathBuf> {
    let file = repo.store.path().join(dir).join(path);
    fs::create_dir_all(file.parent().unwrap_or(&file))?;
    fs::remove_file(&file).ok();
    Ok(file)
}

/// Each copy in `dir`, after its path in the checkout.
fn listed(repo: &Repo, dir: &str) -> Vec<(PathBuf, PathBuf)> {
    let dir = repo.store.path().join(dir);
    let entries = WalkDir::new(&dir).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files
        .filter_map(|it| Some((it.path().strip_prefix(&dir).ok()?.into(), it.into_path())))
        .collect()
}
