//! Writes new trees and patches in the store, and puts working files back.

use std::{
    fs::{self, File},
    path::Path,
};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::{Change, Entry, Git, Repo, git::joined};

impl Repo {
    /// `entry` with other content.
    pub fn write_blob(&self, entry: Entry, content: &[u8]) -> Result<Entry> {
        let id = self.store.git.run_with_stdin(&["hash-object", "-w", "--no-filters", "--stdin"], content)?;
        Ok(Entry { id: git2::Oid::from_str_ext(id.trim().to_str()?, entry.id.object_format())?, ..entry })
    }

    pub fn write_commit(&self, raw: &[u8]) -> Result<String> {
        let id = self.store.git.run_with_stdin(&["hash-object", "-w", "-t", "commit", "--stdin"], raw)?;
        Ok(id.trim().to_str()?.to_owned())
    }

    /// `tree` with the new side of each change.
    pub fn with_changes(&self, tree: &str, changes: &[Change]) -> Result<String> {
        if changes.is_empty() {
            return Ok(tree.to_owned());
        }
        self.with_scratch_index(self.store.git.clone(), tree, |git| {
            let line = |change: &Change| {
                let entry = change.new.map_or(format!("0 {}", self.base), |new| format!("{:o} {}", new.mode, new.id));
                [entry.as_bytes(), b"\t", &change.path].concat()
            };
            git.run_with_stdin(&["update-index", "-z", "--index-info"], &joined(changes.iter().map(line)))?;
            git.text(&["write-tree", "--missing-ok"])
        })
    }

    /// Undoes `changes`, which led away from `tree`, in the files under `dir`. No worker may be
    /// running: the paths are known to be free of links only as of the last capture.
    pub fn undo(&self, changes: &[Change], tree: &str, dir: &Path) -> Result<()> {
        for added in changes.iter().filter(|change| change.old.is_none()) {
            fs::remove_file(dir.join(added.relative_path())).ok();
            let parents = added.relative_path().ancestors().skip(1).filter(|parent| parent != &Path::new(""));
            parents.take_while(|parent| fs::remove_dir(dir.join(parent)).is_ok()).for_each(drop);
        }
        let restored = changes.iter().filter(|change| change.old.is_some_and(|old| !old.is_submodule()));
        let paths = joined(restored.map(|change| &change.path));
        if paths.is_empty() {
            return Ok(());
        }
        let git = self.store.git.clone().inside(dir).env("GIT_WORK_TREE", dir);
        self.with_scratch_index(git, tree, |git| {
            git.run_with_stdin(&["checkout-index", "--force", "-z", "--stdin"], &paths).map(drop)
        })
    }

    /// Writes the patch from `old` to `new`, binary files included.
    pub fn write_patch(&self, old: &str, new: &str, path: &Path) -> Result<()> {
        let args = ["diff-tree", "-p", "--binary", "--full-index", "--no-ext-diff", "--no-textconv", old, new];
        let written = File::create(path).map_err(Into::into).and_then(|file| self.store.git.write_to(&args, file));
        written.with_context(|| format!("cannot write {}: check the free disk space", path.display()))
    }

    fn with_scratch_index<T>(&self, git: Git, tree: &str, action: impl FnOnce(&Git) -> Result<T>) -> Result<T> {
        let index = self.store.scratch_file();
        let git = git.env("GIT_INDEX_FILE", &index);
        let result = git.text(&["read-tree", tree]).and_then(|_| action(&git));
        fs::remove_file(index).ok();
        result
    }
}
