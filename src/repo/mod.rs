//! The checkout as git trees, read without trusting or touching its `.git`.
//!
//! Foreman keeps a git directory of its own, the store. It borrows the checkout's objects and
//! has the configuration of the run's start, so nothing that a worker plants is ever run.
//! `git` turns the working files into a tree there, because libgit2 is wrong on sparse, partial
//! and LFS checkouts. libgit2 reads the trees.

mod capture;
mod checkout;
mod edit;
mod git;
mod read;
mod store;
mod submodules;

use std::sync::Mutex;

use anyhow::{Context, Result};

use self::{capture::IndexCopy, store::Store};
pub use self::{
    checkout::Checkout,
    git::Git,
    read::{Change, Entry, Objects},
};
use crate::{model::TreeState, process::ExecEnv};

pub struct Repo {
    pub checkout: Checkout,
    /// The commit that the work is measured from.
    pub base: String,
    /// The base's tree with the user's uncommitted changes, which are not the worker's work.
    pub start_tree: String,
    store: Store,
    index: Mutex<IndexCopy>,
    last_seen: Mutex<Option<TreeState>>,
}

/// What the work is measured against.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// A revision. By default, `HEAD`.
    pub base: Option<String>,
    /// Counts what is uncommitted now as work, and not as the user's own.
    pub uncommitted_is_work: bool,
}

impl Repo {
    /// `reader` runs git on the working files, and so any filter that was set up at the start.
    pub fn open(checkout: Checkout, reader: &ExecEnv, baseline: &Baseline) -> Result<Self> {
        let head = checkout.resolve("HEAD")?;
        let base = baseline.base.as_deref().map_or(Ok(head.clone()), |base| checkout.resolve(base))?;
        let store = Store::create(&checkout, reader, &base).context("cannot prepare to read the checkout")?;
        let mut repo = Self {
            checkout,
            base,
            start_tree: String::new(),
            store,
            index: Mutex::default(),
            last_seen: Mutex::default(),
        };
        let objects = repo.objects()?;
        repo.start_tree = objects.tree_of(&repo.base)?;
        if !baseline.uncommitted_is_work {
            let tree = repo.tree_now(true)?;
            repo.start_tree = if head == repo.base {
                tree
            } else {
                let uncommitted = objects.changes(&objects.tree_of(&head)?, &tree)?;
                repo.with_changes(&repo.start_tree, &uncommitted)?
            };
        }
        Ok(repo)
    }

    pub fn objects(&self) -> Result<Objects> {
        Objects::open(self.store.path())
    }

    /// The content of git's `shallow` file at the start, in a shallow clone.
    pub fn shallow_commits(&self) -> Option<Vec<u8>> {
        std::fs::read(self.store.path().join("shallow")).ok()
    }

    /// The file that a Git LFS pointer stands for, if this checkout has it and it is no link.
    pub fn lfs_object(&self, objects: &Objects, pointer: Entry) -> Option<std::path::PathBuf> {
        objects.size(pointer).filter(|size| *size < 1024)?;
        let text = objects.text(Some(pointer)).filter(|text| text.starts_with("version https://git-lfs"))?;
        let id =
            text.split_once("oid sha256:")?.1.get(..64).filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        let path = self.checkout.common_dir.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id);
        path.canonicalize().ok().filter(|real| *real == path && real.is_file())
    }

    /// git on the store, as `runner`, for commands that do not look at the working files.
    pub fn git_as(&self, runner: &ExecEnv) -> Git {
        self.store.git.clone().run_by(runner)
    }
}
