//! Reads and compares git trees, blobs and commits, with libgit2.
//!
//! All of Foreman's questions about what the work changed are answered here, from trees and never
//! from working files. The objects come from the *store*, Foreman's own git directory, which also
//! borrows the checkout's. Any of them may be missing: a partial or shallow clone lacks some, and a
//! worker (the coding agent) can delete others. Lookups of one thing answer that with `None`, and
//! comparisons with an error.

use std::{
    borrow::Cow,
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use git2::{FileMode, ObjectFormat, ObjectType, Odb, Oid, Repository, RepositoryOpenFlags, Sort};

use super::comparisons::Comparisons;
use crate::{
    model::{CommitId, TreeId},
    text,
};

/// The size of the largest file that Foreman compares by lines or parses.
const MAX_TEXT_BYTES: usize = 4 * 1024 * 1024;
/// A directory with more entries than this is kept in memory after a lookup. libgit2 keeps only
/// trees of up to 4 kB (its `cache.c`), and would read a larger one again for each of its files.
const MAX_SMALL_DIR_ENTRIES: usize = 40;
/// How many large directories are kept. Lookups come in order of path, and so need few at a time.
const MAX_LARGE_DIRS: usize = 32;

/// Read access to the git objects of the store and of the checkout.
pub struct Objects {
    repository: Repository,
    /// The entries of the large directories that were looked into lately, by name.
    large_dirs: RefCell<HashMap<Oid, HashMap<Vec<u8>, Entry>>>,
    comparisons: Arc<Comparisons>,
}

/// What a tree holds at one path: a file, a link, a submodule or a directory.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct Entry {
    pub id: Oid,
    /// git's mode, such as `0o100644` for a plain file.
    pub mode: i32,
}

/// A path that differs between two trees. A side is `None` where the path does not exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: BString,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// A directory whose two versions are still to be compared.
struct PendingDir {
    /// The directory's path, which is empty for the root and otherwise ends in `/`.
    prefix: Vec<u8>,
    old: Option<Oid>,
    new: Option<Oid>,
}

impl PendingDir {
    /// The change at the path of `entry`. It is added to `changes`, with no sides, if it is new.
    fn change_at<'a>(
        &self,
        changes: &'a mut BTreeMap<Vec<u8>, Change>,
        entry: &git2::TreeEntry,
    ) -> &'a mut Change {
        let name = entry.name_bytes();
        changes.entry(name.to_vec()).or_insert_with(|| Change {
            path: [&self.prefix, name].concat().into(),
            old: None,
            new: None,
        })
    }
}

/// A directory that a walk is part of the way through.
struct OpenDir<'a> {
    tree: git2::Tree<'a>,
    /// The position of the next entry to visit.
    next: usize,
    /// The length of the directory's path, with its final `/`.
    prefix_bytes: usize,
}

impl OpenDir<'_> {
    /// Returns the next entry, and appends its name to `path`.
    fn advance(&mut self, path: &mut Vec<u8>) -> Option<Entry> {
        let entry = self.tree.get(self.next)?;
        self.next += 1;
        path.extend_from_slice(entry.name_bytes());
        Some(Entry::of(&entry))
    }
}

impl Entry {
    /// Whether this is a regular file, executable or not.
    pub fn is_file(self) -> bool {
        // These are `S_IFMT` and `S_IFREG` of inode(7): the bits of the type, and a regular file.
        self.mode & 0o170_000 == 0o100_000
    }

    pub fn is_executable(self) -> bool {
        self.mode == i32::from(FileMode::BlobExecutable)
    }

    pub fn is_symlink(self) -> bool {
        self.mode == i32::from(FileMode::Link)
    }

    pub fn is_submodule(self) -> bool {
        self.mode == i32::from(FileMode::Commit)
    }

    pub fn is_tree(self) -> bool {
        self.mode == i32::from(FileMode::Tree)
    }

