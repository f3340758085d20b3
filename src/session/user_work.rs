//! All that the user had in the checkout at the start, and what the worker has cost them of it.

use std::{path::Path, time::SystemTime};

use anyhow::Result;

use super::{
    copies,
    loss::{Loss, quoted},
    run_dir::START_PATCH,
    uncommitted::Uncommitted,
};
use crate::{
    model::{CommitId, TreeId, TreeState},
    repo::{
        Change, Objects, Repo,
        refs::{self, BRANCHES, Ref, Refs, STASH},
    },
};

/// The store's ref for what the user had staged.
const STAGED: &str = "staged";

/// The user's files, staged versions, stashes and branches.
pub(super) struct UserWork {
    uncommitted: Uncommitted,
    /// The staged versions that are neither committed nor in a working file.
    only_staged: Vec<Change>,
    /// The commits that have what was staged and what was stashed.
    pub commits: Vec<CommitId>,
}

/// What the user has done since an earlier run, if this run goes on from one.
#[derive(Default)]
pub(super) struct SinceEarlierRun {
    pub ended_at: Option<SystemTime>,
    /// Their edits to files that the earlier run had changed.
    pub edits: Vec<Change>,
}

impl UserWork {
    /// Keeps all of it in the store. `refs` are the user's own.
    pub fn record(repo: &Repo, refs: &Refs, since: SinceEarlierRun) -> Result<Self> {
        copies::take(repo, since.ended_at)?;
        let objects = repo.objects()?;
        let (mut commits, mut only_staged) = (Vec::new(), Vec::new());
        for stash in refs.under(STASH) {
            repo.store
                .set_ref(&format!("user/{}", stash.id), &stash.id)?;
            commits.push(stash.id.clone());
            commits.extend((1..=2).filter_map(|index| objects.parent(&stash.id, index)));
        }
        let committed = objects.tree_of(&repo.opened.head)?;
        // After an earlier run, the index is its worker's.
        let staged = since.ended_at.is_none().then(|| repo.store.staged_tree());
        if let Some(staged) = staged.flatten().filter(|it| *it != committed) {
            commits.push(repo.store.commit_to(STAGED, &staged, &repo.base)?);
            only_staged = objects.changes(&committed, &staged)?;
            let working = &repo.opened.tree;
            only_staged.retain(|it| it.new.is_some() && it.new != objects.entry(working, &it.path));
        }
        Ok(Self {
            uncommitted: Uncommitted::record(repo, since.edits)?,
            only_staged,
            commits,
        })
    }

    pub fn lost_files(&self, repo: &Repo, work: &TreeId, run_dir: &Path) -> Result<Vec<Loss>> {
        let patch = Some(START_PATCH).filter(|name| run_dir.join(name).exists());
        let mut losses = self.uncommitted.losses(repo, work, patch)?;
        losses.extend(copies::losses(repo));
        if !self.only_staged.is_empty() {
            let (objects, staged) = (repo.objects()?, repo.store.staged_tree());
            let staged = staged.as_ref().unwrap_or(work);
            let gone = self.only_staged.iter();
            let gone = gone.filter(|it| objects.entry(staged, &it.path) != it.new);
            losses.extend(gone.map(|change| unstaged(repo, change)));
        }
        Ok(losses)
    }
}

fn unstaged(repo: &Repo, change: &Change) -> Loss {
    let object = format!("{STAGED}:{}", change.name());
    Loss {
        path: change.name().into_owned(),
        message: format!(
            "The version that you had staged is staged no more. To see it: git --git-dir {} show {}",
            quoted(repo.store.path()),
            shell_words::quote(&object)
        ),
        needs_approval: false,
    }
}

/// The stashes and the commits of `at_start` that nothing leads to any more.
pub(super) fn lost_refs(repo: &Repo, at_start: &Refs, work: &TreeState) -> Result<Vec<Loss>> {
    let now = Refs::read(repo);
    let changed = at_start.without(&now);
    if changed.0.is_empty() {
        return Ok(Vec::new());
    }
    let objects = repo.objects()?;
    let mut losses: Vec<_> = changed
        .under(STASH)
        .map(|it| dropped_stash(repo, it))
        .collect();
    let mut reachable = now.commits(&objects);
    reachable.extend(objects.peel(&work.head));
    let others = refs::branches_of_others(repo, &now, at_start);
    for branch in changed
        .under(BRANCHES)
        .filter(|it| !others.contains(&it.name))
    {
        if is_cut_off(&objects, &branch.id, &reachable) {
            repo.store
                .set_ref(&format!("user/{}", branch.id), &branch.id)?;
            let is_deleted = !now.0.iter().any(|it| it.name == branch.name);
            losses.push(lost_commits(branch, is_deleted));
        }
    }
    Ok(losses)
}

fn is_cut_off(objects: &Objects, tip: &CommitId, reachable: &[CommitId]) -> bool {
    let own = objects.commits_not_in(&Vec::from_iter(reachable), tip);
    own.is_ok_and(|commits| !commits.is_empty())
}

fn dropped_stash(repo: &Repo, Ref { id, .. }: &Ref) -> Loss {
    Loss {
        path: String::new(),
        message: format!(
            "A stash of yours has been dropped. To restore it: git fetch {} user/{id} && git stash store {id}",
            quoted(repo.store.path())
        ),
        needs_approval: true,
    }
}

/// An amend or a rebase keeps what the commits had, so only a deleted branch needs a person.
fn lost_commits(Ref { name, id }: &Ref, is_deleted: bool) -> Loss {
    let name = &name[BRANCHES.len()..];
    let (what, new_name) = if is_deleted {
        ("has been deleted", name.to_owned())
    } else {
        (
            "no longer has all of your commits",
            format!("{name}-before"),
        )
    };
    Loss {
        path: String::new(),
        message: format!(
            "The branch {name} {what}. To restore them: git branch {} {id}",
            shell_words::quote(&new_name)
        ),
        needs_approval: is_deleted,
    }
}

pub(super) fn lost_history(repo: &Repo) -> Loss {
    Loss {
        path: ".git".into(),
        message: format!(
            "The repository's history has been deleted. To restore it, clone the repository again. \
             Your files as they were at the start are the commit `start` in the git directory {}",
            quoted(repo.store.path())
        ),
        needs_approval: true,
    }
}
