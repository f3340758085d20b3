//! Gets one commit onto a branch on GitHub, at the end of a run.
//!
//! That is a `git push`, unless the repository takes only signed commits. Foreman has no signing
//! key, so it then makes each commit again through GitHub's API, with the same files and message,
//! and GitHub signs it. The copies have other ids than the local commits.

use std::{cell::RefCell, collections::HashMap};

use anyhow::{Context, Error, Result, ensure};
use bstr::ByteSlice;
use tokio::runtime::Handle;

use super::{
    error::RemoteError,
    history::{History, WORKFLOWS_DIR},
    remote::Remote,
    upstream::git_on_store,
};
use crate::{
    github::{ApiError, EntrySource, GitData, NewCommit, TreeEntry},
    model::{CommitId, TreeId},
    repo::{Change, Objects},
};

/// One commit, and the ways to publish it.
pub(super) struct Pusher<'a> {
    pub remote: &'a Remote,
    pub api: GitData<'a>,
    /// The commits that lead up to `commit`.
    pub history: &'a History<'a>,
    pub commit: &'a CommitId,
    /// Whether the repository is known to demand signed commits.
    pub needs_signatures: bool,
    /// Whether a plain push is tried if signing fails. That is better than losing unfinished work,
    /// but finished work has to be fit to merge.
    pub may_go_unsigned: bool,
    /// The copy of `commit` that GitHub has signed, kept in case a second branch is tried.
    pub signed: RefCell<Option<CommitId>>,
}

impl Pusher<'_> {
    /// Moves `branch` forward to the commit or its signed copy, and returns which of the two it
    /// has.
    pub fn push(&self, branch: &str) -> Result<CommitId, RemoteError> {
        if self.needs_signatures {
            match self.push_signed(branch) {
                // A branch that has moved would refuse an unsigned push too.
                Err(error @ RemoteError::NonFastForward(_)) => return Err(error),
                Err(error) if self.may_go_unsigned => tracing::debug!("not signed: {error}"),
                result => return result,
            }
        }
        // The push is from the store, Foreman's own git directory, which has the commit.
        match self
            .remote
            .push(&git_on_store(self.history.repo), self.commit, branch)
        {
            // GitHub lists only the rules of rulesets (REST API, "Get rules for a branch"), so a
            // classic branch protection first shows as this refusal.
            Err(RemoteError::Unsigned(_)) if !self.needs_signatures => self.push_signed(branch),
            result => result.map(|()| self.commit.clone()),
        }
    }

    fn push_signed(&self, branch: &str) -> Result<CommitId, RemoteError> {
        let known = self.signed.borrow().clone();
        let signed = match known {
            Some(signed) => signed,
            None => self.sign().map_err(as_remote_error)?,
        };
        self.signed.replace(Some(signed.clone()));
        wait(self.api.set_branch(branch, &signed))?;
        Ok(signed)
    }

    /// Has GitHub copy the commits that it lacks, and returns the copy of the last.
    fn sign(&self) -> Result<CommitId> {
        let commits = self.history.unpublished_commits(self.commit)?;
        let copy = copy_to_github(self.api, self.history.objects, &commits)?;
        // There is no copy if GitHub has every commit already.
        Ok(copy.unwrap_or(self.commit.clone()))
    }
}

/// Recovers the kind of an API call's failure. A failure to read the local commits is `Other`.
fn as_remote_error(error: Error) -> RemoteError {
    error
        .downcast()
        .unwrap_or_else(|other| RemoteError::Other(format!("{other:#}")))
}

/// Text up to this size is sent inside its tree, and needs no request of its own. GitHub allows
/// only 80 requests a minute that create content (GitHub docs, "Rate limits for the REST API").
const MAX_INLINE_BYTES: usize = 200_000;
/// How many changed files go into one request to create a tree.
const ENTRIES_PER_REQUEST: usize = 50;

