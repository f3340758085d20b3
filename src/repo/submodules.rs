//! Looks for work inside submodules, which a tree of the checkout records only as a commit id.
//!
//! Such work cannot be saved in a patch or a push, so Foreman compares what is there with what was
//! there at the start. The user's own uncommitted files are copied, in case the worker (the coding
//! agent) destroys them.
//!
//! This uses libgit2, which unlike `git` runs nothing that a submodule's configuration names.

use std::{
    collections::BTreeSet,
    path::{Component, Path, PathBuf},
};

use anyhow::Result;
use git2::{FileMode, Oid, Repository, StatusOptions, build::CheckoutBuilder};
use walkdir::WalkDir;

use super::{checkout::Checkout, objects::as_path, repository::Repo};
use crate::paths::{self, PathKind};

/// Work inside a submodule that no remote has: a changed file, or the submodule's own commit.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Unshared {
    /// The file or the submodule, from the checkout's root.
    pub path: String,
    /// Tells one state of the work from another: the file's modification time, or the commit's id.
    version: String,
}

/// A file of a submodule that differs from its commit.
pub struct UncommittedFile {
    /// The file's path from the checkout's root.
    pub path: PathBuf,
    /// The file's content in the submodule's commit. It is empty for a new file.
    pub committed: Vec<u8>,
}

/// All unshared work in the submodules that the run started with.
pub fn unshared(repo: &Repo) -> BTreeSet<Unshared> {
    in_each(repo, unshared_in).into_iter().collect()
}

/// The changed and the new files of the submodules that the run started with.
pub fn uncommitted_files(repo: &Repo) -> Vec<UncommittedFile> {
    in_each(repo, uncommitted_in)
}

/// The submodules that are checked out at another commit than the checkout's index names.
pub fn out_of_step(checkout: &Checkout) -> Vec<String> {
    let Ok(repository) = Repository::open(&checkout.root) else {
        return Vec::new();
    };
    let all = repository.submodules().unwrap_or_default().into_iter();
    all.filter(|it| it.workdir_id().is_some() && it.workdir_id() != it.index_id())
        .map(|it| it.path().display().to_string())
        .collect()
}

/// Writes the files of `commit`, of the submodule at `dir`, into the new directory `target`.
pub fn export(dir: &Path, commit: Oid, target: &Path) -> Result<()> {
    trust_any_owner();
    let submodule = open(dir)?;
    let mut options = CheckoutBuilder::new();
    options.target_dir(target).force().update_index(false);
    fs_err::create_dir_all(target)?;
    Ok(submodule.checkout_tree(&submodule.find_object(commit, None)?, Some(&mut options))?)
}

/// The files that the submodule at `dir` tracks, with those of the submodules in it, by their paths
/// from `dir`.
///
/// If it cannot be read as a repository, that is every file outside a `.git`.
pub fn tracked_files(dir: &Path) -> Vec<PathBuf> {
    trust_any_owner();
    let index = open(dir).and_then(|submodule| Ok(submodule.index()?));
    let Ok(index) = index else {
        let walk = WalkDir::new(dir).follow_root_links(false).into_iter();
        let entries = walk.filter_entry(|it| it.file_name() != ".git").flatten();
        let paths = entries.filter_map(|it| Some(it.path().strip_prefix(dir).ok()?.into()));
        return paths.collect();
    };
    let mut files = Vec::new();
    for entry in index.iter() {
        let path = as_path(&entry.path);
        // The index is not checked, and a path that is not a plain one could lead in a circle.
        let is_plain = path
            .components()
            .all(|it| matches!(it, Component::Normal(_)));
        let nested = dir.join(path);
        if entry.mode == u32::from(FileMode::Commit) && is_plain && !nested.is_symlink() {
            files.extend(tracked_files(&nested).iter().map(|it| path.join(it)));
        }
        files.push(path.into());
    }
    files
}

/// In the GitHub Action the submodules belong to the worker's account, and libgit2 would refuse to
/// open them for Foreman, which is root (seen in git2 0.22).
pub(super) fn trust_any_owner() {
    // If the call fails, that refusal follows. SAFETY: this sets one flag, and always to the same
    // value.
    unsafe { git2::opts::set_verify_owner_validation(false).ok() };
}

