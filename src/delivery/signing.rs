//! Makes commits again through GitHub's API, which signs them.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use tokio::runtime::Handle;

use super::{error::RemoteError, history::WORKFLOWS_DIR};
use crate::{
    github::{ApiError, EntrySource, GitData, NewCommit, TreeEntry},
    model::{CommitId, TreeId},
    repo::{Change, Objects},
};

/// Smaller text travels with its tree, since GitHub allows only 80 writes a minute.
const MAX_INLINE_BYTES: usize = 200_000;
const ENTRIES_PER_REQUEST: usize = 50;

/// Copies `commits`, which are oldest first, with the same trees and messages. Returns the last copy.
pub(super) fn copy_to_github(
    api: GitData,
    objects: &Objects,
    commits: &[CommitId],
) -> Result<Option<CommitId>> {
    let mut copies = HashMap::<CommitId, CommitId>::new();
    for id in commits {
        let tree = upload_tree(api, objects, id)?;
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

pub(super) fn wait<T>(call: impl Future<Output = Result<T, ApiError>>) -> Result<T, RemoteError> {
    Ok(Handle::current().block_on(call)?)
}

fn upload_tree(api: GitData, objects: &Objects, commit: &CommitId) -> Result<TreeId> {
    let parent = objects
        .parent(commit, 0)
        .context("a commit has no parent")?;
    let mut tree = objects.tree_of(&parent)?;
    let mut changes = objects.changes_of(commit)?;
    // A file may take the place of a directory.
    changes.sort_by_key(|change| change.new.is_some());
    for batch in changes.chunks(ENTRIES_PER_REQUEST) {
        let entries = batch.iter().map(|change| entry(api, objects, change));
        let entries = entries.collect::<Result<Vec<_>>>()?;
        let has_workflows = entries.iter().any(|it| it.path.starts_with(WORKFLOWS_DIR));
        tree = wait(api.create_tree(&tree, &entries)).map_err(|error| match error {
            RemoteError::Denied(message) if has_workflows => RemoteError::WorkflowScope(message),
            other => other,
        })?;
    }
    ensure!(
        tree == objects.tree_of(commit)?,
        "GitHub made other files of commit {} than it was sent",
        commit.short()
    );
    Ok(tree)
}

fn entry(api: GitData, objects: &Objects, change: &Change) -> Result<TreeEntry> {
    let either = change.new.or(change.old).context("a change has no side")?;
    let source = match change.new {
        None => EntrySource::Sha(None),
        Some(new) => match objects.blob(new) {
            // A submodule, or a file that GitHub has and a partial clone lacks.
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