    fn of(entry: &git2::TreeEntry) -> Self {
        Self {
            id: entry.id(),
            mode: entry.filemode(),
        }
    }
}

impl Change {
    /// The path as text. Bytes that are not UTF-8 are replaced.
    pub fn name(&self) -> Cow<'_, str> {
        self.path.to_str_lossy()
    }

    /// The exact path, from the checkout's root.
    pub fn relative_path(&self) -> &Path {
        as_path(&self.path)
    }

    /// The change that undoes this one.
    #[must_use]
    pub fn reversed(&self) -> Self {
        Self {
            path: self.path.clone(),
            old: self.new,
            new: self.old,
        }
    }
}

/// A path as git gives it, which need not be UTF-8.
pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// `path`, and each directory that it lies in, with a final `/`.
pub(super) fn with_its_dirs(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let dirs = path.find_iter("/").map(|slash| &path[..=slash]);
    dirs.chain([path])
}

impl Objects {
    fn new(repository: Repository, comparisons: Arc<Comparisons>) -> Self {
        Self {
            repository,
            large_dirs: RefCell::default(),
            comparisons,
        }
    }

    /// Opens the `store`. All that open it share its earlier `comparisons`.
    pub(super) fn open(store: &Path, comparisons: &Arc<Comparisons>) -> Result<Self> {
        // `open_bare` would not read the `shallow` file, which says where the history of a shallow
        // clone ends (gitrepository-layout(5)).
        let flags = RepositoryOpenFlags::BARE
            | RepositoryOpenFlags::NO_SEARCH
            | RepositoryOpenFlags::NO_DOTGIT;
        // The empty array lists the directories at which a search would stop.
        let repository = Repository::open_ext(store, flags, [store; 0]);
        let repository = repository.context("cannot open Foreman's copy of the repository")?;
        Ok(Self::new(repository, comparisons.clone()))
    }

    /// Opens an object directory alone, whatever the settings of its repository. `format` is the
    /// name of its hash function.
    pub(super) fn in_dir(dir: &Path, format: &str) -> Result<Self> {
        let objects = Odb::new_ext(match format {
            "sha256" => ObjectFormat::Sha256,
            _ => ObjectFormat::Sha1,
        })?;
        objects.add_disk_alternate(&dir.to_string_lossy())?;
        Ok(Self::new(Repository::from_odb(objects)?, Arc::default()))
    }

    /// Adds an object to the store, unless it can be read there already.
    pub(super) fn write(&self, kind: ObjectType, content: &[u8]) -> Result<Oid> {
        Ok(self.repository.odb()?.write(kind, content)?)
    }

    /// Whether the object `id`, which may also be a tag's, is there.
    pub fn has(&self, id: &CommitId) -> bool {
        let id = self.oid(id.as_str());
        id.is_ok_and(|id| self.repository.odb().is_ok_and(|odb| odb.exists(id)))
    }

    /// Foreman's name with the time of `commit`, as git writes a committer.
    pub fn committer_like(&self, commit: &CommitId) -> Result<String> {
        let seconds = self.commit(commit)?.time().seconds();
        Ok(format!("Foreman <foreman@example.invalid> {seconds} +0000"))
    }

    fn oid(&self, hex: &str) -> Result<Oid> {
        Ok(Oid::from_str_ext(hex, self.repository.object_format())?)
    }

