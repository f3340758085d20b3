//! Reads trees, blobs and commits.

use std::{borrow::Cow, collections::BTreeMap, ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use git2::{Oid, Repository, RepositoryOpenFlags, Sort};

use crate::{model::Commit, text};

/// Foreman compares and parses no larger file.
const LARGEST_TEXT: usize = 4 * 1024 * 1024;

pub struct Objects(Repository);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub id: Oid,
    pub mode: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub path: BString,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Entry {
    pub fn is_file(self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }

    pub fn is_symlink(self) -> bool {
        self.mode == 0o120_000
    }

    pub fn is_submodule(self) -> bool {
        self.mode == 0o160_000
    }

    fn is_tree(self) -> bool {
        self.mode == 0o040_000
    }
}

impl Change {
    pub fn name(&self) -> Cow<'_, str> {
        self.path.to_str_lossy()
    }

    pub fn relative_path(&self) -> &Path {
        as_path(&self.path)
    }

    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), old: self.new, new: self.old }
    }
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl Objects {
    pub(super) fn open(store: &Path) -> Result<Self> {
        // `open_bare` would not read the `shallow` file.
        let flags = RepositoryOpenFlags::BARE | RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT;
        Repository::open_ext(store, flags, [store; 0]).map(Self).context("cannot open Foreman's copy of the repository")
    }

    fn id(&self, hex: &str) -> Result<Oid> {
        Ok(Oid::from_str_ext(hex, self.0.object_format())?)
    }

    pub fn commit(&self, id: &str) -> Result<git2::Commit<'_>> {
        Ok(self.0.find_commit(self.id(id)?)?)
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        Ok(self.commit(commit)?.tree_id().to_string())
    }

    pub fn entry(&self, tree: &str, path: impl AsRef<[u8]>) -> Option<Entry> {
        let tree = self.0.find_tree(self.id(tree).ok()?).ok()?;
        let entry = tree.get_path(as_path(path.as_ref())).ok()?;
        Some(Entry { id: entry.id(), mode: entry.filemode() })
    }

    /// `None` for a submodule, and for a blob that a partial clone lacks.
    pub fn blob(&self, entry: Entry) -> Option<git2::Blob<'_>> {
        self.0.find_blob(entry.id).ok()
    }

    pub fn size(&self, entry: Entry) -> Option<usize> {
        Some(self.0.odb().ok()?.read_header(entry.id).ok()?.0)
    }

    /// The text of a file: empty if there is no file, and `None` if it is binary or too large.
    pub fn text(&self, entry: Option<Entry>) -> Option<String> {
        let Some(entry) = entry else { return Some(String::new()) };
        self.size(entry).filter(|size| *size <= LARGEST_TEXT)?;
        Some(text::lossy(self.blob(entry)?.content())).filter(|text| !text.contains('\0'))
    }

    /// The files that differ between two trees, in order of path.
    pub fn changes(&self, old: &str, new: &str) -> Result<Vec<Change>> {
        self.changes_between(Some(self.id(old)?), self.id(new)?)
    }

    /// Every file of `tree`, as an addition.
    pub fn files(&self, tree: &str) -> Result<Vec<Change>> {
        self.changes_between(None, self.id(tree)?)
    }

    /// What `commit` changed in its first parent.
    pub fn changes_of(&self, commit: &str) -> Result<Vec<Change>> {
        let commit = self.commit(commit)?;
        self.changes_between(commit.parent(0).ok().map(|parent| parent.tree_id()), commit.tree_id())
    }

    // libgit2's own diff visits every file, even in directories that are the same.
    fn changes_between(&self, old: Option<Oid>, new: Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let mut dirs = vec![(Vec::new(), [old, Some(new)])];
        while let Some((dir, trees)) = dirs.pop() {
            let mut entries = BTreeMap::<Vec<u8>, [Option<Entry>; 2]>::new();
            for (side, tree) in trees.into_iter().enumerate() {
                for entry in tree.map(|tree| self.0.find_tree(tree)).transpose()?.iter().flatten() {
                    let sides = entries.entry(entry.name_bytes().into()).or_default();
                    sides[side] = Some(Entry { id: entry.id(), mode: entry.filemode() });
                }
            }
            for (name, sides) in entries.into_iter().filter(|(_, [old, new])| old != new) {
                let path = [dir.as_slice(), &name].concat();
                let trees = sides.map(|side| side.filter(|entry| entry.is_tree()).map(|entry| entry.id));
                if trees != [None, None] {
                    dirs.push(([path.as_slice(), b"/"].concat(), trees));
                }
                let [old, new] = sides.map(|side| side.filter(|entry| !entry.is_tree()));
                if old != new {
                    changes.push(Change { path: path.into(), old, new });
                }
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    /// The commits in `head` and not in `base`, oldest first. None if that history cannot be read.
    pub fn commits(&self, base: &str, head: &str) -> Vec<Commit> {
        self.commits_not_in(&[base], head)
    }

    pub fn commits_not_in(&self, bases: &[&str], head: &str) -> Vec<Commit> {
        let walk = || -> Result<Vec<Commit>> {
            let mut walk = self.0.revwalk()?;
            walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
            walk.push(self.id(head)?)?;
            for base in bases {
                walk.hide(self.id(base)?)?;
            }
            walk.map(|id| {
                let commit = self.0.find_commit(id?)?;
                let subject = commit.summary_bytes().unwrap_or_default().to_str_lossy().into_owned();
                Ok(Commit { id: commit.id().to_string(), subject })
            })
            .collect()
        };
        if bases.contains(&head) { Vec::new() } else { walk().unwrap_or_default() }
    }

    pub fn descends_from(&self, commit: &str, ancestor: &str) -> bool {
        let descends = || Ok::<_, anyhow::Error>(self.0.graph_descendant_of(self.id(commit)?, self.id(ancestor)?)?);
        descends().unwrap_or_default()
    }
}
