//! Frees space in the store, and makes it independent of the checkout's own objects.
//!
//! The *store* is Foreman's own git directory. It holds the saved states of the work, and *borrows*
//! every object that the checkout has (`objects/info/alternates` in gitrepository-layout(5)). A
//! `git gc` or an `rm -rf .git` there can take a borrowed object away, so what a later run or the
//! user may need is copied or linked into the store.
//!
//! `git prune` would walk the whole borrowed history, which takes minutes in a large repository.
//! These functions look only at what the *base*, the commit that the work began from, lacks.

use std::{
    collections::HashSet,
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::Result;
use bstr::ByteSlice;
use fs_err as fs;
use git2::Oid;
use walkdir::WalkDir;

use super::{checkout::Checkout, store::Store};
use crate::model::CommitId;

/// Lists the ids of objects, and passes over those that a partial clone lacks (git-rev-list(1)).
const LIST: [&str; 5] = [
    "rev-list",
    "--objects",
    "--no-object-names",
    "--missing=allow-any",
    "--ignore-missing",
];
/// Packs the listed objects without a search for deltas, since speed matters more than size
/// (git-pack-objects(1)).
pub(super) const PACK: [&str; 4] = ["pack-objects", "--quiet", "--window=0", "--compression=1"];

/// Keeps all that the store's refs lead to, and deletes its other loose objects.
///
/// What it has only borrowed of that, and `base` lacks, is copied: the next `git gc` in the
/// checkout could delete it.
pub fn keep_only_refs(store: &Store, base: &CommitId) -> Result<()> {
    let not_base = format!("^{base}");
    let needed = store
        .git
        .bytes(&[&LIST[..], &["--all", &not_base]].concat())?;
    let needed: HashSet<_> = needed.lines().map(ByteSlice::to_str_lossy).collect();
    let borrowed = needed.iter().filter(|id| !loose_file(store, id).exists());
    let borrowed: String = borrowed.map(|id| format!("{id}\n")).collect();
    add_objects(store, borrowed.as_bytes())?;
    let root = store.path().join("objects");
    // An entry that cannot be listed is merely not deleted.
    for entry in WalkDir::new(&root).min_depth(2).into_iter().flatten() {
        let name = entry.path().strip_prefix(&root)?.to_string_lossy();
        // A loose object is named `ab/cdef…`, unlike the files in `pack/` and `info/`.
        let is_loose = name.find('/') == Some(2);
        if is_loose && !needed.contains(name.replace('/', "").as_str()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Copies into the store all objects that are in the history of `tips`, and not in that of `known`.
pub fn copy_history(store: &Store, tips: &[CommitId], known: &[CommitId]) -> Result<()> {
    let wanted = tips.iter().map(|id| format!("{id}\n"));
    let revisions: String = wanted
        .chain(known.iter().map(|id| format!("^{id}\n")))
        .collect();
    let list = [&LIST[..], &["--stdin"]].concat();
    add_objects(
        store,
        &store.git.run_with_stdin(&list, revisions.as_bytes())?,
    )
}

/// Copies objects into a new pack of the store. `ids` has one id on each line.
fn add_objects(store: &Store, ids: &[u8]) -> Result<()> {
    if !ids.is_empty() {
        // git adds the pack's hash and the extension to this name.
        let name = store.path().join("objects/pack/pack");
        let name = name.to_string_lossy();
        store
            .git
            .run_with_stdin(&[&PACK[..], &[&name]].concat(), ids)?;
    }
    Ok(())
}

/// Gives the store its own link to each new object of `commit` that it borrows from `checkout`.
/// That takes no time and no space, and outlasts a `git gc` there.
pub fn link_borrowed(store: &Store, checkout: &Checkout, commit: &CommitId) -> Result<()> {
    // The GitHub Action's store is on another file system, and nobody reads it after the run.
    if !store.path().starts_with(&checkout.common_dir) {
        return Ok(());
    }
    // `^!` names the commit without its parents (gitrevisions(7)).
    let range = format!("{commit}^!");
    for id in store.git.text(&[&LIST[..], &[&range]].concat())?.lines() {
        let own = loose_file(store, id);
        let borrowed = checkout.common_dir.join(own.strip_prefix(store.path())?);
        // Only a loose object is a file that can be linked.
        if !own.exists() && borrowed.is_file() {
            fs::create_dir_all(own.parent().unwrap_or(&own))?;
            fs::hard_link(borrowed, own)?;
        }
    }
    Ok(())
}

/// The space that the store itself uses for an object. It is 0 for one that it borrows.
pub fn own_bytes(store: &Store, id: Oid) -> u64 {
    let file = loose_file(store, &id.to_string());
    file.metadata().map_or(0, |file| file.len())
}

/// Deletes the store's own loose copy of an object.
pub fn delete(store: &Store, id: Oid) {
    // Several saved states may have had the object, so it may be gone already. Any other failure
    // only costs space.
    if let Err(error) = fs::remove_file(loose_file(store, &id.to_string())) {
        tracing::debug!("an object was not deleted: {error}");
    }
}

/// Writes `commits` with all their files, but without their history, as one pack.
pub fn write_pack(store: &Store, commits: &[CommitId], path: &Path) -> Result<()> {
    let commits: Vec<_> = commits.iter().map(CommitId::as_str).collect();
    let listing = store
        .git
        .bytes(&[&LIST[..], &["--no-walk"], &commits].concat())?;
    let pack = [&PACK[..], &["--stdout"]].concat();
    Ok(store.git.write_to(&pack, &listing, File::create(path)?)?)
}

/// Adds the pack that [`write_pack`] wrote of `commits`. Where a parent is gone, history then ends.
pub fn add_pack(store: &Store, commits: &[CommitId], path: &Path) -> Result<()> {
    let dir = store.path().join("objects/pack");
    fs::create_dir_all(&dir)?;
    let copy = dir.join("pack-start.pack");
    fs::copy(path, &copy)?;
    // In the GitHub Action, git runs under another account, the *reader*, which has to write the
    // index of the pack.
    store.let_the_reader_write()?;
    store.git.text(&["index-pack", &copy.to_string_lossy()])?;
    let objects = store.objects()?;
    // A commit that is listed in `shallow` counts as having no parent (gitrepository-layout(5)).
    let mut shallow = store.shallow_commits().unwrap_or_default();
    for id in commits {
        if objects
            .parent(id, 0)
            .is_some_and(|it| objects.peel(&it).is_none())
        {
            shallow.extend(format!("{id}\n").as_bytes());
        }
    }
    if !shallow.is_empty() {
        fs::write(store.path().join("shallow"), shallow)?;
    }
    Ok(())
}

/// The file that has the object `id` if the store holds it unpacked: `objects/ab/cdef…`
/// (gitrepository-layout(5)).
pub(super) fn loose_file(store: &Store, id: &str) -> PathBuf {
    let (dir, name) = id.split_at_checked(2).unwrap_or_default();
    store.path().join("objects").join(dir).join(name)
}
