//! Keeps track of what the work has merged from *upstream*, the branch that it is meant for.
//!
//! Work is measured from a *start tree*: the files of the *base* commit, with what the user had not
//! committed. If upstream moves on and the worker (the coding agent) merges it, what those commits
//! bring is not the worker's work. So after each *capture*, which turns the checkout's files into a
//! tree, their changes are applied to the start tree too, and the work is compared with that.
//!
//! The functions at the end find conflicts with upstream, and pack its commits for the worker to
//! merge. The *store* is Foreman's own git directory, where all new objects go.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use git2::{Blob, FileFavor, MergeFileInput, MergeFileOptions};

use super::{
    git::GitError,
    objects::{Change, Entry, Objects},
    store::Store,
};
use crate::model::{CommitId, TreeId};

/// The tip of upstream, and how much of it the work has merged.
///
/// Only Foreman names the tip, so that no commit of the worker's can pass for one of that branch.
#[derive(Default)]
pub struct Upstream(Mutex<UpstreamState>);

/// What is known of upstream. Both parts are `None` until there is something to know.
#[derive(Default)]
struct UpstreamState {
    tip: Option<CommitId>,
    merged: Option<MergedBase>,
}

impl Upstream {
    /// The newest commit of upstream that Foreman has seen.
    pub fn tip(&self) -> Option<CommitId> {
        self.state().tip.clone()
    }

    /// Records the newest commit of upstream. The store must be able to read it.
    pub fn set_tip(&self, tip: CommitId) {
        self.state().tip = Some(tip);
    }

    /// What the work had merged at the last capture, if anything.
    pub(super) fn merged(&self) -> Option<MergedBase> {
        self.state().merged.clone()
    }

    /// Works out how much of upstream the checkout's `head` has merged.
    pub(super) fn follow(
        &self,
        store: &Store,
        base: &CommitId,
        start_tree: &TreeId,
        head: &CommitId,
    ) {
        let merged = self.merged_by(store, base, start_tree, head);
        // If the history cannot be read, nothing counts as merged. Every change is then checked as
        // the worker's, which is the safe side.
        self.state().merged = merged.unwrap_or_else(|error| {
            tracing::debug!("cannot tell what {head} has merged: {error:#}");
            None
        });
    }

    fn merged_by(
        &self,
        store: &Store,
        base: &CommitId,
        start_tree: &TreeId,
        head: &CommitId,
    ) -> Result<Option<MergedBase>> {
        // There is nothing to merge until upstream is known to differ from the base.
        let Some(tip) = self.tip().filter(|tip| tip != base) else {
            return Ok(None);
        };
        let commit = store.objects()?.merge_base(head, &tip)?;
        match self.merged() {
            Some(known) if known.commit == commit => Ok(Some(known)),
            _ => MergedBase::new(store, base, start_tree, commit),
        }
    }

    fn state(&self) -> MutexGuard<'_, UpstreamState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The base's tree and the start tree, each with the changes that the work has merged.
#[derive(Clone)]
pub struct MergedBase {
    /// The newest commit of upstream that the work has.
    pub commit: CommitId,
    /// The base's tree, with the changes up to `commit`.
    pub committed: TreeId,
    /// The start tree, with the same changes.
    pub start_tree: TreeId,
}

impl MergedBase {
    /// Applies the changes up to `commit`. Returns `None` if `base` has that commit already.
    fn new(
        store: &Store,
        base: &CommitId,
        start_tree: &TreeId,
        commit: CommitId,
    ) -> Result<Option<Self>> {
        let objects = store.objects()?;
        if objects.merge_base(base, &commit)? == commit {
            return Ok(None);
        }
        Ok(Some(Self {
            committed: with_changes_of(store, &objects.tree_of(base)?, base, &commit)?,
            start_tree: with_changes_of(store, start_tree, base, &commit)?,
            commit,
        }))
    }
}

/// Returns `tree`, which goes with the commit `own`, with what a merge of `other` would bring.
pub fn with_changes_of(
    store: &Store,
    tree: &TreeId,
    own: &CommitId,
    other: &CommitId,
) -> Result<TreeId> {
    let objects = store.objects()?;
    let fork = objects.merge_base(own, other)?;
    let brought = objects.changes(&objects.tree_of(&fork)?, &objects.tree_of(other)?)?;
    apply(store, &objects, tree, &brought)
}

/// Returns `tree` with the changes that upstream has `brought`.
fn apply(store: &Store, objects: &Objects, tree: &TreeId, brought: &[Change]) -> Result<TreeId> {
    let mut edits = Vec::new();
    for change in brought {
        let own = objects.entry(tree, &change.path);
        let new = if own == change.old {
            change.new
        } else {
            // Both sides have changed the file. If it cannot be merged by lines, it stays as it is.
            union(store, objects, own, change)?.or(own)
        };
        edits.push(Change {
            path: change.path.clone(),
            old: own,
            new,
        });
    }
    edits.retain(|edit| edit.old != edit.new);
    store.with_changes(tree, &edits)
}

/// Merges upstream's `change` into the file `own`. Returns `None` unless both are text.
///
/// A conflict keeps the lines of both sides, so that whichever the worker drops shows as its edit.
fn union(
    store: &Store,
    objects: &Objects,
    own: Option<Entry>,
    change: &Change,
) -> Result<Option<Entry>> {
    let (Some(own), Some(theirs)) = (own, change.new) else {
        return Ok(None);
    };
    let sides = [change.old, Some(own), Some(theirs)];
    if sides.iter().any(|side| objects.text(*side).is_none()) {
        return Ok(None);
    }
    let ancestor = change.old.and_then(|old| objects.blob(old));
    let ours = objects.blob(own);
    let theirs = objects.blob(theirs);
    let mut options = MergeFileOptions::new();
    options.favor(FileFavor::Union);
    let merged = git2::merge_file(
        &merge_input(ancestor.as_ref()),
        &merge_input(ours.as_ref()),
        &merge_input(theirs.as_ref()),
        Some(&mut options),
    )?;
    Ok(Some(store.write_blob(own, merged.content())?))
}

/// What a merge does to one file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileMerge {
    /// The file has the change already.
    Unchanged,
    Changed,
    Conflict,
    /// It cannot be read, as in a partial clone.
    Unknown,
}

