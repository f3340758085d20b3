//! All that the user had in the checkout at the start, and what the worker (the coding agent) has
//! cost them of it.
//!
//! A local run shares the user's checkout, and a worker may run `git reset --hard` or `git clean
//! -x`. So before it starts, whatever no remote has is kept in the *store*, Foreman's own git
//! directory: uncommitted and staged changes, ignored files, stashes and branches. After each turn,
//! [`UserWork::lost_files`] reports the files that are harmed, each as a *loss* with the way to
//! restore it.

use std::path::Path;

use anyhow::Result;

use super::{
    copies,
    inventory::Inventory,
    kill::WorkersEnd,
    local::FileAuthor,
    loss::{Loss, quoted},
    record::StoreRecord,
    uncommitted::Uncommitted,
    user_refs,
};
use crate::{
    model::{CommitId, TreeId},
    repo::{Change, Repo, packing},
};

/// The file in the run directory that has what the user had not committed.
pub(super) const START_PATCH: &str = "start.patch";
/// The store's ref for what the user had staged.
const STAGED: &str = "staged";

/// The user's files, staged versions, stashes and branches.
pub(super) struct UserWork {
    uncommitted: Uncommitted,
    /// The staged versions that are neither committed nor in a working file.
    only_staged: Vec<Change>,
    /// The ignored files that are too large or too many to copy.
    inventory: Inventory,
    /// The commit that has what was staged, if anything was.
    pub commits: Vec<CommitId>,
}

impl UserWork {
    /// Keeps all of the user's work in the store. `earlier` is the end of the run that this one
    /// goes on from, if there is one.
    pub fn record(repo: &Repo, record: &StoreRecord, earlier: Option<&WorkersEnd>) -> Result<Self> {
        // This copies the files that no tree has: ignored ones, and those inside submodules.
        copies::take(repo, earlier.map(|end| end.not_after))?;
        let inventory = Inventory::take(repo, |file| FileAuthor::of(file, record, earlier))?;
        // The store can read the user's commits in the checkout's `.git` anyway. The copy matters
        // only if a worker also prunes them, so a broken history is no reason to refuse the run.
        if let Err(error) = user_refs::keep(repo, &record.refs) {
            tracing::debug!("the user's branches and stashes were not copied: {error:#}");
        }
        let objects = repo.objects()?;
        let (mut commits, mut only_staged) = (Vec::new(), Vec::new());
        let committed = objects.tree_of(&repo.opened.head)?;
        // After an earlier run, the index is its worker's.
        if earlier.is_none()
            && let Some(staged) = staged_tree(repo)
            && staged != committed
        {
            let commit = repo.store.commit_to(STAGED, &staged, &repo.base)?;
            // Hard links guard the files against a `git gc`. Without them the store still *borrows*
            // the files, by reading them in the checkout's `.git`.
            if let Err(error) = packing::link_borrowed(&repo.store, &repo.checkout, &commit) {
                tracing::debug!("the store borrows some of the staged files: {error:#}");
            }
            commits.push(commit);
            only_staged = objects.changes(&committed, &staged)?;
            let working = &repo.opened.tree;
            only_staged.retain(|it| it.new.is_some() && it.new != objects.entry(working, &it.path));
        }
        Ok(Self {
            uncommitted: Uncommitted::record(repo, &record.edits)?,
            only_staged,
            inventory,
            commits,
        })
    }

    /// The user's files and staged versions that are harmed in the checkout, whose tree is `work`.
    pub fn lost_files(&self, repo: &Repo, work: &TreeId, run_dir: &Path) -> Result<Vec<Loss>> {
        // The patch is not there if nothing was uncommitted, or if it holds a secret.
        let patch = run_dir.join(START_PATCH).exists().then_some(START_PATCH);
        let mut losses = self.uncommitted.losses(repo, work, patch)?;
        losses.extend(self.inventory.losses());
        losses.extend(copies::losses(repo));
        if !self.only_staged.is_empty() {
            let (objects, staged) = (repo.objects()?, staged_tree(repo));
            // If the index gives no tree, the versions are looked for in the working files.
            let staged = staged.as_ref().unwrap_or(work);
            let gone = self.only_staged.iter();
            let gone = gone.filter(|it| objects.entry(staged, &it.path) != it.new);
            losses.extend(gone.map(|change| unstaged(repo, change)));
        }
        Ok(losses)
    }
}

/// The checkout's index as a tree, or `None` if it has a conflict or cannot be read.
///
/// The loss of a version that was only staged never keeps a run from ending as done, so a failure
/// to look for one does not end the run either.
fn staged_tree(repo: &Repo) -> Option<TreeId> {
    repo.store.staged_tree().unwrap_or_else(|error| {
        tracing::debug!("the staged versions are left out: {error:#}");
        None
    })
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
