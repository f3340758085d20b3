//! Finds work that the worker (the coding agent) left outside the checkout's files: in a worktree
//! of its own, on another branch, in a stash, or in a commit that no branch has.
//!
//! Only the checkout's files are checked and delivered, so such work would be lost without a word.
//! The search runs after a turn, so that the worker can be told, and at the end, so that each piece
//! is saved as a patch. It compares the refs with those of the run's start, and passes over what
//! belongs to the user or to a run in another worktree.
//!
//! A *capture* turns working files into a git tree, and `Care` says whether it may leave some out
//! to save time. `repo.base` is the commit that work is measured from, `repo.opened` is the
//! checkout as this run found it, and `repo.upstream` is the branch that the work is meant for.

use std::{collections::HashSet, fmt, path::PathBuf};

use anyhow::Result;

use super::{
    attribution,
    capture::{Care, IndexCopy},
    forced,
    head_log::{self, HeadMove},
    objects::{Change, Entry, Objects},
    refs::{self, BRANCHES, REMOTES, Ref, Refs, STASH, WORKTREES},
    repository::Repo,
    staging::LeftOut,
};
use crate::model::{CommitId, TreeId, TreeState};

/// Where a piece of work is. As a string it is the first word in the name of its patch.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum WorkLocation {
    /// A linked worktree, by its root.
    Worktree(PathBuf),
    /// A branch, by its short name.
    Branch(String),
    /// A stash, by its number in `git stash list`.
    Stash(usize),
    /// A commit at which `HEAD` was detached, and from which it has moved on.
    Commit(CommitId),
    /// A commit that the worker has taken off its branch with `git reset`.
    #[strum(serialize = "commit")]
    Reset(CommitId),
    /// One of Foreman's own captures of the checkout, by its number. The worker has since undone
    /// most of it.
    Checkpoint(u64),
}

/// The work that was found in one place outside the checkout.
#[derive(Clone, Debug)]
pub struct WorkElsewhere {
    pub place: WorkLocation,
    /// The checkout as the run found it, with the files that this work changes.
    pub work: TreeState,
    /// The files of a worktree that could not be captured, by their full paths.
    pub left_out: Vec<LeftOut>,
}

/// A place that may hold work.
struct PossibleWork {
    place: WorkLocation,
    /// The last commit in that place.
    head: CommitId,
    /// The files in that place, with what is not committed.
    tree: TreeId,
    left_out: Vec<LeftOut>,
}

/// A commit that `HEAD` has moved away from.
struct LeftBehind {
    place: WorkLocation,
    id: CommitId,
}

impl WorkLocation {
    /// Whether the worker threw this work away itself.
    pub fn is_discarded(&self) -> bool {
        matches!(self, Self::Reset(_) | Self::Checkpoint(_))
    }
}

impl fmt::Display for WorkLocation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Worktree(root) => write!(f, "in the worktree {}", root.display()),
            Self::Branch(name) => write!(f, "on the branch {name}"),
            Self::Stash(number) => write!(f, "in stash@{{{number}}}"),
            Self::Commit(id) => write!(f, "in commit {}, which is on no branch", id.short()),
            Self::Reset(id) => write!(f, "in commit {}, which the worker reset", id.short()),
            Self::Checkpoint(number) => write!(f, "in checkpoint {number}, which the worker undid"),
        }
    }
}

