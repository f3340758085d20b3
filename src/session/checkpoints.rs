//! *Checkpoints*: the states that the work has passed through, kept as commits.
//!
//! Each capture (the checkout's files as a git tree) that differs from the last becomes one, under
//! `refs/checkpoints/` in the *store*, Foreman's own git directory. They bring back work that a
//! worker (the coding agent) later destroys, and tell a later run how far a killed one had got. A
//! long run makes many, so the oldest are dropped, and their files deleted one by one: a `git gc`
//! would walk the whole history of the repository.
//!
//! The *starting tree* is the `base` commit with what the user had not committed. `repo.opened` is
//! the checkout as this run found it, which may already have an earlier run's work.

use std::collections::{HashSet, VecDeque};

use anyhow::Result;
use fs_err as fs;
use git2::Oid;

use crate::{
    model::{CommitId, TreeId, TreeState},
    repo::{
        Change, Repo, SMALL_FILE_BYTES,
        elsewhere::{self, WorkElsewhere, WorkLocation},
        entries_of, packing,
    },
};

/// The directory below the store's `refs/` that has a ref for each checkpoint.
const REFS: &str = "checkpoints";
const MAX_COUNT: usize = 200;
/// The most space for the versions of files that a later checkpoint has replaced.
const MAX_BYTES: u64 = 64 << 20;
/// The most checkpoints that are kept because the worker undid them.
const MAX_UNDONE: usize = 3;

/// The checkpoints of one store. When there are too many, the oldest go.
pub(super) struct Checkpoints {
    /// The commit of the starting tree, which is the parent of each.
    start: CommitId,
    /// The checkpoints that have not been dropped, oldest first.
    kept: VecDeque<Checkpoint>,
    /// The trees that the checks use, and those that the worker undid. Their files always stay.
    pinned: Vec<TreeId>,
    /// The checkpoints of this run that the next one took most of the changes out of, oldest first.
    undone: VecDeque<NumberedTree>,
}

/// One state of the work.
struct Checkpoint {
    number: u64,
    tree: TreeId,
    /// The versions of files that the next checkpoint no longer has.
    replaced: Vec<StoredBlob>,
}

/// The files of a checkpoint, with the number that names its ref.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NumberedTree {
    number: u64,
    pub tree: TreeId,
}

/// One version of a file, with the space that it takes in the store.
struct StoredBlob {
    id: Oid,
    bytes: u64,
}

impl Checkpoints {
    /// Commits the starting tree, and takes over the checkpoints that earlier runs left in the
    /// store.
    pub fn open(repo: &Repo) -> Result<Self> {
        let start = repo
            .store
            .commit_to("start", &repo.start_tree, &repo.base)?;
        // What the user had only staged is in no commit, so a `git gc` in the checkout could delete
        // it. Hard links in the store prevent that. Without them it can still be read for as long
        // as that does not happen.
        if repo.start_tree != repo.objects()?.tree_of(&repo.base)?
            && let Err(error) = packing::link_borrowed(&repo.store, &repo.checkout, &start)
        {
            tracing::debug!("the store borrows some of the starting files: {error:#}");
        }
        let mut checkpoints = Self {
            start,
            kept: VecDeque::new(),
            pinned: vec![repo.start_tree.clone(), repo.opened.tree.clone()],
            undone: VecDeque::new(),
        };
        for NumberedTree { number, tree } in stored(repo) {
            checkpoints.push(repo, number, tree)?;
        }
        Ok(checkpoints)
    }

    /// Adds `tree`, unless it is the latest already.
    pub fn record(&mut self, repo: &Repo, tree: &TreeId) -> Result<()> {
        let latest = self.kept.back();
        if latest.map_or(&repo.start_tree, |it| &it.tree) == tree {
            return Ok(());
        }
        let number = latest.map_or(1, |it| it.number + 1);
        // The latest cannot be read if the worker has deleted `.git` since. It is of no use then.
        if let Some(latest) = latest
            && is_mostly_undone(repo, &latest.tree, tree).unwrap_or(false)
        {
            self.keep_as_undone(NumberedTree {
                number: latest.number,
                tree: latest.tree.clone(),
            });
        }
        let name = format!("{REFS}/{number}");
        let commit = repo.store.commit_to(&name, tree, &self.start)?;
        self.push(repo, number, tree.clone())?;
        packing::link_borrowed(&repo.store, &repo.checkout, &commit)?;
        self.drop_oldest(repo)
    }

    /// Pins a checkpoint that the worker has undone, in place of the oldest such if there are many.
    fn keep_as_undone(&mut self, checkpoint: NumberedTree) {
        self.pinned.push(checkpoint.tree.clone());
        self.undone.push_back(checkpoint);
        // A tree may be pinned for another reason too, so only one of its pins is removed.
        if self.undone.len() > MAX_UNDONE
            && let Some(oldest) = self.undone.pop_front()
            && let Some(index) = self.pinned.iter().rposition(|it| *it == oldest.tree)
        {
            self.pinned.remove(index);
        }
    }

    /// Keeps the files of `tree` for the rest of the run, however old its checkpoint gets.
    pub fn pin(&mut self, tree: &TreeId) {
        self.pinned.push(tree.clone());
    }

