//! Finds the secrets that work adds to a repository, and masks them in trees and patches.

use std::{collections::BTreeSet, ops::Range, path::Path};

use anyhow::Result;
use bstr::ByteSlice;

use super::{
    objects::{Change, Entry, Objects},
    repository::Repo,
};
use crate::{
    model::{CommitId, TreeId},
    secrets::{Redactor, mask},
};

/// Where a secret is.
pub enum SecretPlace {
    /// In the content or the name of a file. `commit` is set if only a commit still holds it.
    File {
        path: String,
        line: usize,
        commit: Option<CommitId>,
    },
    /// In the message or the header of a commit.
    Message(CommitId),
}

/// A file's content, and the parts of it that are secrets.
struct ContentWithSecrets {
    content: Vec<u8>,
    secrets: Vec<Range<usize>>,
}

/// Looks for secrets in one repository. A secret that a file already held is not a new one.
pub struct SecretScanner<'a> {
    repo: &'a Repo,
    objects: Objects,
    redactor: &'a Redactor,
}

impl<'a> SecretScanner<'a> {
    pub fn new(repo: &'a Repo, redactor: &'a Redactor) -> Result<Self> {
        Ok(Self {
            repo,
            objects: repo.objects()?,
            redactor,
        })
    }

    /// The secrets that `before` lacks, and that are in `after` or in any of `commits`.
    pub fn find(
        &self,
        before: &TreeId,
        after: &TreeId,
        commits: &[CommitId],
    ) -> Result<Vec<SecretPlace>> {
        let mut places = Vec::new();
        let mut seen = BTreeSet::new();
        for commit in [None].into_iter().chain(commits.iter().map(Some)) {
            let changes = match commit {
                Some(commit) => self.objects.changes_of(commit)?,
                None => self.objects.changes(before, after)?,
            };
            for change in changes {
                let is_unseen = change
                    .new
                    .is_some_and(|new| seen.insert((change.path.clone(), new.id)));
                if !is_unseen {
                    continue;
                }
                let change = Change {
                    old: self.objects.entry(before, &change.path),
                    ..change
                };
                if let Some(line) = self.first_line_with_a_secret(&change) {
                    places.push(SecretPlace::File {
                        path: change.name().into_owned(),
                        line,
                        commit: commit.cloned(),
                    });
                }
            }
        }
        for id in commits {
            let commit = self.objects.commit(id)?;
            if self.holds_a_secret(commit.message_raw_bytes())
                || self.holds_a_secret(commit.raw_header_bytes())
            {
                places.push(SecretPlace::Message(id.clone()));
            }
        }
        Ok(places)
    }

    /// `tree` with each secret that it adds to `before` masked.
    pub fn scrub(&self, before: &TreeId, tree: &TreeId) -> Result<TreeId> {
        let mut edits = Vec::new();
        for change in self.objects.changes(before, tree)? {
            let Some(mut entry) = change.new else {
                continue;
            };
            if let Some(found) = self.added_secrets(&change) {
                entry = self
                    .repo
                    .store
                    .write_blob(entry, &mask(&found.content, &found.secrets))?;
            }
            if self.has_a_secret_name(&change) {
                let path = mask(&change.path, &self.redactor.find(&change.path)).into();
                edits.push(Change {
                    new: None,
                    ..change
                });
                edits.push(Change {
                    path,
                    old: None,
                    new: Some(entry),
                });
            } else if Some(entry) != change.new {
                edits.push(Change {
                    new: Some(entry),
                    ..change
                });
            }
        }
        self.repo.store.with_changes(tree, &edits)
    }

    /// Writes the patch from `old` to `new`. Its lines of context hold no uncommitted secret either.
    pub fn write_patch(&self, old: &TreeId, new: &TreeId, path: &Path) -> Result<()> {
        let committed = self.objects.tree_of(&self.repo.base)?;
        let (old, new) = (self.scrub(&committed, old)?, self.scrub(&committed, new)?);
        self.repo.store.write_patch(&old, &new, path)
    }

    fn first_line_with_a_secret(&self, change: &Change) -> Option<usize> {
        match self.added_secrets(change) {
            Some(found) => Some(
                found.content[..found.secrets[0].start]
                    .find_iter("\n")
                    .count()
                    + 1,
            ),
            None => self.has_a_secret_name(change).then_some(1),
        }
    }

    /// The new file, with the secrets that the old one did not hold. `None` if there are none.
    fn added_secrets(&self, change: &Change) -> Option<ContentWithSecrets> {
        let content = self.content(change.new?)?;
        let mut secrets = self.redactor.find(&content);
        if !secrets.is_empty()
            && let Some(old) = change.old.and_then(|old| self.content(old))
        {
            let known: BTreeSet<_> = self
                .redactor
                .find(&old)
                .into_iter()
                .map(|range| &old[range])
                .collect();
            secrets.retain(|range| !known.contains(&content[range.clone()]));
        }
        (!secrets.is_empty()).then_some(ContentWithSecrets { content, secrets })
    }

    /// For a Git LFS pointer, the content that it stands for.
    fn content(&self, entry: Entry) -> Option<Vec<u8>> {
        match self.repo.lfs_object(&self.objects, entry) {
            Some(file) => std::fs::read(file).ok(),
            None => Some(self.objects.blob(entry)?.content().to_vec()),
        }
    }

    fn has_a_secret_name(&self, change: &Change) -> bool {
        change.old.is_none() && self.holds_a_secret(&change.path)
    }

    fn holds_a_secret(&self, bytes: &[u8]) -> bool {
        !self.redactor.find(bytes).is_empty()
    }
}
