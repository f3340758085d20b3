//! Looks into submodules with libgit2, which runs nothing that their configuration names.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use git2::{Repository, StatusOptions};

use super::repository::Repo;
use crate::paths;

/// Work inside a submodule that no remote has: a changed file, or the submodule's own commit.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Unshared {
    pub path: String,
    /// Tells one state of it from another.
    version: String,
}

/// A file of a submodule that differs from its commit.
pub struct UncommittedFile {
    /// From the checkout's root.
    pub path: PathBuf,
    /// Empty for a new file.
    pub committed: Vec<u8>,
}

/// All unshared work in the submodules that the run started with.
pub fn unshared(repo: &Repo) -> BTreeSet<Unshared> {
    in_each(repo, unshared_in).into_iter().collect()
}

pub fn uncommitted_files(repo: &Repo) -> Vec<UncommittedFile> {
    in_each(repo, |submodule, path| {
        let tree = submodule.head()?.peel_to_tree()?;
        let content = |name: &str| {
            let blob = submodule.find_blob(tree.get_path(name.as_ref()).ok()?.id());
            Some(blob.ok()?.content().to_vec())
        };
        let files = changed_files(submodule)?
            .into_iter()
            .map(|name| UncommittedFile {
                path: Path::new(path).join(&name),
                committed: content(&name).unwrap_or_default(),
            });
        Ok(files.collect())
    })
}

/// What `look` finds in each submodule, given the submodule and its path.
fn in_each<T>(repo: &Repo, look: impl Fn(&Repository, &str) -> Result<Vec<T>>) -> Vec<T> {
    let has_submodules = repo
        .objects()
        .is_ok_and(|objects| objects.entry(&repo.start_tree, ".gitmodules").is_some());
    if !has_submodules {
        return Vec::new();
    }
    // In the action they are the worker's, and libgit2 would refuse them to root.
    // SAFETY: this sets one flag, and always to the same value.
    unsafe { git2::opts::set_verify_owner_validation(false).ok() };
    let gitmodules = format!("{}:.gitmodules", repo.start_tree);
    let declared =
        repo.store
            .git
            .config_entries(&["--blob", &gitmodules, "--get-regexp", r"\.path$"]);
    let mut found = Vec::new();
    for (_, path) in declared.unwrap_or_default() {
        match open(&repo.checkout.root.join(&path)).and_then(|it| look(&it, &path)) {
            Ok(items) => found.extend(items),
            // A submodule that is not checked out holds no work.
            Err(error) => tracing::debug!("passed over the submodule {path}: {error:#}"),
        }
    }
    found
}

fn open(dir: &Path) -> Result<Repository> {
    let mut submodule = Repository::open(dir)?;
    submodule.set_workdir(dir, false)?;
    Ok(submodule)
}

fn changed_files(submodule: &Repository) -> Result<Vec<String>> {
    let mut options = StatusOptions::new();
    options
        .include_untracked(true)
        .recurse_untracked_dirs(true)
        .exclude_submodules(true)
        .update_index(false);
    let statuses = submodule.statuses(Some(&mut options))?;
    let names = statuses
        .iter()
        .map(|it| String::from_utf8_lossy(it.path_bytes()).into_owned());
    Ok(names.filter(|name| !paths::is_cached(name)).collect())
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
