//! The base as it is once the work has merged newer commits of the branch that it is meant for.
//!
//! What those commits bring is not the worker's work, so the work is compared with a tree that has it.

use anyhow::Result;
use git2::{FileFavor, MergeFileInput, MergeFileOptions};

use super::{
    objects::{Change, Entry, Objects},
    store::Store,
};
use crate::model::{CommitId, TreeId};

/// The base and the start tree, each with the changes of `commit`.
#[derive(Clone)]
pub struct MergedBase {
    /// The newest commit of that branch which the work has.
    pub commit: CommitId,
    pub committed: TreeId,
    pub start_tree: TreeId,
}

impl MergedBase {
    /// `None` if `base` has `commit` already.
    pub fn new(
        store: &Store,
        (base, start_tree): (&CommitId, &TreeId),
        commit: CommitId,
    ) -> Result<Option<Self>> {
        let objects = store.objects()?;
        let fork = objects.merge_base(base, &commit)?;
        if fork == commit {
            return Ok(None);
        }
        let brought = objects.changes(&objects.tree_of(&fork)?, &objects.tree_of(&commit)?)?;
        Ok(Some(Self {
            committed: apply(store, &objects, &objects.tree_of(base)?, &brought)?,
            start_tree: apply(store, &objects, start_tree, &brought)?,
            commit,
        }))
    }
}

fn apply(store: &Store, objects: &Objects, tree: &TreeId, brought: &[Change]) -> Result<TreeId> {
    let mut edits = Vec::new();
    for change in brought {
        let own = objects.entry(tree, &change.path);
        let new = if own == change.old {
            change.new
        } else {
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

/// A conflict keeps the lines of both sides, so that whichever the worker drops shows as its edit.
/// `None` unless both sides are text.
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
    let blobs = sides.map(|side| objects.blob(side?));
    let [ancestor, ours, theirs] = blobs.each_ref().map(|blob| {
        let mut input = MergeFileInput::new();
        input.content(blob.as_ref().map_or(&[], git2::Blob::content));
        input
    });
    let mut options = MergeFileOptions::new();
    options.favor(FileFavor::Union);
    let merged = git2::merge_file(&ancestor, &ours, &theirs, Some(&mut options))?;
    Ok(Some(store.write_blob(own, merged.content())?))
}
