//! An agent in a person's own session may be asked to switch branches, pull, merge or stash. What
//! that brings or takes away is not its work.

use anyhow::Result;

use crate::{
    model::CommitId,
    repo::{Change, Objects, Repo},
};

/// Moves the start of `repo` along with what git has done `since` that second.
pub(super) fn follow(repo: &mut Repo, since: i64) -> Result<()> {
    let objects = repo.objects()?;
    let head = repo.opened.head.clone();
    let made_at = |id: &CommitId| objects.commit(id).map_or(since, |it| it.time().seconds());
    let written_at = |id: &CommitId| {
        let commit = objects.commit(id);
        commit.map_or(since, |it| it.author().when().seconds())
    };
    let commits = objects.readable_commits(&repo.base, &head);
    let (old, new): (Vec<_>, Vec<_>) = commits.into_iter().partition(|it| made_at(it) < since);
    // An amend or a rebase keeps the base's changes, in commits of another id.
    let has_the_base = objects.has_in_history(&head, &repo.base)
        || new.iter().any(|commit| written_at(commit) < since);
    if !has_the_base {
        let first_new = new.first().and_then(|commit| objects.parent(commit, 0));
        return start_again(repo, &objects, first_new.unwrap_or(head));
    }
    let stash = repo.checkout.resolve("refs/stash");
    if stash.is_ok_and(|stash| made_at(&stash) >= since) {
        start_again(repo, &objects, repo.base.clone())?;
    }
    if let Some(brought) = old.last() {
        repo.upstream.set_tip(brought.clone());
    }
    Ok(())
}

/// Measures the work from `base`, with those of the person's uncommitted changes that are left.
fn start_again(repo: &mut Repo, objects: &Objects, base: CommitId) -> Result<()> {
    let committed = objects.tree_of(&base)?;
    let is_left = |change: &Change| objects.entry(&repo.opened.tree, &change.path) == change.new;
    let mut uncommitted = objects.changes(&committed, &repo.start_tree)?;
    uncommitted.retain(is_left);
    repo.start_tree = repo.store.with_changes(&committed, &uncommitted)?;
    repo.base = base;
    Ok(())
}
