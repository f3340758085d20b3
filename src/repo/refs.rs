//! The checkout's branches, tags, stashes and worktrees at one moment.
//!
//! A run lists them at its start and again after the worker (the coding agent) has run. What is new
//! may be work that the worker left outside the checkout's files, and what is gone may be a loss to
//! the user.

use std::{
    collections::BTreeSet,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{
    checkout::entries_of,
    objects::{Objects, as_path},
    repository::Repo,
};
use crate::{model::CommitId, util::open_plain_file};

pub const STASH: &str = "refs/stash";
pub const BRANCHES: &str = "refs/heads/";
pub const REMOTES: &str = "refs/remotes/";
/// The directory in `.git` that has an entry for each linked worktree (gitrepository-layout(5)).
pub const WORKTREES: &str = "worktrees/";
/// The most that is read of a file in `.git`, which a worker can make as large as it likes.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Every ref, entry of the stash and linked worktree of a repository.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Refs(pub BTreeSet<Ref>);

/// A ref, one entry of the stash, or a worktree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ref {
    /// The path from the git directory, such as `refs/heads/main` or `worktrees/fix`.
    pub name: String,
    /// The object that the ref names. It is empty for a worktree.
    pub id: CommitId,
}

impl Refs {
    /// Lists the refs before a worker has run. A failure is an error here, since without this list
    /// the user's refs could not be told from the worker's.
    pub fn read(repo: &Repo) -> Result<Self> {
        let listing = repo.store.checkout_refs();
        let listing = listing.context("cannot list the checkout's branches")?;
        Ok(Self::from_listing(repo, &listing))
    }

    /// Lists the refs once a worker has run. If it has deleted or broken `.git`, there are none.
    pub fn read_after_a_worker(repo: &Repo) -> Self {
        let listing = repo.store.checkout_refs().unwrap_or_else(|error| {
            tracing::debug!("the checkout's refs cannot be read: {error:#}");
            String::new()
        });
        Self::from_listing(repo, &listing)
    }

    /// Adds the older stashes and the worktrees to `listing`, whose lines are `ID NAME`.
    fn from_listing(repo: &Repo, listing: &str) -> Self {
        let listed = listing.lines().filter_map(|line| line.split_once(' '));
        let mut refs: BTreeSet<_> = listed.map(|(id, name)| Ref::new(name, id)).collect();
        // All entries of the stash get the same name, and differ only in their ids.
        if refs.iter().any(|it| it.name == STASH) {
            refs.extend(stashes(repo).iter().map(|id| Ref::new(STASH, id.as_str())));
        }
        for entry in entries_of(&repo.checkout.common_dir.join(WORKTREES)) {
            let name = format!("{WORKTREES}{}", entry.file_name().to_string_lossy());
            refs.insert(Ref::new(&name, ""));
        }
        Self(refs)
    }

    /// The refs whose names begin with `prefix`.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a Ref> {
        self.0.iter().filter(move |it| it.name.starts_with(prefix))
    }

    /// Whether there is a ref of this full `name`.
    pub fn has_name(&self, name: &str) -> bool {
        self.0.iter().any(|it| it.name == name)
    }

    /// A copy with only the refs whose names begin with one of `prefixes`.
    #[must_use]
    pub fn only(&self, prefixes: &[&str]) -> Self {
        let refs = prefixes.iter().flat_map(|prefix| self.under(prefix));
        Self(refs.cloned().collect())
    }

    /// The refs that `other` does not have, or has at another commit.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        Self(self.0.difference(&other.0).cloned().collect())
    }

    /// The commits that the refs lead to, as far as those can be read.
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

/// The entries of the stash, newest first, as `git stash list` numbers them.
///
/// The ref names only the newest, and the others are in its log (git-stash(1)).
pub(super) fn stashes(repo: &Repo) -> Vec<CommitId> {
    match repo.store.on_checkout.text(&["rev-list", "-g", STASH]) {
        Ok(listing) => listing.lines().map(CommitId::new).collect(),
        // The log may name a commit that is gone, which is no reason to end the run.
        Err(error) => {
            tracing::debug!("the stashes cannot be listed: {error}");
            Vec::new()
        }
    }
}

/// The full name of the branch that `it` is, or that a stash was made on. `None` for a stash that
/// was made on no branch.
pub fn branch_of(objects: &Objects, it: &Ref) -> Option<String> {
    if it.name != STASH {
        return Some(it.name.clone());
    }
    // A stash's subject begins `WIP on main: `, `On main: ` or `On (no branch): ` (git-stash(1)).
    let subject = objects.subject(&it.id).ok()?;
    let (before, _) = subject.split_once(':')?;
    let name = before.rsplit(' ').next()?;
    (!before.ends_with("(no branch)")).then(|| format!("{BRANCHES}{name}"))
}

/// The top of the linked worktree that has `git_dir`.
pub(super) fn worktree_root(git_dir: &Path) -> PathBuf {
    // `gitdir` has the path of the worktree's `.git` file (gitrepository-layout(5)).
    let link = read_git_file(&git_dir.join("gitdir"));
    let dot_git = git_dir.join(as_path(link.trim()));
    dot_git.with_file_name("").components().collect()
}

/// The full name of the branch that `HEAD` is on, or `None` if it is detached.
pub fn current_branch(git_dir: &Path) -> Option<String> {
    let head = read_git_file(&git_dir.join("HEAD"));
    Some(head.strip_prefix(b"ref: ")?.trim().to_str_lossy().into())
}

/// The content of a file in `.git`. It is empty if the file is missing, or if a worker has put a
/// link or a pipe in its place.
pub(super) fn read_git_file(path: &Path) -> Vec<u8> {
    let mut content = Vec::new();
    if let Some(file) = open_plain_file(path)
        && let Err(error) = file.take(MAX_FILE_BYTES).read_to_end(&mut content)
    {
        // These files only lead to stray work, and the checkout's own must still be saved.
        tracing::debug!("cannot read all of {}: {error}", path.display());
    }
    content
}
