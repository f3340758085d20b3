//! The checkout's branches, stashes and worktrees at one moment.

use std::{collections::BTreeSet, io::Read, path::Path};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{objects::Objects, repository::Repo};
use crate::{model::CommitId, util::open_plain_file};

pub const STASH: &str = "refs/stash";
pub const BRANCHES: &str = "refs/heads/";
pub const WORKTREES: &str = "worktrees/";
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Empty if the git directory cannot be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Refs(pub BTreeSet<Ref>);

/// A ref, one entry of the stash, or a worktree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ref {
    /// From the git directory, such as `refs/heads/main` or `worktrees/fix`.
    pub name: String,
    /// Empty for a worktree.
    pub id: CommitId,
}

impl Refs {
    pub fn read(repo: &Repo) -> Self {
        let listing = repo.store.checkout_refs().unwrap_or_default();
        let listed = listing.lines().filter_map(|line| line.split_once(' '));
        let mut refs: BTreeSet<_> = listed.map(|(id, name)| Ref::new(name, id)).collect();
        if refs.iter().any(|it| it.name == STASH) {
            refs.extend(stashes(repo).iter().map(|id| Ref::new(STASH, id.as_str())));
        }
        let worktrees = repo.checkout.common_dir.join(WORKTREES).read_dir();
        for entry in worktrees.into_iter().flatten().flatten() {
            let name = format!("{WORKTREES}{}", entry.file_name().to_string_lossy());
            refs.insert(Ref::new(&name, ""));
        }
        Self(refs)
    }

    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Ref> {
        self.0.iter().filter(move |it| it.name.starts_with(prefix))
    }

    /// Those that `other` does not have, or has at another commit.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        Self(self.0.difference(&other.0).cloned().collect())
    }

    /// The commits that they lead to, as far as those can be read.
    pub fn commits(&self, objects: &Objects) -> Vec<CommitId> {
        let ids = self.0.iter().filter_map(|it| objects.peel(&it.id));
        ids.collect()
    }
}

impl Ref {
    fn new(name: &str, id: &str) -> Self {
        Self {
            name: name.into(),
            id: CommitId::new(id),
        }
    }
}

/// Newest first, as `git stash list` numbers them.
pub(super) fn stashes(repo: &Repo) -> Vec<CommitId> {
    let listing = repo.store.on_checkout.text(&["rev-list", "-g", STASH]);
    let listing = listing.unwrap_or_default();
    listing.lines().map(CommitId::new).collect()
}

/// The full name of the branch that `it` is, or that a stash was made on.
pub fn branch_of(objects: &Objects, it: &Ref) -> Option<String> {
    if it.name != STASH {
        return Some(it.name.clone());
    }
    // It begins `WIP on main: ` or `On main: `.
    let subject = objects.subject(&it.id).ok()?;
    let name = subject.split_once(':')?.0.rsplit(' ').next()?;
    Some(format!("{BRANCHES}{name}"))
}

/// Whether a worktree belongs to someone who works beside this run: it was there at the start, or
/// another Foreman has run in it.
pub(super) fn is_someone_elses(repo: &Repo, worktree: &Ref, at_start: &Refs) -> bool {
    let git_dir = repo.checkout.common_dir.join(&worktree.name);
    at_start.0.contains(worktree) || git_dir.join(super::checkout::LOCK_FILE).exists()
}

/// The branches that are checked out in those worktrees, and that move without the worker.
pub fn branches_of_others(repo: &Repo, now: &Refs, at_start: &Refs) -> Vec<String> {
    let common_dir = &repo.checkout.common_dir;
    let others = now.under(WORKTREES);
    let others = others.filter(|worktree| is_someone_elses(repo, worktree, at_start));
    let git_dirs = others.map(|it| common_dir.join(&it.name));
    git_dirs
        .chain([common_dir.clone()])
        .filter(|git_dir| *git_dir != repo.checkout.git_dir)
        .filter_map(|git_dir| {
            let head = read_git_file(&git_dir.join("HEAD"));
            Some(head.strip_prefix(b"ref: ")?.trim().to_str_lossy().into())
        })
        .collect()
}

/// Empty if it is missing, or is no plain file.
pub(super) fn read_git_file(path: &Path) -> Vec<u8> {
    let mut content = Vec::new();
    if let Some(file) = open_plain_file(path) {
        file.take(MAX_FILE_BYTES).read_to_end(&mut content).ok();
    }
    content
}
