//! The commits that are pushed: the worker's own where they are fit to publish, and else copies.

use anyhow::Result;
use bstr::ByteSlice;

use crate::{
    evidence::findings::secret,
    repo::{Change, Entry, Objects, Repo},
    report::escape,
    secrets::Redactor,
    timeline::Work,
};

pub const AUTHOR: (&str, &str) = ("Foreman", "41898282+github-actions[bot]@users.noreply.github.com");
pub const WORKFLOWS: &str = ".github/workflows/";

pub struct History<'a> {
    pub repo: &'a Repo,
    pub objects: &'a Objects,
    pub redactor: &'a Redactor,
    /// The commit that was checked out, which GitHub has.
    pub from: &'a str,
    /// What was uncommitted at the start, and so is not the worker's.
    pub not_the_workers: &'a [Change],
    pub without_workflows: bool,
    /// For a commit that holds all of the work.
    pub subject: &'a str,
}

impl History<'_> {
    /// Returns the last commit, which is `from` if there is nothing to add.
    pub fn build(&self, work: &Work) -> Result<String> {
        let from_tree = self.objects.tree_of(self.from)?;
        let tree = self.publishable(&work.tree)?;
        let (mut tip, mut message) = (self.from.to_owned(), format!("{}\n", self.subject));
        let tree = if self.holds_a_secret(work)? {
            message += "\nThe work held a secret, so it is one commit, with the secret redacted.\n";
            secret::scrub(self.repo, self.redactor, &from_tree, &tree)?
        } else {
            tip = self.replay(&work.head)?;
            if tip != self.from {
                message = "Add the work that was left uncommitted\n".into();
            }
            tree
        };
        if tree == self.objects.tree_of(&tip)? {
            return Ok(tip);
        }
        let author = format!("{} <{}> {} +0000", AUTHOR.0, AUTHOR.1, jiff::Timestamp::now().as_second());
        self.commit(&tree, &tip, author.as_bytes(), author.as_bytes(), &message)
    }

    pub fn holds_a_secret(&self, work: &Work) -> Result<bool> {
        Ok(!secret::in_work(self.repo, self.redactor, &work.tree, &work.head)?.is_empty())
    }

    /// The commits from `from` to `head`. None if the worker rewrote history so that it does not lead there.
    fn replay(&self, head: &str) -> Result<String> {
        let commits = self.objects.commits(self.from, head);
        let mut line = Vec::new();
        let mut next = Some(head.to_owned());
        while let Some(id) = next.take_if(|id| id != self.from && line.len() < commits.len()) {
            let commit = self.objects.commit(&id)?;
            next = commit.parent_ids().next().map(|parent| parent.to_string());
            line.push(commit);
        }
        if next.as_deref() != Some(self.from) {
            return Ok(self.from.into());
        }
        let mut is_fit = true;
        for id in commits.iter().map(|commit| &commit.id) {
            let (commit, tree) = (self.objects.commit(id)?, self.objects.tree_of(id)?);
            let message = commit.message_raw_bytes().to_str_lossy();
            is_fit = is_fit && escape::plain(&message) == message && self.publishable(&tree)? == tree;
        }
        if is_fit {
            return Ok(head.into());
        }
        line.iter().rev().try_fold(self.from.to_owned(), |parent, commit| {
            let tree = self.publishable(&commit.tree_id().to_string())?;
            if tree == self.objects.tree_of(&parent)? {
                return Ok(parent);
            }
            let (author, committer) = (commit.header_field_bytes("author")?, commit.header_field_bytes("committer")?);
            self.commit(&tree, &parent, &author, &committer, &commit.message_raw_bytes().to_str_lossy())
        })
    }

    fn commit(&self, tree: &str, parent: &str, author: &[u8], committer: &[u8], message: &str) -> Result<String> {
        let (header, message) =
            (format!("tree {tree}\nparent {parent}\nauthor "), escape::plain(&self.redactor.clean(message)));
        self.repo.write_commit(
            &[header.as_bytes(), author, b"\ncommitter ", committer, b"\n\n", message.as_bytes()].concat(),
        )
    }

    /// `tree` with the worker's changes alone.
    fn publishable(&self, tree: &str) -> Result<String> {
        let mut edits = Vec::new();
        for change in self.not_the_workers {
            let now = self.objects.entry(tree, &change.path);
            let new = if now == change.new { change.old } else { self.without(change, now)?.or(now) };
            edits.extend((new != now).then(|| Change { path: change.path.clone(), old: now, new }));
        }
        if self.without_workflows {
            let changes = self.objects.changes(&self.objects.tree_of(self.from)?, tree)?;
            edits.extend(
                changes.iter().filter(|change| change.path.starts_with(WORKFLOWS.as_bytes())).map(Change::reversed),
            );
        }
        self.repo.with_changes(tree, &edits)
    }

    /// A file that both changed, with `change` taken out again. `None` if the two overlap.
    fn without(&self, change: &Change, now: Option<Entry>) -> Result<Option<Entry>> {
        let blobs = [change.new, now, change.old].map(|entry| self.objects.blob(entry?));
        let ([Some(start), Some(ours), Some(committed)], Some(now)) = (&blobs, now) else { return Ok(None) };
        let [start, ours, committed] = [start, ours, committed].map(|blob| {
            let mut input = git2::MergeFileInput::new();
            input.content(blob.content());
            input
        });
        let merged = git2::merge_file(&start, &ours, &committed, None)?;
        merged.is_automergeable().then(|| self.repo.write_blob(now, merged.content())).transpose()
    }

    /// The Git LFS objects that the commits up to `tip` point to.
    pub fn lfs_objects(&self, tip: &str) -> Result<Vec<String>> {
        let mut found = std::collections::BTreeSet::new();
        for commit in self.objects.commits(self.from, tip) {
            let small = self
                .objects
                .changes_of(&commit.id)?
                .into_iter()
                .filter_map(|change| change.new)
                .filter(|entry| self.objects.size(*entry) < Some(1024));
            let pointers = small
                .filter_map(|entry| self.objects.text(Some(entry)))
                .filter(|text| text.starts_with("version https://git-lfs"));
            found.extend(pointers.filter_map(|text| Some(text.split_once("oid sha256:")?.1.get(..64)?.to_owned())));
        }
        found.retain(|id| self.repo.lfs_object(id).is_some());
        Ok(found.into_iter().collect())
    }
}