/// Copies `commits`, which are oldest first, with the same trees and messages. Returns the last
/// copy.
fn copy_to_github(
    api: GitData,
    objects: &Objects,
    commits: &[CommitId],
) -> Result<Option<CommitId>> {
    let mut copies = HashMap::<CommitId, CommitId>::new();
    for id in commits {
        let tree = upload_tree(api, objects, id)?;
        // A parent that has no copy is one that GitHub has already.
        let parents = (0..).map_while(|index| objects.parent(id, index));
        let parents: Vec<_> = parents
            .map(|it| copies.get(&it).cloned().unwrap_or(it))
            .collect();
        let commit = objects.commit(id)?;
        let new = NewCommit {
            message: &commit.message_raw_bytes().to_str_lossy(),
            tree: &tree,
            parents: &parents,
        };
        copies.insert(id.clone(), wait(api.create_commit(&new))?);
    }
    Ok(commits.last().and_then(|last| copies.remove(last)))
}

/// Runs an API call to its end. Delivery runs off the runtime's thread, and so may block.
fn wait<T>(call: impl Future<Output = Result<T, ApiError>>) -> Result<T, RemoteError> {
    Ok(Handle::current().block_on(call)?)
}

/// Makes the tree of `commit` on GitHub, by sending its changes from a parent, which GitHub has.
fn upload_tree(api: GitData, objects: &Objects, commit: &CommitId) -> Result<TreeId> {
    let parents = (0..).map_while(|index| objects.parent(commit, index));
    let parents = parents.map(|parent| objects.tree_of(&parent));
    let parents = parents.collect::<Result<Vec<_>>>()?;
    let mut ways = Vec::new();
    for parent in &parents {
        let changes = objects.changes(parent, &objects.tree_of(commit)?)?;
        ways.push((parent.clone(), changes));
    }
    // A merge starts from the parent that has its workflows, since few tokens may send those.
    let (mut tree, mut changes) = ways
        .into_iter()
        .min_by_key(|(_, changes)| (changes.iter().any(is_a_workflow), changes.len()))
        .context("a commit has no parent")?;
    // Deletions go first, since a file may take the place of a directory.
    changes.sort_by_key(|change| change.new.is_some());
    for batch in changes.chunks(ENTRIES_PER_REQUEST) {
        let entries = batch
            .iter()
            .map(|change| entry(api, objects, &parents, change));
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let has_workflows = batch.iter().any(is_a_workflow);
        tree = wait(api.create_tree(&tree, &entries)).map_err(|error| match error {
            // Blaming the workflow files lets the caller hold them back and send the rest.
            RemoteError::Denied(message) if has_workflows => RemoteError::WorkflowScope(message),
            other => other,
        })?;
    }
    // A tree's id is the hash of its content, so this shows that exactly the work has arrived.
    ensure!(
        tree == objects.tree_of(commit)?,
        "GitHub made other files of commit {} than it was sent",
        commit.short()
    );
    Ok(tree)
}

fn is_a_workflow(change: &Change) -> bool {
    change.path.starts_with(WORKFLOWS_DIR.as_bytes())
}

/// Describes one `change` to the API. Content that cannot be sent inline is uploaded here, unless
/// GitHub has it in one of the trees `known`.
fn entry(api: GitData, objects: &Objects, known: &[TreeId], change: &Change) -> Result<TreeEntry> {
    let has_it = |tree| objects.entry(tree, &change.path) == change.new;
    // A deletion has no new side, so its mode and kind come from the old one.
    let either = change.new.or(change.old).context("a change has no side")?;
    let source = match change.new {
        // An entry with no id deletes the path.
        None => EntrySource::Sha(None),
        Some(new) if known.iter().any(has_it) => EntrySource::Sha(Some(new.id.to_string())),
        Some(new) => match objects.blob(new) {
            // This is a submodule, or a file that GitHub has and a partial clone lacks.
            None => EntrySource::Sha(Some(new.id.to_string())),
            Some(blob) => match blob.content().to_str() {
                Ok(text) if is_fit_to_inline(text) => EntrySource::Content(text.into()),
                _ => EntrySource::Sha(Some(wait(api.create_blob(blob.content()))?)),
            },
        },
    };
    Ok(TreeEntry {
        path: change.name().into_owned(),
        mode: format!("{:o}", either.mode),
        kind: if either.is_submodule() {
            "commit"
        } else {
            "blob"
        },
        source,
    })
}

fn is_fit_to_inline(text: &str) -> bool {
    (1..=MAX_INLINE_BYTES).contains(&text.len()) && !text.contains('\0')
}