    /// The checkpoints that the present `work` has mostly undone, unless their changes are in
    /// `others`, the work that was found in stashes, branches and the like.
    pub fn undone(
        &self,
        repo: &Repo,
        work: &TreeState,
        others: &[WorkElsewhere],
    ) -> Result<Vec<WorkElsewhere>> {
        let objects = repo.objects()?;
        let mut found: Vec<WorkElsewhere> = Vec::new();
        for NumberedTree { number, tree } in self.undone.iter().rev() {
            let mut changes = match objects.changes(&repo.opened.tree, tree) {
                Ok(changes) => changes,
                // It went with `.git`, and the rest of the work must still be saved.
                Err(error) => {
                    tracing::debug!("passed over checkpoint {number}: {error:#}");
                    continue;
                }
            };
            // Only the changes that the work has taken back need to be saved somewhere.
            changes.retain(|change| objects.entry(&work.tree, &change.path) == change.old);
            let is_saved = others
                .iter()
                .chain(&found)
                .any(|other| elsewhere::holds_all(&objects, &other.work.tree, &changes));
            if is_mostly_undone(repo, tree, &work.tree)? && !is_saved {
                found.push(WorkElsewhere {
                    place: WorkLocation::Checkpoint(*number),
                    work: repo.measure(tree.clone(), repo.opened.head.clone())?,
                    left_out: Vec::new(),
                });
            }
        }
        Ok(found)
    }

    /// Appends a checkpoint, and notes which files of the one before it replaces.
    fn push(&mut self, repo: &Repo, number: u64, tree: TreeId) -> Result<()> {
        if let Some(latest) = self.kept.back_mut() {
            match repo.objects()?.changes(&latest.tree, &tree) {
                Ok(changes) => latest.replaced = replaced_blobs(repo, &changes),
                // The worker has deleted `.git` since, so there is nothing left to free.
                Err(error) => tracing::debug!("the last checkpoint cannot be read: {error:#}"),
            }
        }
        self.kept.push_back(Checkpoint {
            number,
            tree,
            replaced: Vec::new(),
        });
        Ok(())
    }

    /// Drops checkpoints, and the files that only they have, until the limits are met.
    ///
    /// The last two always stay, since the model that assesses the work may be about to be shown
    /// either.
    fn drop_oldest(&mut self, repo: &Repo) -> Result<()> {
        while self.kept.len() > 2 && (self.kept.len() > MAX_COUNT || self.bytes() > MAX_BYTES) {
            let Some(oldest) = self.kept.pop_front() else {
                break;
            };
            if self.pinned.contains(&oldest.tree) {
                continue;
            }
            let name = format!("refs/{REFS}/{}", oldest.number);
            // The ref may have gone with a `.git` that the worker deleted.
            fs::remove_file(repo.store.path().join(name)).ok();
            let needed = self.needed_files(repo)?;
            for blob in oldest.replaced {
                if !needed.contains(&blob.id) {
                    packing::delete(&repo.store, blob.id);
                }
            }
        }
        Ok(())
    }

    fn replaced(&self) -> impl Iterator<Item = &StoredBlob> {
        self.kept.iter().flat_map(|it| &it.replaced)
    }

    fn bytes(&self) -> u64 {
        self.replaced().map(|blob| blob.bytes).sum()
    }

    /// The versions of files that a kept checkpoint or a pinned tree has.
    ///
    /// Each file of a kept checkpoint is in the latest one too, or has been replaced on the way, so
    /// the others need not be read.
    fn needed_files(&self, repo: &Repo) -> Result<HashSet<Oid>> {
        let objects = repo.objects()?;
        let committed = objects.tree_of(&repo.base)?;
        let mut needed: HashSet<_> = self.replaced().map(|blob| blob.id).collect();
        for tree in self
            .pinned
            .iter()
            .chain(self.kept.back().map(|it| &it.tree))
        {
            let changes = objects.changes(&committed, tree)?;
            needed.extend(changes.iter().filter_map(|change| Some(change.new?.id)));
        }
        Ok(needed)
    }
}

/// The old sides of `changes` that dropping their checkpoint could free.
fn replaced_blobs(repo: &Repo, changes: &[Change]) -> Vec<StoredBlob> {
    let mut blobs = Vec::new();
    for old in changes.iter().filter_map(|change| change.old) {
        let bytes = packing::own_bytes(&repo.store, old.id);
        // A blob that takes no space in the store is borrowed from the checkout. One over the limit
        // can only be from a pinned tree, since all other captures leave out large files.
        if (1..=SMALL_FILE_BYTES).contains(&bytes) {
            blobs.push(StoredBlob { id: old.id, bytes });
        }
    }
    blobs
}

/// The checkpoints that are in the store, oldest first.
pub(super) fn stored(repo: &Repo) -> Vec<NumberedTree> {
    let mut found = Vec::new();
    for entry in entries_of(&repo.store.path().join("refs").join(REFS)) {
        match read_ref(repo, &entry) {
            Ok(checkpoint) => found.push(checkpoint),
            // A run that was killed may have left a ref half written.
            Err(error) => tracing::debug!("passed over {}: {error:#}", entry.path().display()),
        }
    }
    found.sort();
    found
}

fn read_ref(repo: &Repo, file: &std::fs::DirEntry) -> Result<NumberedTree> {
    let commit = CommitId::new(fs::read_to_string(file.path())?.trim());
    Ok(NumberedTree {
        number: file.file_name().to_string_lossy().parse()?,
        tree: repo.objects()?.tree_of(&commit)?,
    })
}

/// Whether `later` has taken back more of the files that `earlier` changed than it has left
/// changed.
fn is_mostly_undone(repo: &Repo, earlier: &TreeId, later: &TreeId) -> Result<bool> {
    let objects = repo.objects()?;
    let left = objects.changes(&repo.opened.tree, later)?;
    let left: HashSet<_> = left.iter().map(|change| &change.path).collect();
    let had = objects.changes(&repo.opened.tree, earlier)?;
    let taken_back = had.iter().filter(|change| !left.contains(&change.path));
    Ok(taken_back.count() > left.len())
}
