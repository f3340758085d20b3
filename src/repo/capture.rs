//! Turns the working files into a tree, on a copy of the checkout's index.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use anyhow::{Result, bail};
use bstr::{BString, ByteSlice};

use super::{
    checkout::Checkout,
    git::{join_with_nul, split_at_nul},
    objects::{Entry, as_path},
    store::{INDEX, Store},
};
use crate::model::{CommitId, TreeId};

const STATUS: [&str; 5] = [
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--ignore-submodules=dirty",
];
const MAX_NESTING: usize = 16;

/// How much care a capture takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precision {
    /// Starts again from the checkout's index.
    Exact,
    /// Reuses the copy of the index if the checkout's has not changed.
    Fast,
}

/// What is known about the store's copy of the index, from one capture to the next.
#[derive(Default)]
pub(super) struct IndexCopy {
    /// The version of the checkout's index that was copied.
    source: Option<FileVersion>,
    /// The copy as a tree, unless it has changed since.
    tree: Option<TreeId>,
    /// The checkout's index has been seen to hide working files from git.
    hides_files: bool,
}

/// Tells one state of a file from another without reading it.
#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    inode: u64,
    modified: (i64, i64),
    size: u64,
}

/// Index entries that keep git from seeing a working file as it is.
#[derive(Default)]
struct HidingEntries<'a> {
    assume_unchanged: Vec<&'a [u8]>,
    skip_worktree: Vec<&'a [u8]>,
    /// Links to another repository's commit.
    gitlinks: Vec<&'a [u8]>,
}

impl IndexCopy {
    /// Everything in the checkout that is not ignored, committed or not.
    pub(super) fn capture(
        &mut self,
        checkout: &Checkout,
        store: &Store,
        base: &CommitId,
        precision: Precision,
    ) -> Result<TreeId> {
        let tree = self
            .refresh(checkout, store, base, precision)
            .and_then(|()| self.add_everything(store, base));
        if tree.is_err() {
            self.source = None;
        }
        tree
    }

    fn refresh(
        &mut self,
        checkout: &Checkout,
        store: &Store,
        base: &CommitId,
        precision: Precision,
    ) -> Result<()> {
        let index = checkout.git_dir.join("index");
        let source = FileVersion::of(&index);
        if precision == Precision::Fast && source.is_some() && source == self.source {
            return Ok(());
        }
        fs::remove_file(store.path().join(INDEX).with_extension("lock")).ok();
        store.copy_in(&index, INDEX)?;
        for entry in fs::read_dir(&checkout.git_dir)
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(b"sharedindex.")
            {
                store.copy_in(&entry.path(), entry.file_name())?;
            }
        }
        self.source = source;
        self.tree = None;
        if precision == Precision::Exact || self.hides_files {
            self.hides_files |= reveal_hidden_files(checkout, store, base)?;
        }
        Ok(())
    }

    /// Like `git add --all`, which would also run git inside each submodule, on its configuration.
    fn add_everything(&mut self, store: &Store, base: &CommitId) -> Result<TreeId> {
        let git = &store.on_files;
        for _ in 0..MAX_NESTING {
            let status = git.bytes(&[&STATUS[..], &["--untracked-files=all"]].concat())?;
            // Each entry is `XY path`, where Y tells how the working file differs from the index.
            let changed = split_at_nul(&status)
                .filter(|entry| entry[1] != b' ')
                .map(|entry| &entry[3..]);
            let (nested_repos, files): (Vec<_>, Vec<_>) =
                changed.partition(|path| path.ends_with(b"/"));
            if !files.is_empty() {
                self.tree = None;
                let update = [
                    "update-index",
                    "--add",
                    "--remove",
                    "--replace",
                    "-z",
                    "--stdin",
                ];
                git.run_with_stdin(&update, &join_with_nul(files))?;
            }
            if nested_repos.is_empty() {
                let tree = match self.tree.take() {
                    Some(tree) => tree,
                    None => TreeId::new(git.text(&["write-tree", "--missing-ok"])?),
                };
                self.tree = Some(tree.clone());
                return Ok(tree);
            }
            // git lists a nested repository's files once the index has an entry in it. This
            // entry has no file, so the next round removes it.
            let header = format!("100644 {base}\t");
            let placeholders = nested_repos
                .iter()
                .map(|dir| [header.as_bytes(), dir, b".foreman-marker"].concat());
            git.run_with_stdin(
                &["update-index", "-z", "--index-info"],
                &join_with_nul(placeholders),
            )?;
        }
        bail!(
            "repositories are nested more than {MAX_NESTING} deep: ignore or remove the inner ones"
        )
    }
}