/// What merging `change` into `tree` would do. It needs no history, and writes nothing.
pub fn try_file(objects: &Objects, change: &Change, tree: &TreeId) -> Result<FileMerge> {
    let own = objects.entry(tree, &change.path);
    if own == change.new {
        return Ok(FileMerge::Unchanged);
    }
    if own == change.old {
        return Ok(FileMerge::Changed);
    }
    // One side has deleted what the other has changed.
    let (Some(own), Some(theirs)) = (own, change.new) else {
        return Ok(FileMerge::Conflict);
    };
    let ancestor = change.old.and_then(|old| objects.blob(old));
    let (Some(ours), Some(theirs)) = (objects.blob(own), objects.blob(theirs)) else {
        return Ok(FileMerge::Unknown);
    };
    if ancestor.is_none() && change.old.is_some() {
        return Ok(FileMerge::Unknown);
    }
    let merged = git2::merge_file(
        &merge_input(ancestor.as_ref()),
        &merge_input(Some(&ours)),
        &merge_input(Some(&theirs)),
        None,
    )?;
    Ok(if !merged.is_automergeable() {
        FileMerge::Conflict
    } else if merged.content() == ours.content() {
        FileMerge::Unchanged
    } else {
        FileMerge::Changed
    })
}

/// One side of a merge. A file that does not exist counts as empty.
fn merge_input<'a>(blob: Option<&'a Blob>) -> MergeFileInput<'a> {
    let mut input = MergeFileInput::new();
    input.content(blob.map_or(&[], Blob::content));
    input
}

/// The files in which a merge of the two commits has a conflict. No working file is touched.
///
/// This mode of `git merge-tree` came with git 2.38 (see its release notes).
pub fn conflicts(store: &Store, one: &CommitId, other: &CommitId) -> Result<Vec<String>> {
    let options = [
        "merge-tree",
        "--write-tree",
        "--name-only",
        "--no-messages",
        "-z",
    ];
    match store
        .git
        .bytes(&[&options[..], &[one.as_str(), other.as_str()]].concat())
    {
        Ok(_) => Ok(Vec::new()),
        // On a conflict git fails, and prints a tree and then the files ("Output" in
        // git-merge-tree(1)).
        Err(GitError::Failed { stdout, .. }) if !stdout.is_empty() => {
            let paths = stdout.split('\0').skip(1).filter(|path| !path.is_empty());
            Ok(paths.map(String::from).collect())
        }
        Err(error) => Err(error.into()),
    }
}

/// The tree of a merge of the two commits, or `None` if git cannot make one without a conflict.
pub fn clean_merge(store: &Store, one: &CommitId, other: &CommitId) -> Option<TreeId> {
    let args = ["merge-tree", "--write-tree", one.as_str(), other.as_str()];
    // git fails on a conflict, and the log has what it said.
    store.git.text(&args).ok().map(TreeId::new)
}

/// A pack file of all the objects that `tip` has beyond the history of `known`.
pub fn pack(store: &Store, tip: &CommitId, known: &CommitId) -> Result<Vec<u8>> {
    let revisions = format!("{tip}\n^{known}\n");
    let args = ["pack-objects", "--quiet", "--revs", "--stdout"];
    Ok(store.git.run_with_stdin(&args, revisions.as_bytes())?)
}
