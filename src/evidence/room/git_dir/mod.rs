//! The room's own git repository, for checks that call `git`.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs. Before
//! each run its `.git` is put together from what git knew in the checkout before the worker (the
//! coding agent) started, so that it is a clone with the version under test checked out. It only
//! borrows the checkout's objects, so nothing that a check does there reaches the user's repository
//! or the next run.
//!
//! `clone` lists the files of one repository, the project's or a submodule's, with its `config` and
//! its `index`. `layout` writes them, and `refresh` then lets git look at the working files.

mod clone;
mod config;
mod index;
mod layout;
mod refresh;

use anyhow::{Context, Result};

use self::{clone::RoomClone, layout::GitDirLayout, refresh::PendingRefresh};
use super::Relocation;
use crate::{
    model::{CommitId, TreeId},
    process::ExecEnv,
    repo::{Git, Repo, git_state::GitState},
};

/// Makes the room a clone of the checkout.
pub(super) struct GitDir {
    /// git in the room, as the checks run it.
    git: Git,
    /// The account and the environment of the checks.
    exec: ExecEnv,
    relocation: Relocation,
    start: GitState,
}

impl GitDir {
    /// Notes what git knows in the user's checkout. `exec` is the environment and the account in
    /// which git runs in the room. Nothing is written until [`GitDir::point_at`].
    pub fn new(repo: &Repo, exec: &ExecEnv, relocation: &Relocation) -> Result<Self> {
        Ok(Self {
            git: Git::new(exec, &relocation.copy_of(&repo.checkout.root))?,
            exec: exec.clone(),
            relocation: relocation.clone(),
            start: GitState::at_start(repo)?,
        })
    }

    /// Makes `HEAD` a commit of `tree`, whose files the room must hold. That is `parent` if it has
    /// this tree, and otherwise a commit on top of it.
    pub fn point_at(&self, repo: &Repo, tree: &TreeId, parent: &CommitId) -> Result<()> {
        self.make(repo, tree, parent)
            .context("cannot make its git repository")
    }

    fn make(&self, repo: &Repo, tree: &TreeId, parent: &CommitId) -> Result<()> {
        let commit = repo.store.commit_of(tree, parent)?;
        let mut layout = GitDirLayout::new(self.git.dir(), &self.exec);
        let project = RoomClone::of_project(repo, &self.relocation, &self.start, &commit)?;
        let clones = project.add_to(&mut layout)?;
        layout.write()?;

        // Foreman's store is closed to the checks, so what only the store has is copied. That may
        // be `parent` too, if the checkout has lost it since an earlier run.
        let is_borrowed = self.start.history.objects()?.has(parent);
        if commit != *parent || !is_borrowed {
            let objects = self.git.dir().join(".git/objects");
            repo.store
                .export(&commit, is_borrowed.then_some(parent), &objects)?;
        }

        // git may run a filter of the worker's, so every file to be written is opened before that.
        let pending = clones.into_iter().map(PendingRefresh::open);
        for refresh in pending.collect::<Result<Vec<_>>>()? {
            refresh.run(&self.git)?;
        }
        Ok(())
    }
}
