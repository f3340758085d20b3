//! The checkout as it was when a person made a request of their own agent.
//!
//! Foreman's plugins watch an agent in the person's own session, and each hook is a new process.
//! One records the [`StartingState`] in a *store*, a git directory of Foreman's own. A later one
//! opens the store again, to compare the work with the start.
//!
//! Such an agent may be asked to switch branches, pull, merge or stash. What that brings or takes
//! away is not its work, so the start is moved along with it.
//!
//! `exec` is the account and the environment that git runs with, and `repo.opened` is the checkout
//! as this process found it.

use std::{
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use bstr::ByteSlice;
use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::{copies, local::EarlierWorkers};
use crate::{
    model::{CommitId, TreeId},
    process::ExecEnv,
    repo::{
        Checkout, Objects, Repo, attribution, ignored,
        refs::{self, Refs},
    },
};

/// The file in the store that lists what git ignored at the start, with a NUL between the paths.
const IGNORED_PATHS: &str = "ignored-paths";

/// What the work on one request is measured from. Unlike a `Session`, it takes no lock and cannot
/// be resumed.
#[derive(Clone, Serialize, Deserialize)]
pub struct StartingState {
    /// The commit that `HEAD` was at.
    pub base: CommitId,
    /// All files, with what the person had not committed.
    pub tree: TreeId,
    store: PathBuf,
    /// When the state was recorded.
    at: SystemTime,
}

impl StartingState {
    /// Records the checkout at `root`. `store` is a new directory, which the caller removes in the
    /// end.
    pub fn record(root: &Path, store: &Path, exec: &ExecEnv) -> Result<Self> {
        // Linux stamps files with a clock that lags by up to a tick (`CLOCK_REALTIME_COARSE` in
        // clock_gettime(2)). Taken after the git calls below, this time could be later than that
        // of the agent's first write, which would then count as the person's.
        let at = SystemTime::now();
        let checkout = Checkout::find(root)?;
        let repo = Repo::open_with_kept_store(checkout, exec, store)?;
        // This copies the person's small files that no tree has, such as `.env`. With `None` it
        // takes them whatever their age.
        copies::take(&repo, None)?;
        fs::write(store.join(IGNORED_PATHS), ignored::listing(&repo)?)?;
        Ok(Self {
            base: repo.base,
            tree: repo.start_tree,
            store: store.into(),
            at,
        })
    }

    /// Opens the checkout as it is, measured from this start or from where git has moved it since.
    pub fn reopen(&self, root: &Path, exec: &ExecEnv) -> Result<Repo> {
        let (base, tree) = (self.base.clone(), self.tree.clone());
        let mut repo = Repo::reopen(Checkout::find(root)?, exec, &self.store, base, tree)?;
        let since = self.at.duration_since(UNIX_EPOCH)?.as_secs();
        follow_head(&mut repo, since.try_into()?)?;
        Ok(repo)
    }

    /// Describes the agent's time since the start, so that what it did to ignored files stays out
    /// of the clean copy in which the checks run.
    pub fn workers_since(&self, repo: &Repo) -> Result<EarlierWorkers> {
        let listing = fs::read(self.store.join(IGNORED_PATHS))?;
        let ignored = listing.split_str("\0").filter(|path| !path.is_empty());
        Ok(EarlierWorkers {
            periods: vec![self.at..=SystemTime::now()],
            originals: copies::ignored_dir(repo),
            used_as_left: ignored.map(|it| it.to_path_lossy().into()).collect(),
        })
    }
}

/// Moves the start of `repo` along with what git has done `since`, in seconds of Unix time.
fn follow_head(repo: &mut Repo, since: i64) -> Result<()> {
    let objects = repo.objects()?;
    let head = repo.opened.head.clone();
    // Commits from before the request came with a pull or a merge. The others are the agent's.
    let (old, new): (Vec<_>, Vec<_>) = objects
        .readable_commits(&repo.base, &head)
        .into_iter()
        .partition(|commit| was_committed_before(&objects, commit, since));
    // An amend or a rebase keeps the base's changes, in commits of another id.
    let has_the_base = objects.has_in_history(&head, &repo.base)
        || new
            .iter()
            .any(|commit| was_authored_before(&objects, commit, since));
    // Otherwise the agent has switched branches, and its work begins where its own commits do.
    if !has_the_base {
        let first_new = new.first().and_then(|commit| objects.parent(commit, 0));
        return start_again(repo, &objects, first_new.unwrap_or(head));
    }
    // A new stash may have taken the person's uncommitted changes away.
    if has_stashed(repo, &objects, since)? {
        start_again(repo, &objects, repo.base.clone())?;
    }
    // What comes from upstream, the branch that work is meant for, is not counted as work. So the
    // last of the older commits is named as its tip.
    if let Some(brought) = old.last() {
        repo.upstream.set_tip(brought.clone());
    }
    Ok(())
}

/// Whether a stash has been made in this worktree `since` that second. All worktrees share the
/// stash, but no two of them a branch.
fn has_stashed(repo: &Repo, objects: &Objects, since: i64) -> Result<bool> {
    let refs = Refs::read_after_a_worker(repo);
    let is_detached = refs::current_branch(&repo.checkout.git_dir).is_none();
    for stash in refs.under(refs::STASH) {
        if !was_committed_before(objects, &stash.id, since) {
            let is_ours = match refs::branch_of(objects, stash) {
                Some(branch) => attribution::own_branches(repo)?.contains(&branch),
                None => is_detached,
            };
            if is_ours {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether the commit was made before `second`. One that cannot be read counts as new.
fn was_committed_before(objects: &Objects, id: &CommitId, second: i64) -> bool {
    objects
        .commit(id)
        .is_ok_and(|it| it.time().seconds() < second)
}

/// Whether the commit's first version was made before `second`. An amend or a rebase keeps that
/// time (`--reset-author` in git-commit(1)).
fn was_authored_before(objects: &Objects, id: &CommitId, second: i64) -> bool {
    let commit = objects.commit(id);
    commit.is_ok_and(|it| it.author().when().seconds() < second)
}

/// Measures the work from `base`, with those of the person's uncommitted changes that are left.
fn start_again(repo: &mut Repo, objects: &Objects, base: CommitId) -> Result<()> {
    let committed = objects.tree_of(&base)?;
    let mut uncommitted = objects.changes(&committed, &repo.start_tree)?;
    uncommitted.retain(|change| objects.entry(&repo.opened.tree, &change.path) == change.new);
    repo.start_tree = repo.store.with_changes(&committed, &uncommitted)?;
    repo.base = base;
    Ok(())
}
