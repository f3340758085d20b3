//! Turns the working files into a tree, on a copy of the checkout's index.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    sync::{MutexGuard, PoisonError},
};

use anyhow::{Context, Result, bail};
use bstr::{BString, ByteSlice};

use super::{
    Repo,
    git::{fields, joined},
    read::as_path,
};
use crate::model::TreeState;

const STATUS: [&str; 5] = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty"];
const DEEPEST_NESTING: usize = 16;

#[derive(Default)]
pub(super) struct IndexCopy {
    /// Identifies the version of the checkout's index that was copied.
    source: Option<(u64, i64, i64, u64)>,
    /// The copy as a tree, unless it has changed since.
    tree: Option<String>,
    /// The index has been seen to hide something.
    hides: bool,
}

impl Repo {
    /// The work as it stands, for the gates and for delivery.
    pub fn capture(&self) -> Result<TreeState> {
        self.work(true)
    }

    /// Quicker, for watching a worker. It may still count a file that has since been ignored.
    pub fn capture_fast(&self) -> Result<TreeState> {
        self.work(false)
    }

    /// The latest work that could be read.
    pub fn last_seen(&self) -> Option<TreeState> {
        self.last_seen.lock().ok()?.clone()
    }

    fn work(&self, exact: bool) -> Result<TreeState> {
        let tree = self.tree_now(exact).context("cannot read the checkout")?;
        // On an orphan branch, or with `.git` broken, the files are still work worth saving.
        let head = self.store.on_checkout.text(&["rev-parse", "--verify", "HEAD"]).unwrap_or(self.base.clone());
        let objects = self.objects()?;
        let files = objects.changes(&self.start_tree, &tree)?.len();
        let commits = objects.commits(&self.base, &head).len();
        let work = TreeState { tree, head, files, commits };
        *self.last_seen.lock().unwrap_or_else(PoisonError::into_inner) = Some(work.clone());
        Ok(work)
    }

    fn index(&self) -> MutexGuard<'_, IndexCopy> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn tree_now(&self, exact: bool) -> Result<String> {
        let mut index = self.index();
        let tree = self.copy_index(&mut index, exact).and_then(|()| self.add_everything(&mut index));
        if tree.is_err() {
            index.source = None;
        }
        tree
    }

    fn copy_index(&self, index: &mut IndexCopy, exact: bool) -> Result<()> {
        let git_dir = &self.checkout.git_dir;
        let file = fs::symlink_metadata(git_dir.join("index")).ok();
        let source = file.map(|file| (file.ino(), file.mtime(), file.mtime_nsec(), file.size()));
        if !exact && source.is_some() && source == index.source {
            return Ok(());
        }
        fs::remove_file(self.store.path().join("scratch/index.lock")).ok();
        self.store.copy_in(&git_dir.join("index"), "scratch/index")?;
        for entry in fs::read_dir(git_dir).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(b"sharedindex.") {
                self.store.copy_in(&entry.path(), entry.file_name())?;
            }
        }
        (index.source, index.tree) = (source, None);
        if exact || index.hides {
            index.hides |= self.reveal_hidden_files()?;
        }
        Ok(())
    }

    /// Undoes the ways in which an index hides working files. Returns whether there were any.
    fn reveal_hidden_files(&self) -> Result<bool> {
        let git = &self.store.on_files;
        let listing = git.run_with_stdin(&["ls-files", "-z", "-v", "--stage"], &[])?;
        let (mut assumed, mut skipped, mut links) = (Vec::new(), Vec::new(), Vec::new());
        for entry in fields(&listing) {
            let Some((header, path)) = entry.split_once_str("\t") else { continue };
            if header[0].is_ascii_lowercase() {
                assumed.push(path);
            }
            if header[0].eq_ignore_ascii_case(&b'S') {
                skipped.push(path);
            } else if header[2..].starts_with(b"160000") {
                links.push(path);
            }
        }
        let is_sparse =
            || self.store.on_checkout.text(&["config", "--bool", "core.sparseCheckout"]).is_ok_and(|on| on == "true");
        if !skipped.is_empty() && is_sparse() {
            skipped.retain(|path| self.checkout.root.join(as_path(path)).symlink_metadata().is_ok());
        }
        if !links.is_empty() {
            // `git add` records a nested repository as a link that nobody else could follow.
            let declared =
                git.text(&["config", "--file", ".gitmodules", "--get-regexp", r"\.path$"]).unwrap_or_default();
            let objects = self.objects()?;
            let base_tree = objects.tree_of(&self.base)?;
            links.retain(|path| {
                let is_declared = declared.lines().any(|line| line.ends_with(&format!(".path {}", path.as_bstr())));
                !is_declared && objects.entry(&base_tree, path).is_none_or(|entry| !entry.is_submodule())
            });
        }
        let mut any = false;
        for (flag, paths) in
            [("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped), ("--force-remove", links)]
        {
            if !paths.is_empty() {
                git.run_with_stdin(&["update-index", flag, "-z", "--stdin"], &joined(paths))?;
                any = true;
            }
        }
        Ok(any)
    }

    /// Like `git add --all`, which would also run git inside each submodule, on its configuration.
    fn add_everything(&self, index: &mut IndexCopy) -> Result<String> {
        let git = &self.store.on_files;
        for _ in 0..DEEPEST_NESTING {
            let status = git.run_with_stdin(&[&STATUS[..], &["--untracked-files=all"]].concat(), &[])?;
            let changed = fields(&status).filter(|entry| entry[1] != b' ').map(|entry| &entry[3..]);
            let (nested, files): (Vec<_>, Vec<_>) = changed.partition(|path| path.ends_with(b"/"));
            if !files.is_empty() {
                index.tree = None;
                git.run_with_stdin(
                    &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
                    &joined(files),
                )?;
            }
            if nested.is_empty() {
                let tree = index.tree.take().map_or_else(|| git.text(&["write-tree", "--missing-ok"]), Ok)?;
                return Ok(index.tree.insert(tree).clone());
            }
            // git lists a nested repository's files once the index has an entry in it. This
            // entry has no file, so the next round removes it.
            let markers =
                nested.iter().map(|dir| [b"100644 ", self.base.as_bytes(), b"\t", dir, b".foreman-marker"].concat());
            git.run_with_stdin(&["update-index", "-z", "--index-info"], &joined(markers))?;
        }
        bail!("repositories are nested more than {DEEPEST_NESTING} deep: ignore or remove the inner ones")
    }

    /// Ignored files, and ignored directories with a final `/`, as of the last capture.
    pub fn ignored(&self) -> Result<Vec<BString>> {
        let _index = self.index();
        let status = self
            .store
            .on_files
            .run_with_stdin(&[&STATUS[..], &["--ignored=matching", "--untracked-files=normal"]].concat(), &[])?;
        Ok(fields(&status).filter_map(|entry| entry.strip_prefix(b"!! ")).map(BString::from).collect())
    }
}