    pub fn commit(&self, id: &CommitId) -> Result<git2::Commit<'_>> {
        Ok(self.repository.find_commit(self.oid(id.as_str())?)?)
    }

    /// The commit that `id`, which may be a tag's, leads to. `None` if it cannot be read.
    pub fn peel(&self, id: &CommitId) -> Option<CommitId> {
        let object = found(
            self.repository
                .find_object(self.oid(id.as_str()).ok()?, None),
        )?;
        Some(CommitId::new(
            object.peel_to_commit().ok()?.id().to_string(),
        ))
    }

    /// The parent of a commit at `index`, counted from 0. `None` if it has none there, or cannot be
    /// read.
    pub fn parent(&self, id: &CommitId, index: usize) -> Option<CommitId> {
        let parent = self.commit(id).ok()?.parent_id(index).ok()?;
        Some(CommitId::new(parent.to_string()))
    }

    /// The first paragraph of the commit's message.
    pub fn subject(&self, id: &CommitId) -> Result<String> {
        let commit = self.commit(id)?;
        Ok(commit
            .summary_bytes()
            .unwrap_or_default()
            .to_str_lossy()
            .into_owned())
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(TreeId::new(self.commit(commit)?.tree_id().to_string()))
    }

    /// What `tree` has at `path`. `None` if it has nothing there, or cannot be read.
    pub fn entry(&self, tree: &TreeId, path: impl AsRef<[u8]>) -> Option<Entry> {
        let mut names = path.as_ref().split_str("/");
        let mut entry = self.entry_in_dir(self.oid(tree.as_str()).ok()?, names.next()?)?;
        for name in names {
            let dir = directory(Some(entry))?;
            // A directory's path may end in `/`.
            if !name.is_empty() {
                entry = self.entry_in_dir(dir, name)?;
            }
        }
        Some(entry)
    }

    /// The name and the entry of all that `tree` has directly in `dir`, which is empty for the root.
    pub fn list_dir(&self, tree: &TreeId, dir: impl AsRef<[u8]>) -> Vec<(String, Entry)> {
        let id = match dir.as_ref() {
            [] => self.oid(tree.as_str()).ok(),
            path => directory(self.entry(tree, path)),
        };
        let Some(listing) = id.and_then(|id| found(self.repository.find_tree(id))) else {
            return Vec::new();
        };
        let entries = listing.iter();
        entries
            .map(|it| (text::lossy(it.name_bytes()), Entry::of(&it)))
            .collect()
    }

    /// The text of the file at `path` in `tree`, which a person wrote, if there is such a file. It is
    /// an error if that is over `limit` bytes, or is not text.
    pub fn read_file(&self, tree: &TreeId, path: &str, limit: usize) -> Result<Option<String>> {
        let Some(entry) = self.entry(tree, path).filter(|it| it.is_file()) else {
            return Ok(None);
        };
        let blob = self.blob(entry).with_context(|| {
            format!("this clone lacks a version of {path}: fetch it, or clone without `--filter`")
        })?;
        text::from_file_bytes(path, blob.content(), limit).map(Some)
    }

    fn entry_in_dir(&self, dir: Oid, name: &[u8]) -> Option<Entry> {
        let mut large_dirs = self.large_dirs.borrow_mut();
        if let Some(entries) = large_dirs.get(&dir) {
            return entries.get(name).copied();
        }
        let tree = found(self.repository.find_tree(dir))?;
        if tree.len() > MAX_SMALL_DIR_ENTRIES {
            if large_dirs.len() == MAX_LARGE_DIRS {
                large_dirs.clear();
            }
            let entries = tree
                .iter()
                .map(|it| (it.name_bytes().into(), Entry::of(&it)));
            large_dirs.insert(dir, entries.collect());
        }
        tree.get_name_bytes(name).as_ref().map(Entry::of)
    }

    /// The content of a file or a link. `None` for a submodule, and for a blob that is missing.
    pub fn blob(&self, entry: Entry) -> Option<git2::Blob<'_>> {
        found(self.repository.find_blob(entry.id))
    }

    /// The size of an entry's content in bytes, without reading it. `None` if it is missing.
    pub fn size(&self, entry: Entry) -> Option<usize> {
        let (size, _kind) = found(
            self.repository
                .odb()
                .and_then(|odb| odb.read_header(entry.id)),
        )?;
        Some(size)
    }

    /// The text of a file: empty if there is no file, and `None` if it is binary or too large.
    pub fn text(&self, entry: Option<Entry>) -> Option<String> {
        let Some(entry) = entry else {
            return Some(String::new());
        };
        if self.size(entry)? > MAX_TEXT_BYTES {
            return None;
        }
        let text = text::lossy(self.blob(entry)?.content());
        (!text.contains('\0')).then_some(text)
    }

    /// The files that differ between two trees, in order of path.
    pub fn changes(&self, old: &TreeId, new: &TreeId) -> Result<Vec<Change>> {
        self.changes_between(Some(self.oid(old.as_str())?), self.oid(new.as_str())?)
    }

    /// Every file of `tree`, as an addition.
    pub fn files(&self, tree: &TreeId) -> Result<Vec<Change>> {
        self.changes_between(None, self.oid(tree.as_str())?)
    }

    /// Shows `visit` the path and the entry of every file of `tree`, in git's order.
    ///
    /// Unlike [`Objects::files`] it allocates nothing for a file, which counts in a large tree.
    pub fn for_each_file(&self, tree: &TreeId, mut visit: impl FnMut(&[u8], Entry)) -> Result<()> {
        let mut path = Vec::new();
        // A worker can nest directories deeply enough to overflow the stack of a recursion.
        let mut open_dirs = vec![OpenDir {
            tree: self.repository.find_tree(self.oid(tree.as_str())?)?,
            next: 0,
            prefix_bytes: 0,
        }];
        while let Some(dir) = open_dirs.last_mut() {
            path.truncate(dir.prefix_bytes);
            let Some(entry) = dir.advance(&mut path) else {
                open_dirs.pop();
                continue;
            };
            if entry.is_tree() {
                path.push(b'/');
                open_dirs.push(OpenDir {
                    tree: self.repository.find_tree(entry.id)?,
                    next: 0,
                    prefix_bytes: path.len(),
                });
            } else {
                visit(&path, entry);
            }
        }
        Ok(())
    }

    /// What `commit` changed in its first parent. If that is missing, every file counts as added.
    pub fn changes_of(&self, commit: &CommitId) -> Result<Vec<Change>> {
        let commit = self.commit(commit)?;
        let parent_tree = commit.parent(0).ok().map(|parent| parent.tree_id());
        self.changes_between(parent_tree, commit.tree_id())
    }

    /// The files that differ between two trees, from an earlier comparison if there was one.
    fn changes_between(&self, old: Option<Oid>, new: Oid) -> Result<Vec<Change>> {
        // A tree that is gone is an error, even where it need not be read.
        for tree in old.into_iter().chain([new]) {
            self.repository.odb()?.read_header(tree)?;
        }
        let compare = || self.compare(old, new);
        match old {
            Some(old) if old == new => Ok(Vec::new()),
            Some(old) => self.comparisons.recall_or(old, new, compare),
            // A list of all files is long, and seldom wanted twice.
            None => compare(),
        }
    }

    /// Compares two trees, and enters only the directories that differ.
    ///
    /// libgit2's own diff visits every file, even in directories that are the same.
    fn compare(&self, old: Option<Oid>, new: Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let mut pending = vec![PendingDir {
            prefix: Vec::new(),
            old,
            new: Some(new),
        }];
        while let Some(dir) = pending.pop() {
            for change in self.changed_entries(&dir)? {
                let (old_dir, new_dir) = (directory(change.old), directory(change.new));
                if old_dir.is_some() || new_dir.is_some() {
                    let prefix = [change.path.as_slice(), b"/"].concat();
                    pending.push(PendingDir {
                        prefix,
                        old: old_dir,
                        new: new_dir,
                    });
                }
                // A file may have taken the place of a directory, or the other way round.
                let old = change.old.filter(|entry| !entry.is_tree());
                let new = change.new.filter(|entry| !entry.is_tree());
                if old != new {
                    changes.push(Change {
                        path: change.path,
                        old,
                        new,
                    });
                }
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    /// The files and directories that differ at the top level of `dir`.
    fn changed_entries(&self, dir: &PendingDir) -> Result<Vec<Change>> {
        let old_tree = dir
            .old
            .map(|id| self.repository.find_tree(id))
            .transpose()?;
        let new_tree = dir
            .new
            .map(|id| self.repository.find_tree(id))
            .transpose()?;
        let mut old_entries = old_tree.iter().flatten().peekable();
        let mut changes = BTreeMap::new();
        // Both trees are in git's order, so one pass finds the entries that they share.
        for new in new_tree.iter().flatten() {
            while let Some(old) = old_entries.next_if(|old| *old < new) {
                dir.change_at(&mut changes, &old).old = Some(Entry::of(&old));
            }
            let is_shared = old_entries
                .next_if(|old| *old == new && Entry::of(old) == Entry::of(&new))
                .is_some();
            if !is_shared {
                dir.change_at(&mut changes, &new).new = Some(Entry::of(&new));
            }
        }
        for old in old_entries {
            dir.change_at(&mut changes, &old).old = Some(Entry::of(&old));
        }
        // Sides that are equal can remain only from a tree that is out of order.
        Ok(changes
            .into_values()
            .filter(|it| it.old != it.new)
            .collect())
    }

    /// The commits that `head` has and none of `bases` has, oldest first.
    pub fn commits_not_in(&self, bases: &[&CommitId], head: &CommitId) -> Result<Vec<CommitId>> {
        if bases.contains(&head) {
            return Ok(Vec::new());
        }
        let mut walk = self.repository.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
        walk.push(self.oid(head.as_str())?)?;
        for base in bases {
            walk.hide(self.oid(base.as_str())?)?;
        }
        walk.map(|id| Ok(CommitId::new(id?.to_string()))).collect()
    }

    /// The commits that `head` has beyond `base`, oldest first, or none if they cannot be read.
    ///
    /// A worker may leave a broken history. The files are still its work then, and no such commit
    /// is ever pushed.
    pub fn readable_commits(&self, base: &CommitId, head: &CommitId) -> Vec<CommitId> {
        self.commits_not_in(&[base], head).unwrap_or_else(|error| {
            tracing::debug!("the history from {base} to {head} cannot be read: {error:#}");
            Vec::new()
        })
    }

    /// The newest commit that is in the history of both `one` and `other`.
    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<CommitId> {
        let (one, other) = (self.oid(one.as_str())?, self.oid(other.as_str())?);
        Ok(CommitId::new(
            self.repository.merge_base(one, other)?.to_string(),
        ))
    }

    /// Whether `ancestor` is `commit`, or in its history. If that cannot be read, it is not.
    pub fn has_in_history(&self, commit: &CommitId, ancestor: &CommitId) -> bool {
        if commit == ancestor {
            return true;
        }
        self.descends_from(commit, ancestor)
            .unwrap_or_else(|error| {
                tracing::debug!("the history of {commit} cannot be read: {error:#}");
                false
            })
    }

    /// Whether `ancestor` is in the history of `commit`. No commit descends from itself.
    pub fn descends_from(&self, commit: &CommitId, ancestor: &CommitId) -> Result<bool> {
        let (commit, ancestor) = (self.oid(commit.as_str())?, self.oid(ancestor.as_str())?);
        Ok(self.repository.graph_descendant_of(commit, ancestor)?)
    }
}

/// The result of a lookup, or `None` if it failed.
///
/// A damaged object counts as a missing one, so that it costs one file and not the run. Unlike a
/// missing one, it is logged.
fn found<T>(lookup: Result<T, git2::Error>) -> Option<T> {
    if let Err(error) = &lookup
        && error.code() != git2::ErrorCode::NotFound
    {
        tracing::debug!("a git object cannot be read: {error}");
    }
    lookup.ok()
}

/// The id of the entry, if it is a directory.
fn directory(entry: Option<Entry>) -> Option<Oid> {
    entry.filter(|entry| entry.is_tree()).map(|entry| entry.id)
}