fn uncommitted_in(submodule: &Repository, path: &str) -> Result<Vec<UncommittedFile>> {
    let tree = submodule.head()?.peel_to_tree()?;
    let mut files = Vec::new();
    for name in changed_files(submodule)? {
        // The commit lacks a new file, and a partial clone may lack the content of an old one.
        let entry = tree.get_path(name.as_ref());
        let blob = entry.and_then(|entry| submodule.find_blob(entry.id()));
        files.push(UncommittedFile {
            path: Path::new(path).join(&name),
            committed: blob.map_or(Vec::new(), |blob| blob.content().to_vec()),
        });
    }
    Ok(files)
}

/// What `look` finds in each submodule, given the submodule and its path.
fn in_each<T>(repo: &Repo, look: impl Fn(&Repository, &str) -> Result<Vec<T>>) -> Vec<T> {
    // The user's `.gitmodules` may be malformed, which is no reason to refuse a run.
    let paths = declared_paths(repo).unwrap_or_else(|error| {
        tracing::debug!("passed over all submodules: {error:#}");
        Vec::new()
    });
    if paths.is_empty() {
        return Vec::new();
    }
    trust_any_owner();
    let mut found = Vec::new();
    for path in paths {
        match open(&repo.checkout.root.join(&path)).and_then(|it| look(&it, &path)) {
            Ok(items) => found.extend(items),
            // A submodule that is not checked out holds no work.
            Err(error) => tracing::debug!("passed over the submodule {path}: {error:#}"),
        }
    }
    found
}

/// The paths that `.gitmodules` named at the start of the run (gitmodules(5)).
fn declared_paths(repo: &Repo) -> Result<Vec<String>> {
    if repo
        .objects()?
        .entry(&repo.start_tree, ".gitmodules")
        .is_none()
    {
        return Ok(Vec::new());
    }
    let gitmodules = format!("{}:.gitmodules", repo.start_tree);
    let query = ["--blob", &gitmodules, "--get-regexp", r"\.path$"];
    let entries = repo.store.git.config_entries(&query)?;
    Ok(entries.into_iter().map(|(_key, path)| path).collect())
}

/// Opens the submodule with `dir` as its working tree, whatever its configuration says.
fn open(dir: &Path) -> Result<Repository> {
    let mut submodule = Repository::open(dir)?;
    // With `false`, the change is not written to the submodule's files.
    submodule.set_workdir(dir, false)?;
    Ok(submodule)
}

/// The files that differ from the submodule's commit, the untracked ones too, but for caches.
fn changed_files(submodule: &Repository) -> Result<Vec<String>> {
    let mut options = StatusOptions::new();
    options
        .include_untracked(true)
        .recurse_untracked_dirs(true)
        .exclude_submodules(true)
        .update_index(false);
    let statuses = submodule.statuses(Some(&mut options))?;
    let mut names = Vec::new();
    for entry in statuses.iter() {
        let name = String::from_utf8_lossy(entry.path_bytes()).into_owned();
        // Somebody chose to track a tracked file, whatever its name. But Python rewrites those in
        // `__pycache__` by itself.
        let is_a_cache = if entry.status().is_wt_new() {
            paths::is_cached(&name)
        } else {
            paths::along(&name).any(|it| it.is_dir && it.kind == PathKind::Bytecode)
        };
        if !is_a_cache {
            names.push(name);
        }
    }
    Ok(names)
}

fn unshared_in(submodule: &Repository, path: &str) -> Result<Vec<Unshared>> {
    let dir = submodule.workdir().unwrap_or(submodule.path());
    let mut unshared = Vec::new();
    for name in changed_files(submodule)? {
        let modified = dir
            .join(&name)
            .symlink_metadata()
            .and_then(|it| it.modified());
        unshared.push(Unshared {
            path: format!("{path}/{name}"),
            version: format!("{:?}", modified.ok()),
        });
    }
    // The commit is unshared if no remote-tracking branch has it.
    let head = submodule.head()?.peel_to_commit()?.id();
    let mut unpushed = submodule.revwalk()?;
    unpushed.push(head)?;
    unpushed.hide_glob("refs/remotes/*")?;
    if unpushed.next().is_some() {
        unshared.push(Unshared {
            path: path.to_owned(),
            version: head.to_string(),
        });
    }
    Ok(unshared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tracked_file_with_the_name_of_a_cache_is_work() {
        let dir = tempfile::tempdir().unwrap();
        let submodule = Repository::init(dir.path()).unwrap();
        for name in ["tracked.pyc", "untracked.pyc"] {
            fs_err::write(dir.path().join(name), "x").unwrap();
        }
        let mut index = submodule.index().unwrap();
        index.add_path("tracked.pyc".as_ref()).unwrap();
        index.write().unwrap();
        assert_eq!(changed_files(&submodule).unwrap(), ["tracked.pyc"]);
    }
}
