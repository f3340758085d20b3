//! Deletes the objects of the store that are no longer needed.
//!
//! `git prune` would walk the whole history that the store borrows, which takes minutes in a large
//! repository. This looks only at the store's own objects.

use std::{collections::HashMap, path::PathBuf};

use anyhow::Result;
use fs_err as fs;
use git2::Oid;
use walkdir::WalkDir;

use super::{
    objects::{Objects, directory},
    store::{INDEX, Store},
};
use crate::model::TreeId;

/// Keeps `trees` with all that is in them, and nothing else.
pub(super) fn keep_only(store: &Store, trees: &[&TreeId]) -> Result<()> {
    let objects = store.objects()?;
    let mut unused = loose_objects(store, &objects);
    let mut pending: Vec<Oid> = trees
        .iter()
        .map(|tree| objects.oid(tree.as_str()))
        .collect::<Result<_>>()?;
    while let Some(tree) = pending.pop() {
        // A tree that is not the store's own has all of its files in the checkout's repository.
        if unused.remove(&tree).is_none() {
            continue;
        }
        for entry in objects.entries(Some(tree))?.into_values() {
            match directory(Some(entry)) {
                Some(subtree) => pending.push(subtree),
                None => _ = unused.remove(&entry.id),
            }
        }
    }
    // The copy of the index may name objects that are about to go.
    fs::remove_file(store.path().join(INDEX)).ok();
    for file in unused.values() {
        fs::remove_file(file)?;
        // This succeeds only for the last file of a directory.
        file.parent().map(fs::remove_dir);
    }
    Ok(())
}

/// The file of each object that the store holds itself. git names it `objects/ab/cdef…`.
fn loose_objects(store: &Store, objects: &Objects) -> HashMap<Oid, PathBuf> {
    let root = store.path().join("objects");
    let mut found = HashMap::new();
    for entry in WalkDir::new(&root).min_depth(2).into_iter().flatten() {
        let name = entry.path().strip_prefix(&root).unwrap_or(entry.path());
        if let Ok(id) = objects.oid(&name.to_string_lossy().replace('/', "")) {
            found.insert(id, entry.into_path());
        }
    }
    found
}
