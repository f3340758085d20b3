//! Looks into submodules with libgit2, which runs nothing that their configuration names.

use std::{collections::BTreeSet, path::Path};

use anyhow::Result;
use git2::{Repository, StatusOptions};

use super::repository::Repo;

/// Work inside a submodule that no remote has: a changed file, or the submodule's own commit.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Unshared {
    pub path: String,
    /// Tells one state of it from another.
    version: String,
}

/// All unshared work in the submodules that the run started with.
pub fn unshared(repo: &Repo) -> BTreeSet<Unshared> {
    let has_submodules = repo
        .objects()
        .is_ok_and(|objects| objects.entry(&repo.start_tree, ".gitmodules").is_some());
    if !has_submodules {
        return BTreeSet::new();
    }
    // In the action they are the worker's, and libgit2 would refuse them to root.
    // SAFETY: this sets one flag, and always to the same value.
    unsafe { git2::opts::set_verify_owner_validation(false).ok() };
    let gitmodules = format!("{}:.gitmodules", repo.start_tree);
    let declared =
        repo.store
            .git
            .config_entries(&["--blob", &gitmodules, "--get-regexp", r"\.path$"]);
    let mut found = BTreeSet::new();
    for (_, path) in declared.unwrap_or_default() {
        match unshared_in(&repo.checkout.root, &path) {
            Ok(unshared) => found.extend(unshared),
            // A submodule that is not checked out holds no work.
            Err(error) => tracing::debug!("passed over the submodule {path}: {error:#}"),
        }
    }
    found
}

fn unshared_in(root: &Path, path: &str) -> Result<Vec<Unshared>> {
    let dir = root.join(path);
    let mut submodule = Repository::open(&dir)?;
    submodule.set_workdir(&dir, false)?;
    let mut options = StatusOptions::new();
    options
        .include_untracked(true)
        .exclude_submodules(true)
        .update_index(false);
    let mut unshared = Vec::new();
    for status in &submodule.statuses(Some(&mut options))? {
        let name = String::from_utf8_lossy(status.path_bytes()).into_owned();
        if !name.contains("__pycache__") {
            let modified = dir
                .join(&name)
                .symlink_metadata()
                .and_then(|file| file.modified())
                .ok();
            unshared.push(Unshared {
                path: format!("{path}/{name}"),
                version: format!("{modified:?}"),
            });
        }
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
