//! Frees space in the store, and makes it independent of the checkout's own objects.
//!
//! `git prune` would walk the whole history that the store borrows, which takes minutes in a large
//! repository. This looks only at what the base lacks.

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

use super::store::Store;
use crate::model::CommitId;

/// A partial clone lacks some objects, and speed matters more than size.
const LIST: [&str; 5] = [
    "rev-list",
    "--objects",
    "--no-object-names",
    "--missing=allow-any",
    "--ignore-missing",
];
const PACK: [&str; 4] = ["pack-objects", "--quiet", "--window=0", "--compression=1"];

/// Keeps all that the store's refs lead to, and nothing else. What it has only borrowed of that,
/// and `base` lacks, is copied: the next `git gc` in the checkout could delete it.
pub fn keep_only_refs(store: &Store, base: &CommitId) -> Result<()> {
    let not_base = format!("^{base}");
    let needed = store
        .git
        .bytes(&[&LIST[..], &["--all", &not_base]].concat())?;
    let needed: HashSet<_> = needed.lines().map(ByteSlice::to_str_lossy).collect();
    let borrowed = needed.iter().filter(|id| !loose_file(store, id).exists());
    let borrowed: String = borrowed.map(|id| format!("{id}\n")).collect();
    if !borrowed.is_empty() {
        let name = store.path().join("objects/pack/pack");
        let name = name.to_string_lossy();
        let pack = [&PACK[..], &[&name]].concat();
        store.git.run_with_stdin(&pack, borrowed.as_bytes())?;
    }
    let root = store.path().join("objects");
    for entry in WalkDir::new(&root).min_depth(2).into_iter().flatten() {
        let name = entry.path().strip_prefix(&root)?.to_string_lossy();
        let is_loose = name.find('/') == Some(2);
        if is_loose && !needed.contains(name.replace('/', "").as_str()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// The space that the store itself uses for an object. It is 0 for one that it borrows.
pub fn own_bytes(store: &Store, id: Oid) -> u64 {
    let file = loose_file(store, &id.to_string());
    file.metadata().map_or(0, |file| file.len())
}

pub fn delete(store: &Store, id: Oid) {
    fs::remove_file(loose_file(store, &id.to_string())).ok();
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

/// Adds the pack that [`write_pack`] wrote of `commits`. Their history then ends with them.
pub fn add_pack(store: &Store, commits: &[CommitId], path: &Path) -> Result<()> {
    let dir = store.path().join("objects/pack");
    fs::create_dir_all(&dir)?;
    let copy = dir.join("pack-start.pack");
    fs::copy(path, &copy)?;
    let shallow: String = commits.iter().map(|id| format!("{id}\n")).collect();
    fs::write(store.path().join("shallow"), shallow)?;
    store.let_the_reader_write()?;
    store.git.text(&["index-pack", &copy.to_string_lossy()])?;
    Ok(())
}

/// git names it `objects/ab/cdef…`.
fn loose_file(store: &Store, id: &str) -> PathBuf {
    let (dir, name) = id.split_at_checked(2).unwrap_or_default();
    store.path().join("objects").join(dir).join(name)
}