impl FileVersion {
    fn of(path: &Path) -> Option<Self> {
        let file = fs::symlink_metadata(path).ok()?;
        Some(Self {
            inode: file.ino(),
            modified: (file.mtime(), file.mtime_nsec()),
            size: file.size(),
        })
    }
}

impl<'a> HidingEntries<'a> {
    /// Reads the output of `git ls-files -z -v --stage`, whose entries are `TAG MODE …\tPATH`.
    fn in_listing(listing: &'a [u8]) -> Self {
        let mut found = Self::default();
        for (header, path) in split_at_nul(listing).filter_map(|entry| entry.split_once_str("\t")) {
            let tag = header[0];
            if tag.is_ascii_lowercase() {
                found.assume_unchanged.push(path);
            }
            if tag.eq_ignore_ascii_case(&b'S') {
                found.skip_worktree.push(path);
            } else if header[2..].starts_with(b"160000") {
                found.gitlinks.push(path);
            }
        }
        found
    }
}

/// Undoes the ways in which the copy of the index hides working files. Returns whether it did.
fn reveal_hidden_files(checkout: &Checkout, store: &Store, base: &CommitId) -> Result<bool> {
    let git = &store.on_files;
    let listing = git.bytes(&["ls-files", "-z", "-v", "--stage"])?;
    let mut hiding = HidingEntries::in_listing(&listing);
    if !hiding.skip_worktree.is_empty() && is_sparse(store) {
        // A file outside a sparse checkout is absent, but not deleted.
        hiding
            .skip_worktree
            .retain(|path| checkout.root.join(as_path(path)).symlink_metadata().is_ok());
    }
    if !hiding.gitlinks.is_empty() {
        // `git add` records a nested repository as a link that nobody else could follow. Only a
        // real submodule stays one.
        let declared = git
            .config_entries(&["--file", ".gitmodules", "--get-regexp", r"\.path$"])
            .unwrap_or_default();
        let objects = store.objects()?;
        let base_tree = objects.tree_of(base)?;
        hiding.gitlinks.retain(|path| {
            let is_declared = declared
                .iter()
                .any(|(_, declared)| declared.as_bytes() == *path);
            let was_a_submodule = objects
                .entry(&base_tree, path)
                .is_some_and(Entry::is_submodule);
            !is_declared && !was_a_submodule
        });
    }
    let mut revealed = false;
    for (flag, paths) in [
        ("--no-assume-unchanged", hiding.assume_unchanged),
        ("--no-skip-worktree", hiding.skip_worktree),
        ("--force-remove", hiding.gitlinks),
    ] {
        if !paths.is_empty() {
            git.run_with_stdin(
                &["update-index", flag, "-z", "--stdin"],
                &join_with_nul(paths),
            )?;
            revealed = true;
        }
    }
    Ok(revealed)
}

fn is_sparse(store: &Store) -> bool {
    let setting = store
        .on_checkout
        .text(&["config", "--bool", "core.sparseCheckout"]);
    setting.is_ok_and(|value| value == "true")
}

/// Ignored files, and ignored directories with a final `/`, as of the last capture.
pub(super) fn ignored(store: &Store) -> Result<Vec<BString>> {
    let args = [
        &STATUS[..],
        &["--ignored=matching", "--untracked-files=normal"],
    ]
    .concat();
    let status = store.on_files.bytes(&args)?;
    let ignored = split_at_nul(&status).filter_map(|entry| entry.strip_prefix(b"!! "));
    Ok(ignored.map(BString::from).collect())
}
