//! Tells which changes to the branches, the stash and the worktrees are the doing of the worker (the
//! coding agent).
//!
//! The user, or a second Foreman, may work in another worktree meanwhile, and all worktrees share
//! those. A change is the worker's if its own git commands explain it, which `git_trace.rs` has, or
//! if the commit was made in its worktree, which `head_log.rs` shows. Whatever is gone is also the
//! worker's if nobody else has a worktree, since a program can delete a ref without running git.
//! With no trace, as in the GitHub Action, everything is the worker's but the branches that other
//! worktrees have checked out.

use std::{collections::HashSet, path::PathBuf};

use anyhow::Result;

use super::{
    checkout::LOCK_FILE,
    git_state::GitState,
    git_trace::GitTrace,
    head_log,
    objects::Objects,
    refs::{self, BRANCHES, Ref, Refs, STASH, WORKTREES},
    repository::Repo,
};
use crate::model::CommitId;

/// What the worker has done to the refs. A branch that it moved is in both lists.
#[derive(Default)]
pub struct WorkersChanges {
    pub added: Refs,
    pub removed: Refs,
}

/// What is known of who did what.
struct RefClues<'a> {
    objects: &'a Objects,
    trace: &'a GitTrace,
    /// The commits that the refs led to at the start.
    old_tips: Vec<CommitId>,
    /// The branches that the checkout was on at the start, and is on now.
    own_branches: Vec<String>,
    made_by_the_worker: HashSet<CommitId>,
    made_by_others: HashSet<CommitId>,
}

/// The worker's part of what differs between the refs `at_start` and `now`.
pub fn workers_changes(repo: &Repo, at_start: &Refs, now: &Refs) -> Result<WorkersChanges> {
    let (mut added, mut removed) = (now.without(at_start), at_start.without(now));
    if added.0.is_empty() && removed.0.is_empty() {
        return Ok(WorkersChanges::default());
    }
    let trace = GitTrace::read(&repo.store);
    added.0.retain(|it| {
        !it.name.starts_with(WORKTREES) || is_a_workers_worktree(repo, it, trace.as_ref())
    });
    let (own_dirs, other_dirs) = git_dirs(repo, now, &added);
    let objects = repo.objects()?;
    // git lets no worktree move or stash on a branch that another has checked out.
    let in_use = other_dirs.iter().filter_map(|it| refs::current_branch(it));
    let in_use: Vec<_> = in_use.collect();
    let is_free = |it: &Ref| refs::branch_of(&objects, it).is_none_or(|it| !in_use.contains(&it));
    added.0.retain(is_free);
    removed.0.retain(|it| it.name == STASH || is_free(it));
    let Some(trace) = &trace else {
        return Ok(WorkersChanges { added, removed });
    };
    let clues = RefClues {
        objects: &objects,
        trace,
        old_tips: at_start.commits(&objects),
        own_branches: own_branches(repo)?,
        made_by_the_worker: commits_made_in(&own_dirs),
        made_by_others: commits_made_in(&other_dirs),
    };
    added.0.retain(|it| clues.has_added(it));
    let is_alone = other_dirs.is_empty() && removed.under(WORKTREES).next().is_none();
    if !is_alone {
        removed.0.retain(|it| clues.has_removed(it, now, &added));
    }
    Ok(WorkersChanges { added, removed })
}

/// The full names of the branches that the checkout was on at the start, and is on now.
pub fn own_branches(repo: &Repo) -> Result<Vec<String>> {
    let at_start = GitState::at_start(repo)?.history.branch;
    let now = refs::current_branch(&repo.checkout.git_dir);
    Ok(at_start.into_iter().chain(now).collect())
}

/// Whether the worker added the new `worktree`, and no other Foreman has run in it. A run leaves
/// its lock file behind in the worktree's git directory.
fn is_a_workers_worktree(repo: &Repo, worktree: &Ref, trace: Option<&GitTrace>) -> bool {
    let git_dir = repo.checkout.common_dir.join(&worktree.name);
    let root = refs::worktree_root(&git_dir);
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    !git_dir.join(LOCK_FILE).exists() && trace.is_none_or(|it| it.has_added_worktree(&name))
}

/// The git directories of the checkout and the worktrees that the worker `added`, and those of all
/// other worktrees, the main one too.
fn git_dirs(repo: &Repo, now: &Refs, added: &Refs) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let common_dir = &repo.checkout.common_dir;
    let dirs_of = |refs: &Refs| -> Vec<_> {
        let worktrees = refs.under(WORKTREES);
        worktrees.map(|it| common_dir.join(&it.name)).collect()
    };
    let (mut own, mut others) = (dirs_of(added), dirs_of(now));
    own.push(repo.checkout.git_dir.clone());
    others.push(common_dir.clone());
    others.retain(|dir| !own.contains(dir));
    (own, others)
}

fn commits_made_in(git_dirs: &[PathBuf]) -> HashSet<CommitId> {
    let moves = git_dirs.iter().flat_map(|dir| head_log::all(dir));
    let made = moves.filter(head_log::HeadMove::made_its_commit);
    made.map(|it| it.new).collect()
}

impl RefClues<'_> {
    /// Whether the worker made the ref `new`, or moved it to where it is.
    fn has_added(&self, new: &Ref) -> bool {
        if new.name == STASH {
            self.has_stashed(new)
        } else if new.name.starts_with(BRANCHES) {
            self.has_moved(new)
        } else {
            true
        }
    }

    /// Whether the worker deleted the ref `old`, or moved it away, given what it has `added`.
    fn has_removed(&self, old: &Ref, now: &Refs, added: &Refs) -> bool {
        if old.name == STASH {
            let left = added.under(STASH).count();
            self.trace.has_dropped_anothers_stash(left)
        } else if let Some(id) = old.name.strip_prefix(WORKTREES) {
            self.trace.may_have_removed_worktree(id)
        } else if now.has_name(&old.name) {
            added.has_name(&old.name)
        } else {
            self.has_used(&old.name)
        }
    }

    fn has_moved(&self, branch: &Ref) -> bool {
        let is_by_the_worker = self.made_by_the_worker.contains(&branch.id);
        let is_by_others = self.made_by_others.contains(&branch.id);
        // Who made an old commit says nothing about who has now put a branch there.
        if is_by_the_worker != is_by_others && self.is_new(&branch.id) {
            return is_by_the_worker;
        }
        self.has_used(&branch.name)
    }

    fn has_stashed(&self, stash: &Ref) -> bool {
        let has_used_the_stash = self.trace.has_used_the_stash();
        match refs::branch_of(self.objects, stash) {
            Some(branch) if self.own_branches.contains(&branch) => true,
            Some(branch) => has_used_the_stash && self.has_used(&branch),
            None => has_used_the_stash,
        }
    }

    /// Whether the worker has been on the branch with this full `name`, or has acted on it.
    fn has_used(&self, name: &str) -> bool {
        let short = name.strip_prefix(BRANCHES).unwrap_or(name);
        self.own_branches.iter().any(|it| it == name) || self.trace.may_have_changed_branch(short)
    }

    fn is_new(&self, commit: &CommitId) -> bool {
        let old_tips = Vec::from_iter(&self.old_tips);
        let beyond = self.objects.commits_not_in(&old_tips, commit);
        beyond.is_ok_and(|commits| !commits.is_empty())
    }
}
