//! The user's stashes, branches and worktrees, and which of them the worker has removed.

use anyhow::Result;

use super::loss::{Loss, quoted};
use crate::{
    model::{CommitId, TreeState},
    repo::{
        Objects, Repo, elsewhere, packing,
        refs::{self, BRANCHES, Ref, Refs, STASH, WORKTREES},
    },
};

/// Copies into the store the commits that only this checkout has, which `git gc` could delete.
pub(super) fn keep(repo: &Repo, refs: &Refs) -> Result<()> {
    let objects = repo.objects()?;
    let mut safe = Refs(refs.under("refs/remotes/").cloned().collect()).commits(&objects);
    safe.push(repo.base.clone());
    for stash in refs.under(STASH) {
        repo.store
            .set_ref(&format!("user/{}", stash.id), &stash.id)?;
    }
    let own = Refs(
        refs.under(STASH)
            .chain(refs.under(BRANCHES))
            .cloned()
            .collect(),
    );
    let mut tips = own.commits(&objects);
    tips.retain(|tip| !safe.contains(tip));
    if tips.is_empty() {
        return Ok(());
    }
    packing::copy_history(&repo.store, &tips, &safe)
}

/// What `at_start` had, and nothing leads to any more.
pub(super) fn losses(repo: &Repo, at_start: &Refs, work: &TreeState) -> Result<Vec<Loss>> {
    let now = Refs::read(repo);
    let changed = at_start.without(&now);
    if changed.0.is_empty() {
        return Ok(Vec::new());
    }
    let objects = repo.objects()?;
    let mut reachable = now.commits(&objects);
    reachable.extend(objects.peel(&work.head));
    let others = refs::branches_of_others(repo, &now, at_start);
    let mut losses: Vec<_> = changed.under(WORKTREES).map(removed_worktree).collect();
    for old in changed.under(STASH).chain(changed.under(BRANCHES)) {
        let branch = refs::branch_of(&objects, old);
        if branch.is_some_and(|it| others.contains(&it))
            || !is_cut_off(&objects, &old.id, &reachable)
        {
            continue;
        }
        let name = format!("user/{}", old.id);
        repo.store.set_ref(&name, &old.id)?;
        let fetch = format!("git fetch -q {} {name}", quoted(repo.store.path()));
        let changes = elsewhere::changes_only_in(repo, old, &reachable).unwrap_or_default();
        let is_in_work =
            !changes.is_empty() && elsewhere::holds_all(&objects, &work.tree, &changes);
        losses.push(if old.name == STASH {
            dropped_stash(&old.id, &fetch, is_in_work)
        } else if now.0.iter().any(|it| it.name == old.name) {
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

fn is_cut_off(objects: &Objects, tip: &CommitId, reachable: &[CommitId]) -> bool {
    let own = objects.commits_not_in(&Vec::from_iter(reachable), tip);
    own.is_ok_and(|commits| !commits.is_empty())
}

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

fn rewritten_branch(Ref { name, .. }: &Ref, fetch: &str, is_undone: bool) -> Loss {
    let message = format!(
        "The branch {} no longer has all of your commits. To restore them on a new branch: {fetch}:{}",
        &name[BRANCHES.len()..],
        shell_words::quote(&format!("{name}-before"))
    );
    Loss::of_no_file(message, is_undone)
}

/// The user may have removed it themselves, beside the run.
fn removed_worktree(Ref { name, .. }: &Ref) -> Loss {
    let name = &name[WORKTREES.len()..];
    let message = format!(
        "The worktree {name} was removed. Foreman has no copy of anything that was uncommitted there."
    );
    Loss::of_no_file(message, false)
}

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