/// Finds all work that is new since the refs were `at_start`, and that the checkout's `work` lacks.
///
/// No worker may be running.
pub fn find(
    repo: &Repo,
    at_start: &Refs,
    work: &TreeState,
    care: Care,
) -> Result<Vec<WorkElsewhere>> {
    let objects = repo.objects()?;
    let now = Refs::read_after_a_worker(repo);
    let new = attribution::workers_changes(repo, at_start, &now)?.added;
    let candidates = candidates(repo, &objects, &new, &now, care);
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    // No commit in the history of these is stray work: it is the user's, a remote's, or in the
    // checkout already.
    let mut known = at_start.commits(&objects);
    known.extend(now.only(&[REMOTES]).commits(&objects));
    let others = now.without(at_start).without(&new);
    known.extend(others.only(&[BRANCHES]).commits(&objects));
    known.extend([repo.base.clone(), repo.opened.head.clone()]);
    known.extend(repo.upstream.tip());
    known.extend(objects.peel(&work.head));
    let mut found: Vec<WorkElsewhere> = Vec::new();
    for candidate in candidates {
        let mut changes = match own_changes(repo, &objects, &candidate, &known) {
            Ok(changes) => changes,
            // One damaged history must not keep the other places from being saved.
            Err(error) => {
                tracing::debug!("passed over the work {}: {error:#}", candidate.place);
                continue;
            }
        };
        // A stash or a commit may have swept up what the user had not committed.
        changes.retain(|it| it.new != objects.entry(&repo.opened.tree, &it.path));
        let with_all = repo.store.with_changes(&repo.opened.tree, &changes)?;
        let (tree, _) = forced::leave_out(repo, &with_all)?;
        changes.retain(|it| it.new.is_none() || objects.entry(&tree, &it.path).is_some());
        let has_it = |work: &TreeState| holds_all(&objects, &work.tree, &changes);
        let is_saved = has_it(work) || found.iter().any(|it| has_it(&it.work));
        // A file that could not be captured may be work too, so its place is always reported.
        if !is_saved || !candidate.left_out.is_empty() {
            found.push(WorkElsewhere {
                place: candidate.place,
                work: repo.measure(tree, candidate.head)?,
                left_out: candidate.left_out,
            });
        }
    }
    Ok(found)
}

/// What the branch or the stash `it` changes beyond the history of the `known` commits.
pub fn changes_only_in(repo: &Repo, it: &Ref, known: &[CommitId]) -> Result<Vec<Change>> {
    let objects = repo.objects()?;
    // Only the changes are returned, so the stash's number does not matter.
    let candidate = if it.name == STASH {
        in_stash(repo, &objects, 0, &it.id)?
    } else {
        at_commit(&objects, WorkLocation::Branch(it.name.clone()), &it.id)?
    };
    own_changes(repo, &objects, &candidate, known)
}

/// Whether `tree` has each line that `changes` add, and each deletion.
pub fn holds_all(objects: &Objects, tree: &TreeId, changes: &[Change]) -> bool {
    changes.iter().all(|change| {
        let held = objects.entry(tree, &change.path);
        held == change.new || holds_added_lines(objects, held, change) == Some(true)
    })
}

/// Whether the file `held` has been edited, and has each line that `change` adds.
///
/// `None` if `change` is a deletion, or a version is not text.
fn holds_added_lines(objects: &Objects, held: Option<Entry>, change: &Change) -> Option<bool> {
    let new = objects.text(Some(change.new?))?;
    let (old, held_text) = (objects.text(change.old)?, objects.text(held)?);
    let known: HashSet<_> = old.lines().chain(held_text.lines()).collect();
    Some(held != change.old && new.lines().all(|line| known.contains(line)))
}

/// What the candidate changes since it left the `known` history.
fn own_changes(
    repo: &Repo,
    objects: &Objects,
    candidate: &PossibleWork,
    known: &[CommitId],
) -> Result<Vec<Change>> {
    let own = objects.commits_not_in(&Vec::from_iter(known), &candidate.head)?;
    // The fork is the first parent of its oldest own commit. With no such commit, only what is
    // uncommitted there counts.
    let fork = match own.first() {
        Some(oldest) => objects.parent(oldest, 0).unwrap_or(repo.base.clone()),
        None => candidate.head.clone(),
    };
    objects.changes(&objects.tree_of(&fork)?, &candidate.tree)
}

