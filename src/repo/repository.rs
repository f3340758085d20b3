//! A checkout together with the state that its work is measured from.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result, ensure};
use bstr::BString;

use super::{
    capture::{self, IndexCopy, Precision},
    checkout::Checkout,
    objects::{Entry, Objects},
    prune,
    store::{Store, StoreDir},
};
use crate::{
    model::{CommitId, TreeId, TreeState},
    process::ExecEnv,
};

/// A Git LFS pointer is smaller than this.
const MAX_LFS_POINTER_BYTES: usize = 1024;

/// A checkout as a run sees it: where it started, and what its files are now.
pub struct Repo {
    pub checkout: Checkout,
    /// The commit that the work is measured from.
    pub base: CommitId,
    /// The base's tree with the user's uncommitted changes, which are not the worker's work.
    pub start_tree: TreeId,
    pub store: Store,
    /// Also keeps two captures from running at once.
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
        Self::start(checkout, reader, baseline, StoreDir::temporary()?)
    }

    /// As [`Repo::open`], with a store in `store_dir` that [`Repo::reopen`] can use later.
    pub fn open_with_kept_store(
        checkout: Checkout,
        reader: &ExecEnv,
        baseline: &Baseline,
        store_dir: &Path,
    ) -> Result<Self> {
        Self::start(checkout, reader, baseline, StoreDir::create(store_dir)?)
    }

    /// The checkout as an earlier process measured it, with that one's store and git settings.
    pub fn reopen(
        checkout: Checkout,
        reader: &ExecEnv,
        store_dir: &Path,
        base: CommitId,
        start_tree: TreeId,
    ) -> Result<Self> {
        let store = Store::open(StoreDir::Kept(store_dir.into()), &checkout, reader)?;
        Ok(Self {
            checkout,
            base,
            start_tree,
            store,
            index: Mutex::default(),
            last_seen: Mutex::default(),
        })
    }

    fn start(
        checkout: Checkout,
        reader: &ExecEnv,
        baseline: &Baseline,
        dir: StoreDir,
    ) -> Result<Self> {
        let head = checkout.resolve("HEAD")?;
        let base = match &baseline.base {
            Some(revision) => checkout.resolve(revision)?,
            None => head.clone(),
        };
        let store = Store::create(dir, &checkout, reader, &base)
            .context("cannot prepare to read the checkout")?;
        let start_tree = store.objects()?.tree_of(&base)?;
        let mut repo = Self {
            checkout,
            base,
            start_tree,
            store,
            index: Mutex::default(),
            last_seen: Mutex::default(),
        };
        if !baseline.uncommitted_is_work {
            repo.start_tree = repo.base_with_uncommitted_changes(&head)?;
        }
        Ok(repo)
    }

    fn base_with_uncommitted_changes(&self, head: &CommitId) -> Result<TreeId> {
        let now = self.tree_now(Precision::Exact)?;
        if *head == self.base {
            return Ok(now);
        }
        let objects = self.objects()?;
        let uncommitted = objects.changes(&objects.tree_of(head)?, &now)?;
        self.store
            .with_changes(&objects.tree_of(&self.base)?, &uncommitted)
    }

    pub fn objects(&self) -> Result<Objects> {
        self.store.objects()
    }

    /// The work as it stands, for the gates and for delivery.
    pub fn capture(&self) -> Result<TreeState> {
        self.state_now(Precision::Exact)
    }

    /// Quicker, for watching a worker. It may still count a file that has since been ignored.
    pub fn capture_fast(&self) -> Result<TreeState> {
        self.state_now(Precision::Fast)
    }

    /// The result of the latest capture that succeeded.
    pub fn last_seen(&self) -> Option<TreeState> {
        lock(&self.last_seen).clone()
    }

    /// Ignored files, and ignored directories with a final `/`, as of the last capture.
    pub fn ignored(&self) -> Result<Vec<BString>> {
        let _index = lock(&self.index);
        capture::ignored(&self.store)
    }

    /// Deletes from the store all but `trees` and their files.
    pub fn keep_only(&self, trees: &[&TreeId]) -> Result<()> {
        let mut index = lock(&self.index);
        *index = IndexCopy::default();
        prune::keep_only(&self.store, trees)
    }

    fn tree_now(&self, precision: Precision) -> Result<TreeId> {
        lock(&self.index).capture(&self.checkout, &self.store, &self.base, precision)
    }

    fn state_now(&self, precision: Precision) -> Result<TreeState> {
        ensure!(
            self.store.path().exists(),
            "Foreman's own git directory, {}, was deleted during the run: the work is still in the checkout",
            self.store.path().display()
        );
        let tree = self
            .tree_now(precision)
            .context("cannot read the checkout")?;
        // On an orphan branch, or with `.git` broken, the files are still work worth saving.
        let head = self
            .store
            .on_checkout
            .text(&["rev-parse", "--verify", "HEAD"]);
        let head = head.map_or_else(|_| self.base.clone(), CommitId::new);
        let objects = self.objects()?;
        let state = TreeState {
            files: objects.changes(&self.start_tree, &tree)?.len(),
            commits: objects.readable_commits(&self.base, &head).len(),
            tree,
            head,
        };
        *lock(&self.last_seen) = Some(state.clone());
        Ok(state)
    }

    /// The file that a Git LFS pointer stands for, if this checkout has it and it is no link.
    pub fn lfs_object(&self, objects: &Objects, pointer: Entry) -> Option<PathBuf> {
        if objects.size(pointer)? >= MAX_LFS_POINTER_BYTES {
            return None;
        }
        let text = objects.text(Some(pointer))?;
        let id = lfs_id(&text)?;
        let path = self
            .checkout
            .common_dir
            .join("lfs/objects")
            .join(&id[..2])
            .join(&id[2..4])
            .join(id);
        path.canonicalize()
            .ok()
            .filter(|real| *real == path && real.is_file())
    }
}

/// The hash in the text of a Git LFS pointer.
fn lfs_id(pointer: &str) -> Option<&str> {
    let (_, rest) = pointer
        .strip_prefix("version https://git-lfs")?
        .split_once("oid sha256:")?;
    rest.get(..64)
        .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
