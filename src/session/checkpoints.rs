//! The states that the work has passed through, kept as commits in the store.

use std::collections::{HashSet, VecDeque};

use anyhow::Result;
use fs_err as fs;
use git2::Oid;

use crate::{
    model::{CommitId, TreeId, TreeState},
    repo::{
        Change, Repo, SMALL_FILE_BYTES,
        elsewhere::{self, WorkElsewhere, WorkLocation},
        packing,
    },
};

const REFS: &str = "checkpoints";
const MAX_COUNT: usize = 200;
/// For the versions of files that a later checkpoint has replaced.
const MAX_BYTES: u64 = 64 << 20;
const MAX_UNDONE: usize = 3;

/// The checkpoints of one store. When there are too many, the oldest go.
pub(super) struct Checkpoints {
    /// The commit of the starting tree, which is the parent of each.
    start: CommitId,
    /// Oldest first.
    kept: VecDeque<Checkpoint>,
    /// The trees that the checks use, and those that the worker undid. Their files always stay.
    pinned: Vec<TreeId>,
    /// The checkpoints of this run that the next one took most of the changes out of.
    undone: VecDeque<(u64, TreeId)>,
}

/// One state of the work.
struct Checkpoint {
    number: u64,
    tree: TreeId,
    /// The files that the next checkpoint no longer has, each with its size in the store.
    replaced: Vec<(Oid, u64)>,
}

impl Checkpoints {
    /// With those that earlier runs left in the store.
    pub fn open(repo: &Repo) -> Result<Self> {
        let start = repo
            .store
            .commit_to("start", &repo.start_tree, &repo.base)?;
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
        for (number, tree) in stored(repo) {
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
        if let Some(latest) = latest
            && is_mostly_undone(repo, &latest.tree, tree).unwrap_or(false)
        {
            self.pinned.push(latest.tree.clone());
            self.undone.push_back((latest.number, latest.tree.clone()));
        }
        if self.undone.len() > MAX_UNDONE
            && let Some((_, oldest)) = self.undone.pop_front()
            && let Some(index) = self.pinned.iter().rposition(|it| *it == oldest)
        {
            self.pinned.remove(index);
        }
        let name = format!("{REFS}/{number}");
        let commit = repo.store.commit_to(&name, tree, &self.start)?;
        self.push(repo, number, tree.clone())?;
        packing::link_borrowed(&repo.store, &repo.checkout, &commit)?;
        self.drop_oldest(repo)
    }

    pub fn pin(&mut self, tree: &TreeId) {
        self.pinned.push(tree.clone());
    }

    /// The checkpoints that have more than `work` does, and that are not among `others` either.
    pub fn undone(
        &self,
        repo: &Repo,
        work: &TreeState,
        others: &[WorkElsewhere],
    ) -> Result<Vec<WorkElsewhere>> {
        let objects = repo.objects()?;
        let mut found = Vec::new();
        for (number, tree) in self.undone.iter().rev() {
            let Ok(mut changes) = objects.changes(&repo.opened.tree, tree) else {
                continue;
            };
            changes.retain(|change| objects.entry(&work.tree, &change.path) == change.old);
            let is_saved =
                |other: &WorkElsewhere| elsewhere::holds_all(&objects, &other.work.tree, &changes);
            if is_mostly_undone(repo, tree, &work.tree)?
                && !others.iter().chain(&found).any(is_saved)
            {
                found.push(WorkElsewhere {
                    place: WorkLocation::Checkpoint(*number),
                    work: repo.measure(tree.clone(), repo.opened.head.clone())?,
                    left_out: Vec::new(),
                });
            }
        }
        Ok(found)
    }

    fn push(&mut self, repo: &Repo, number: u64, tree: TreeId) -> Result<()> {
        if let Some(latest) = self.kept.back_mut() {
            // It cannot be read if the worker has deleted `.git` since.
            let changes = repo
                .objects()?
                .changes(&latest.tree, &tree)
                .unwrap_or_default();
            let ids = changes.iter().filter_map(|change| Some(change.old?.id));
            let sizes = ids.map(|id| (id, packing::own_bytes(&repo.store, id)));
            // Only a pinned tree has a larger file.
            let small = sizes.filter(|(_, size)| (1..=SMALL_FILE_BYTES).contains(size));
            latest.replaced = small.collect();
        }
        self.kept.push_back(Checkpoint {
            number,
            tree,
            replaced: Vec::new(),
        });
        Ok(())
    }

    /// The last two always stay, since the judge may be about to be shown either.
    fn drop_oldest(&mut self, repo: &Repo) -> Result<()> {
        while self.kept.len() > 2 && (self.kept.len() > MAX_COUNT || self.bytes() > MAX_BYTES) {
            let Some(oldest) = self.kept.pop_front() else {
                break;
            };
            if self.pinned.contains(&oldest.tree) {
                continue;
            }
            let name = format!("refs/{REFS}/{}", oldest.number);
            fs::remove_file(repo.store.path().join(name)).ok();
            let needed = self.needed_files(repo)?;
            for (id, _) in oldest
                .replaced
                .iter()
                .filter(|(id, _)| !needed.contains(id))
            {
                packing::delete(&repo.store, *id);
            }
        }
        Ok(())
    }

    fn replaced(&self) -> impl Iterator<Item = &(Oid, u64)> {
        self.kept.iter().flat_map(|it| &it.replaced)
    }

    fn bytes(&self) -> u64 {
        self.replaced().map(|(_, size)| size).sum()
    }

    /// Each file of a kept checkpoint is in the latest one too, or has been replaced on the way.
    fn needed_files(&self, repo: &Repo) -> Result<HashSet<Oid>> {
        let objects = repo.objects()?;
        let committed = objects.tree_of(&repo.base)?;
        let mut needed: HashSet<_> = self.replaced().map(|(id, _)| *id).collect();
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

/// The number and the tree of each checkpoint in the store, oldest first.
pub(super) fn stored(repo: &Repo) -> Vec<(u64, TreeId)> {
    let read = |entry: std::fs::DirEntry| {
        let commit = CommitId::new(fs::read_to_string(entry.path()).ok()?.trim());
        let tree = repo.objects().ok()?.tree_of(&commit).ok()?;
        Some((entry.file_name().to_str()?.parse().ok()?, tree))
    };
    let entries = repo.store.path().join("refs").join(REFS).read_dir();
    let mut found: Vec<_> = entries
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(read)
        .collect();
    found.sort();
    found
}

/// Whether more of this run's changed files are gone from `later` than it has left.
fn is_mostly_undone(repo: &Repo, earlier: &TreeId, later: &TreeId) -> Result<bool> {
    let objects = repo.objects()?;
    let paths = |changes: Vec<Change>| changes.into_iter().map(|change| change.path);
    let left: HashSet<_> = paths(objects.changes(&repo.opened.tree, later)?).collect();
    let had = paths(objects.changes(&repo.opened.tree, earlier)?);
    Ok(had.filter(|path| !left.contains(path)).count() > left.len())
}
