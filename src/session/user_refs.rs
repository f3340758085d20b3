//! The user's stashes, branches and worktrees, and which of them the worker (the coding agent) has
//! removed.
//!
//! At the start of a local run, the commits that exist nowhere else are copied into the *store*,
//! Foreman's own git directory. After a turn the refs are compared with those of the start. Each
//! one whose commits nothing leads to any more is a *loss*, and is reported with the command that
//! fetches it back from the store. It needs the user's approval if its changes are gone too.

use anyhow::Result;

use super::loss::{Loss, quoted};
use crate::{
    model::{CommitId, TreeState},
    repo::{
        Objects, Repo, attribution, elsewhere, packing,
        refs::{BRANCHES, REMOTES, Ref, Refs, STASH, WORKTREES},
    },
};

/// Copies into the store the commits that only this checkout has, which `git gc` could delete.
pub(super) fn keep(repo: &Repo, refs: &Refs) -> Result<()> {
    let objects = repo.objects()?;
    // What a remote has, or the base commit that the work is measured from, can be fetched again,
    // and would make the copy large.
    let mut safe = refs.only(&[REMOTES]).commits(&objects);
    safe.push(repo.base.clone());
    // The store deletes loose objects that none of its refs leads to.
    for stash in refs.under(STASH) {
        repo.store
            .set_ref(&format!("user/{}", stash.id), &stash.id)?;
    }
    let mut tips = refs.only(&[STASH, BRANCHES]).commits(&objects);
    tips.retain(|tip| !safe.contains(tip));
    if tips.is_empty() {
        return Ok(());
    }
    packing::copy_history(&repo.store, &tips, &safe)
}

/// The losses among the refs that were there `at_start`, given the `work` in the checkout.
pub(super) fn losses(repo: &Repo, at_start: &Refs, work: &TreeState) -> Result<Vec<Loss>> {
    let now = Refs::read_after_a_worker(repo);
    let changed = attribution::workers_changes(repo, at_start, &now)?.removed;
    if changed.0.is_empty() {
        return Ok(Vec::new());
    }
    let objects = repo.objects()?;
    let mut reachable = now.commits(&objects);
    reachable.extend(objects.peel(&work.head));
    let mut losses: Vec<_> = changed.under(WORKTREES).map(removed_worktree).collect();
    for old in changed.under(STASH).chain(changed.under(BRANCHES)) {
        if !is_cut_off(&objects, &old.id, &reachable) {
            continue;
        }
        let name = format!("user/{}", old.id);
        repo.store.set_ref(&name, &old.id)?;
        let fetch = format!("git fetch -q {} {name}", quoted(repo.store.path()));
        // If its changes cannot be read, the loss is still named.
        let changes = elsewhere::changes_only_in(repo, old, &reachable).unwrap_or_else(|error| {
            tracing::debug!("cannot tell what {} had: {error:#}", old.name);
            Vec::new()
        });
        let is_in_work =
            !changes.is_empty() && elsewhere::holds_all(&objects, &work.tree, &changes);
        losses.push(if old.name == STASH {
            dropped_stash(&old.id, &fetch, is_in_work)
        } else if now.has_name(&old.name) {
            // An amend or a rebase keeps what the commits had, and a hard reset does not.
            let is_undone = changes
                .iter()
                .all(|it| objects.entry(&work.tree, &it.path) == it.old);
            rewritten_branch(old, &fetch, is_undone && !changes.is_empty())
        } else {
            deleted_branch(old, &fetch, is_in_work)
        });
    }
    Ok(losses)
}

/// Whether `tip` has a commit that none of the `reachable` ones has in its history.
fn is_cut_off(objects: &Objects, tip: &CommitId, reachable: &[CommitId]) -> bool {
    match objects.commits_not_in(&Vec::from_iter(reachable), tip) {
        Ok(commits) => !commits.is_empty(),
        // The store cannot give back what it cannot read, as with a ref that was broken all along.
        Err(error) => {
            tracing::debug!("passed over the lost ref at {tip}: {error:#}");
            false
        }
    }
}

/// Words the loss of a stash. `fetch` is the command that brings its commit back from the store,
/// and `is_in_work` says that the checkout has its changes.
fn dropped_stash(id: &CommitId, fetch: &str, is_in_work: bool) -> Loss {
    let what = if is_in_work {
        "applied and dropped"
    } else {
        "dropped"
    };
    let message =
        format!("A stash of yours was {what}. To restore it: {fetch} && git stash store {id}");
    Loss::of_no_file(message, !is_in_work)
}

fn deleted_branch(Ref { name, .. }: &Ref, fetch: &str, is_in_work: bool) -> Loss {
    let message = format!(
        "The branch {} was deleted. To restore it: {fetch}:{}",
        &name[BRANCHES.len()..],
        shell_words::quote(name)
    );
    Loss::of_no_file(message, !is_in_work)
}

/// Words the loss of commits from a branch. `is_undone` says that their changes are gone too.
fn rewritten_branch(Ref { name, .. }: &Ref, fetch: &str, is_undone: bool) -> Loss {
    let message = format!(
        "The branch {} no longer has all of your commits. To restore them on a new branch: {fetch}:{}",
        &name[BRANCHES.len()..],
        shell_words::quote(&format!("{name}-before"))
    );
    Loss::of_no_file(message, is_undone)
}

/// Words the loss of a worktree. It needs no approval, since its branch and its commits remain.
fn removed_worktree(Ref { name, .. }: &Ref) -> Loss {
    let name = &name[WORKTREES.len()..];
    let message = format!(
        "The worktree {name} was removed. Foreman has no copy of anything that was uncommitted there."
    );
    Loss::of_no_file(message, false)
}

/// Words the loss of all of `.git`, and gives a ref in the store to each of the user's stashes and
/// branches that the store still has.
pub(super) fn lost_history(repo: &Repo, at_start: &Refs) -> Result<Loss> {
    let objects = repo.objects()?;
    for old in at_start.under(STASH).chain(at_start.under(BRANCHES)) {
        if objects.peel(&old.id).is_some() {
            repo.store.set_ref(&format!("user/{}", old.id), &old.id)?;
        }
    }
    Ok(Loss {
        path: ".git".into(),
        message: format!(
            "The repository's history has been deleted. To restore it, clone the repository again. \
             Your files as they were are the commit `start`, and your stashes and unpushed branches \
             are under `user/`, in the git directory {}",
            quoted(repo.store.path())
        ),
        needs_approval: true,
    })
}
