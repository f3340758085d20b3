//! The room's own git directory, for checks that call `git`.

use std::{os::unix::ffi::OsStrExt, path::Path};

use anyhow::Result;
use fs_err as fs;

use crate::{
    model::{CommitId, TreeId},
    process::ExecEnv,
    repo::{Git, Repo},
    temp_dir,
};

/// A repository that borrows the checkout's objects, and has its branches and tags.
pub(super) struct GitDir {
    git: Git,
    /// As they were before the worker started, in the format of `packed-refs`.
    refs: String,
}

impl GitDir {
    pub fn new(repo: &Repo, exec: &ExecEnv, room: &Path) -> Result<Self> {
        let git = Git::new(exec, room)?.config("core.hooksPath", "/dev/null");
        Ok(Self {
            git,
            refs: repo.store.checkout_refs()?,
        })
    }

    /// Makes `HEAD` a commit of `tree` on top of `parent`, as in a fresh clone of the work.
    pub fn point_at(&self, repo: &Repo, tree: &TreeId, parent: &CommitId) -> Result<()> {
        let git_dir = self.git.dir().join(".git");
        // A run may have left a branch or a remote. The index is kept, to save reading every file.
        let (index, kept) = (
            git_dir.join("index"),
            self.git.dir().with_extension("foreman-index"),
        );
        let has_index = git_dir.symlink_metadata().is_ok_and(|it| it.is_dir())
            && index.symlink_metadata().is_ok_and(|it| it.is_file())
            && fs::rename(&index, &kept).is_ok();
        self.create(repo, &git_dir)?;
        if has_index {
            fs::rename(kept, index)?;
        }
        let commit = repo.store.export(tree, parent, &git_dir.join("objects"))?;
        let reset = ["reset", "--quiet", commit.as_str()];
        // The kept index may name a file that only the last tree had, and git may want to read it.
        if self.git.text(&reset).is_err() {
            temp_dir::remove(&git_dir.join("index"))?;
            self.git.text(&reset)?;
        }
        Ok(())
    }

    fn create(&self, repo: &Repo, git_dir: &Path) -> Result<()> {
        temp_dir::remove(git_dir)?;
        let checkout = &repo.checkout;
        let format = format!("--object-format={}", checkout.object_format);
        self.git
            .text(&["init", "--quiet", "--template=", &format])?;
        let borrowed = checkout.common_dir.join("objects");
        fs::write(
            git_dir.join("objects/info/alternates"),
            borrowed.as_os_str().as_bytes(),
        )?;
        fs::write(git_dir.join("packed-refs"), &self.refs)?;
        // Detached, so that no branch moves with it.
        fs::write(git_dir.join("HEAD"), format!("{}\n", repo.base))?;
        if let Some(shallow) = repo.store.shallow_commits() {
            fs::write(git_dir.join("shallow"), shallow)?;
        }
        Ok(())
    }
}