/// The places of the worker's `new` refs, and the commits that it has left and that no ref has `now`.
fn candidates(
    repo: &Repo,
    objects: &Objects,
    new: &Refs,
    now: &Refs,
    care: Care,
) -> Vec<PossibleWork> {
    let mut all = Vec::new();
    for worktree in new.under(WORKTREES) {
        all.push(in_worktree(repo, worktree, care));
    }
    for Ref { name, id } in new.under(BRANCHES) {
        let place = WorkLocation::Branch(name[BRANCHES.len()..].into());
        all.push(at_commit(objects, place, id));
    }
    if new.under(STASH).next().is_some() {
        for (number, id) in refs::stashes(repo).iter().enumerate() {
            if new.under(STASH).any(|it| it.id == *id) {
                all.push(in_stash(repo, objects, number, id));
            }
        }
    }
    for LeftBehind { place, id } in commits_left_behind(repo) {
        // A branch that still has the commit is a candidate of its own, or is somebody else's.
        if !now.0.iter().any(|it| it.id == id) {
            all.push(at_commit(objects, place, &id));
        }
    }
    let mut readable = Vec::new();
    for candidate in all {
        match candidate {
            Ok(candidate) => readable.push(candidate),
            // A worker may have pruned a commit, or left a ref that leads nowhere.
            Err(error) => tracing::debug!("passed over some work: {error:#}"),
        }
    }
    readable
}

fn at_commit(objects: &Objects, place: WorkLocation, id: &CommitId) -> Result<PossibleWork> {
    Ok(PossibleWork {
        place,
        head: id.clone(),
        tree: objects.tree_of(id)?,
        left_out: Vec::new(),
    })
}

/// The files of the stash `id`, the untracked ones too.
///
/// Its first parent is the commit that it was made on ("Discussion" in git-stash(1)). After `git
/// stash -u` a third parent has the untracked files (seen in git 2.47).
fn in_stash(repo: &Repo, objects: &Objects, number: usize, id: &CommitId) -> Result<PossibleWork> {
    let untracked = match objects.parent(id, 2) {
        Some(commit) => objects.files(&objects.tree_of(&commit)?)?,
        None => Vec::new(),
    };
    Ok(PossibleWork {
        place: WorkLocation::Stash(number),
        head: objects.parent(id, 0).unwrap_or(id.clone()),
        tree: repo.store.with_changes(&objects.tree_of(id)?, &untracked)?,
        left_out: Vec::new(),
    })
}

/// Captures the files of a linked worktree.
fn in_worktree(repo: &Repo, worktree: &Ref, care: Care) -> Result<PossibleWork> {
    let git_dir = repo.checkout.common_dir.join(&worktree.name);
    let head = repo.store.head_of(&git_dir).unwrap_or(repo.base.clone());
    let root = refs::worktree_root(&git_dir);
    // A sandboxed worker has directories of its own, such as `/tmp`, that Foreman sees elsewhere.
    let shared_root = repo.store.git.shared_path(&root);
    if !shared_root.join(".git").is_file() {
        // Its files have been deleted, and its commits remain.
        return at_commit(&repo.objects()?, WorkLocation::Commit(head.clone()), &head);
    }
    let files = repo.store.other_work_tree(&shared_root, &git_dir);
    let mut captured = IndexCopy::default().capture(&files, &repo.store, &repo.base, care)?;
    for file in &mut captured.left_out {
        file.path = [root.as_os_str().as_encoded_bytes(), b"/", &file.path]
            .concat()
            .into();
    }
    Ok(PossibleWork {
        left_out: captured.left_out,
        place: WorkLocation::Worktree(root),
        head,
        tree: captured.tree,
    })
}

/// The commits that `HEAD` has left by a checkout or a reset since the run began, newest first.
///
/// What an amend or a rebase replaces lives on in its successor, so it is not listed.
fn commits_left_behind(repo: &Repo) -> Vec<LeftBehind> {
    let mut left = Vec::new();
    for HeadMove {
        old: id,
        new,
        message,
        ..
    } in head_log::since_start(repo).into_iter().rev()
    {
        // `HEAD` stayed at the same commit, so nothing was left behind.
        if id == new {
            continue;
        }
        let place = if message.starts_with("checkout: ") {
            WorkLocation::Commit(id.clone())
        } else if message.starts_with("reset: ") {
            WorkLocation::Reset(id.clone())
        } else {
            continue;
        };
        left.push(LeftBehind { place, id });
    }
    left
}
