//! The room's own git directory, for checks that call `git`.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs. Before
//! each run its `.git` is made anew, so that git sees the version under test as a clean commit, and
//! nothing that a check does there reaches the user's repository or the next run.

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
    /// The checkout's branches and tags from before the coding agent started, as the text of
    /// `packed-refs`.
    refs: String,
}

impl GitDir {
    /// Notes the branches and tags of the user's checkout. `exec` is the environment and the
    /// account in which git runs in `room`. Nothing is written until [`GitDir::point_at`].
    pub fn new(repo: &Repo, exec: &ExecEnv, room: &Path) -> Result<Self> {
        let git = Git::new(exec, room)?.config("core.hooksPath", "/dev/null");
        Ok(Self {
            git,
            refs: repo.store.checkout_refs()?,
        })
    }

    /// Makes `HEAD` a commit of `tree` on top of `parent`, as in a fresh clone.
    pub fn point_at(&self, repo: &Repo, tree: &TreeId, parent: &CommitId) -> Result<()> {
        let git_dir = self.git.dir().join(".git");
        // A run may have left a branch or a remote, so the directory is replaced. Only the index is
        // kept, which saves git from reading every file.
        let index = git_dir.join("index");
        let kept = self.git.dir().with_extension("foreman-index");
        // A run may also have put a link in the place of either, which must not be followed.
        let has_index = git_dir.symlink_metadata().is_ok_and(|it| it.is_dir())
            && index.symlink_metadata().is_ok_and(|it| it.is_file())
            && fs::rename(&index, &kept).is_ok();
        self.create(repo, &git_dir)?;
        if has_index {
            fs::rename(kept, index)?;
        }
        // The tree is in the store, Foreman's own git directory, so what it adds to `parent` is
        // copied here.
        let commit = repo.store.export(tree, parent, &git_dir.join("objects"))?;
        let reset = ["reset", "--quiet", commit.as_str()];
        // The kept index may name a file that only the last tree had, and git may want to read it.
        if self.git.text(&reset).is_err() {
            temp_dir::remove(&git_dir.join("index"))?;
            self.git.text(&reset)?;
        }
        Ok(())
    }

    /// Replaces `git_dir` with a new repository, whose `HEAD` is the commit that the agent's
    /// changes are measured from.
    fn create(&self, repo: &Repo, git_dir: &Path) -> Result<()> {
        temp_dir::remove(git_dir)?;
        let checkout = &repo.checkout;
        let format = format!("--object-format={}", checkout.object_format);
        self.git
            .text(&["init", "--quiet", "--template=", &format])?;
        // `alternates` and `packed-refs` are described in gitrepository-layout(5).
        let borrowed = checkout.common_dir.join("objects");
        fs::write(
            git_dir.join("objects/info/alternates"),
            borrowed.as_os_str().as_bytes(),
        )?;
        fs::write(git_dir.join("packed-refs"), &self.refs)?;
        // `HEAD` is detached, so that no branch moves with it.
        fs::write(git_dir.join("HEAD"), format!("{}\n", repo.base))?;
        // Without this list, git would look for the parents that a shallow clone lacks.
        if let Some(shallow) = repo.store.shallow_commits() {
            fs::write(git_dir.join("shallow"), shallow)?;
        }
        Ok(())
    }
}
