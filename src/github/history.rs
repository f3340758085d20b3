//! The commits that are pushed: the worker's own where they are fit to publish, and else copies.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use bstr::ByteSlice;

use crate::{
    model::{CommitId, TreeId, TreeState},
    repo::{Change, Entry, Objects, Repo, secret_scan::SecretScanner},
    secrets::Redactor,
    text::escape,
};

pub const AUTHOR: (&str, &str) = (
    "Foreman",
    "41898282+github-actions[bot]@users.noreply.github.com",
);
pub const WORKFLOWS: &str = ".github/workflows/";

pub struct History<'a> {
    pub repo: &'a Repo,
    pub objects: &'a Objects,
    pub redactor: &'a Redactor,
    /// The commit that was checked out, which GitHub has.
    pub from: &'a CommitId,
    /// Commits that GitHub has too, as the worker may have merged them.
    pub published: &'a [CommitId],
    /// What was uncommitted at the start, and so is not the worker's.
    pub not_the_workers: &'a [Change],
    pub without_workflows: bool,
    /// For a commit that holds all of the work.
    pub subject: &'a str,
}

impl History<'_> {
    /// Returns the last commit, which is `from` if there is nothing to add, and whether a secret
    /// had to be redacted.
    pub fn build(&self, work: &TreeState) -> Result<(CommitId, bool)> {
        let (from_tree, tree) = (
            self.objects.tree_of(self.from)?,
            self.publishable(&work.tree)?,
        );
        let replayed = self.replay(&work.head)?;
        let message = if replayed == *self.from {
            self.subject
        } else {
            "Add the work that was left uncommitted"
        };
        let tip = self.add(&tree, &replayed, message)?;
        let scanner = SecretScanner::new(self.repo, self.redactor)?;
        if scanner
            .find(
                &from_tree,
                &tree,
                &self.objects.commits_not_in(&[self.from], &tip)?,
            )?
            .is_empty()
        {
            return Ok((tip, false));
        }
        let message = format!(
            "{}\n\nThe work held a secret, so it is one commit, with the secret redacted.",
            self.subject
        );
        Ok((
            self.add(&scanner.scrub(&from_tree, &tree)?, self.from, &message)?,
            true,
        ))
    }

    /// A commit of Foreman's own, unless `parent` has that tree already.
    fn add(&self, tree: &TreeId, parent: &CommitId, message: &str) -> Result<CommitId> {
        if *tree == self.objects.tree_of(parent)? {
            return Ok(parent.clone());
        }
        let author = format!(
            "{} <{}> {} +0000",
            AUTHOR.0,
            AUTHOR.1,
            jiff::Timestamp::now().as_second()
        );
        self.commit(
            tree,
            &[parent.clone()],
            [author.as_bytes(); 2],
            &format!("{message}\n"),
        )
    }

    /// Returns `head` or its copy; or `from`, if the worker rewrote history so that it is not there.
    fn replay(&self, head: &CommitId) -> Result<CommitId> {
        let mut copies = HashMap::<CommitId, CommitId>::new();
        let is_readable = self.objects.commits_not_in(&[self.from], head).is_ok();
        if !is_readable
            || !self
                .objects
                .descends_from(head, self.from)
                .unwrap_or_default()
        {
            return Ok(self.from.clone());
        }
        let published: Vec<_> = self.published.iter().chain([self.from]).collect();
        for id in self.objects.commits_not_in(&published, head)? {
            let commit = self.objects.commit(&id)?;
            let parents: Vec<_> = commit
                .parent_ids()
                .map(|parent| CommitId::new(parent.to_string()))
                .collect();
            let (tree, message) = (
                TreeId::new(commit.tree_id().to_string()),
                commit.message_raw_bytes().to_str_lossy(),
            );
            let own_tree = self.publishable(&tree)?;
            if own_tree != tree
                || escape::plain(&message) != message
                || parents.iter().any(|parent| copies.contains_key(parent))
            {
                let parents: Vec<_> = parents
                    .iter()
                    .map(|parent| copies.get(parent).unwrap_or(parent).clone())
                    .collect();
                let (author, committer) = (
                    commit.header_field_bytes("author")?,
                    commit.header_field_bytes("committer")?,
                );
                copies.insert(
                    id.clone(),
                    self.commit(&own_tree, &parents, [&author, &committer], &message)?,
                );
            }
        }
        Ok(copies.remove(head).unwrap_or(head.clone()))
    }

    fn commit(
        &self,
        tree: &TreeId,
        parents: &[CommitId],
        [author, committer]: [&[u8]; 2],
        message: &str,
    ) -> Result<CommitId> {
        let header = parents
            .iter()
            .fold(format!("tree {tree}\n"), |header, parent| {
                format!("{header}parent {parent}\n")
            });
        let message = escape::plain(&self.redactor.clean(message));
        self.repo.store.write_commit(
            &[
                header.as_bytes(),
                b"author ",
                author,
                b"\ncommitter ",
                committer,
                b"\n\n",
                message.as_bytes(),
            ]
            .concat(),
        )
    }

    /// `tree` with the worker's changes alone.
    fn publishable(&self, tree: &TreeId) -> Result<TreeId> {
        let mut edits = Vec::new();
        for change in self.not_the_workers {
            let now = self.objects.entry(tree, &change.path);
            let new = if now == change.new {
                change.old
            } else {
                self.without(change, now)?.or(now)
            };
            edits.extend((new != now).then(|| Change {
                path: change.path.clone(),
                old: now,
                new,
            }));
        }
        if self.without_workflows {
            let changes = self
                .objects
                .changes(&self.objects.tree_of(self.from)?, tree)?;
            edits.extend(
                changes
                    .iter()
                    .filter(|change| change.path.starts_with(WORKFLOWS.as_bytes()))
                    .map(Change::reversed),
            );
        }
        self.repo.store.with_changes(tree, &edits)
    }

    /// A file that both changed, with `change` taken out again. `None` if the two overlap.
    fn without(&self, change: &Change, now: Option<Entry>) -> Result<Option<Entry>> {
        let blobs = [change.new, now, change.old].map(|entry| self.objects.blob(entry?));
        let ([Some(start), Some(ours), Some(committed)], Some(now)) = (&blobs, now) else {
            return Ok(None);
        };
        let [start, ours, committed] = [start, ours, committed].map(|blob| {
            let mut input = git2::MergeFileInput::new();
            input.content(blob.content());
            input
        });
        let merged = git2::merge_file(&start, &ours, &committed, None)?;
        merged
            .is_automergeable()
            .then(|| self.repo.store.write_blob(now, merged.content()))
            .transpose()
    }

    /// The Git LFS objects that the commits up to `tip` point to.
    pub fn lfs_objects(&self, tip: &CommitId) -> Result<Vec<String>> {
        let mut found = BTreeSet::new();
        for commit in self.objects.commits_not_in(&[self.from], tip)? {
            let entries = self
                .objects
                .changes_of(&commit)?
                .into_iter()
                .filter_map(|change| change.new);
            found.extend(entries.filter_map(|entry| {
                Some(
                    self.repo
                        .lfs_object(self.objects, entry)?
                        .file_name()?
                        .to_str()?
                        .to_owned(),
                )
            }));
        }
        Ok(found.into_iter().collect())
    }
}
