//! Finds the secrets that work adds to a repository, and masks them in trees and patches.
//!
//! The checks after a turn use it to hold back work that has a secret, and the end of a run to save
//! such work without publishing the secret. What looks like a secret is for the `Redactor` to say.
//! This file decides which of those are *new*: many repositories have keys for tests, and work that
//! keeps or moves one has leaked nothing.
//!
//! The *work* is what the worker (the coding agent) has changed, and the *base* is the commit that
//! it began from.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
    path::{Path, PathBuf},
};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::{
    env_files,
    env_secrets::EnvSecrets,
    objects::{Change, Entry, Objects},
    repository::Repo,
};
use crate::{
    model::{CommitId, TreeId},
    secrets::{Redactor, mask},
};

/// `git grep` reads files faster than Foreman does, but goes through each once for every line that
/// it looks for. So it is not asked for more lines than this.
const MAX_LINES_FOR_GIT: usize = 100;

/// Where a secret is.
pub enum SecretPlace {
    /// In the content or the name of a file. `commit` is set if only a commit still holds it.
    File {
        path: String,
        line: usize,
        commit: Option<CommitId>,
        /// The environment file and the line that the secret comes from, if that is known.
        source: Option<(PathBuf, usize)>,
    },
    /// In the message or the header of a commit.
    Message(CommitId),
}

/// A file's content, and the parts of it that are secrets.
struct ContentWithSecrets {
    content: Vec<u8>,
    secrets: Vec<Range<usize>>,
}

/// Looks for new secrets in one repository.
///
/// A secret is not new if the same file held it before, or if any file of the base commit holds it.
pub struct SecretScanner<'a> {
    repo: &'a Repo,
    objects: Objects,
    redactor: &'a Redactor,
    /// The base commit's tree, with whatever the work has merged from its target branch.
    committed: TreeId,
    /// For each line of a secret that has been looked up, whether the base has it.
    is_committed: RefCell<HashMap<Vec<u8>, bool>>,
    /// The lines of secrets that are still to be looked up.
    noted_lines: RefCell<BTreeSet<Vec<u8>>>,
    /// The checkout's environment files with their text, read when the first secret is found.
    env_files: OnceCell<Vec<(PathBuf, String)>>,
}

impl<'a> SecretScanner<'a> {
    pub fn new(repo: &'a Repo, redactor: &'a Redactor) -> Result<Self> {
        let objects = repo.objects()?;
        Ok(Self {
            repo,
            committed: repo.old_committed_tree(&objects)?,
            objects,
            redactor,
            is_committed: RefCell::default(),
            noted_lines: RefCell::default(),
            env_files: OnceCell::new(),
        })
    }

    /// The secrets that `before` lacks, and that are in `after` or in any of `commits`.
    pub fn find(
        &self,
        before: &TreeId,
        after: &TreeId,
        commits: &[CommitId],
    ) -> Result<Vec<SecretPlace>> {
        let mut seen = HashSet::new();
        let mut suspects = Vec::new();
        // The final tree comes first, so that a commit is named only for what the tree lacks.
        for commit in std::iter::once(None).chain(commits.iter().map(Some)) {
            let changes = match commit {
                Some(commit) => self.objects.changes_of(commit)?,
                None => self.objects.changes(before, after)?,
            };
            for change in changes {
                // Each version of a file is searched and reported only once.
                if change.new.is_none() || !seen.insert((change.path.clone(), change.new)) {
                    continue;
                }
                // The parent commit may be the worker's too, so only `before` excuses a secret.
                let change = Change {
                    old: self.objects.entry(before, &change.path),
                    ..change
                };
                if self.may_add_a_secret(&change) {
                    suspects.push((change, commit));
                }
            }
        }
        let mut places = Vec::new();
        for (change, commit) in suspects {
            if let Some(line) = self.first_line_with_a_secret(&change) {
                places.push(SecretPlace::File {
                    path: change.name().into_owned(),
                    line,
                    commit: commit.cloned(),
                    source: self.source_of_first_secret(&change),
                });
            }
        }
        for id in commits {
            let commit = self.objects.commit(id)?;
            if self.holds_a_new_secret(commit.message_raw_bytes())
                || self.holds_a_new_secret(commit.raw_header_bytes())
            {
                places.push(SecretPlace::Message(id.clone()));
            }
        }
        Ok(places)
    }

    /// Returns `tree` with each secret that it adds to `before` masked, in contents and in names.
    pub fn scrub(&self, before: &TreeId, tree: &TreeId) -> Result<TreeId> {
        let mut edits = Vec::new();
        let mut suspects = self.objects.changes(before, tree)?;
        suspects.retain(|change| self.may_add_a_secret(change));
        for change in suspects {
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
                // The file is renamed: this edit deletes it, and the next adds it under its masked
                // name.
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

    /// Writes the patch from `old` to `new`, and returns the changed files that it has masked.
    pub fn write_patch(&self, old: &TreeId, new: &TreeId, path: &Path) -> Result<Vec<BString>> {
        // Both sides are masked, or a secret that the user had not committed could show in the
        // patch's lines of context.
        let masked_old = self.scrub(&self.committed, old)?;
        let masked_new = self.scrub(&self.committed, new)?;
        self.repo
            .store
            .write_patch(&masked_old, &masked_new, path)?;
        let mut masked = self.objects.changes(new, &masked_new)?;
        // Here `it.old` is the unmasked file of `new`. It counts only if the patch changes it.
        masked.retain(|it| it.old.is_some() && it.old != self.objects.entry(old, &it.path));
        Ok(masked.into_iter().map(|change| change.path).collect())
    }

    /// The line of the first new secret, counted from 1. One in the file's name counts as line 1.
    fn first_line_with_a_secret(&self, change: &Change) -> Option<usize> {
        if let Some(found) = self.added_secrets(change) {
            let before_it = &found.content[..found.secrets[0].start];
            return Some(before_it.find_iter("\n").count() + 1);
        }
        self.has_a_secret_name(change).then_some(1)
    }

    /// The other environment file that has the first new secret of `change`, and the line in it.
    fn source_of_first_secret(&self, change: &Change) -> Option<(PathBuf, usize)> {
        let found = self.added_secrets(change)?;
        let secret = &found.content[found.secrets[0].clone()];
        let read = || env_files::nearest(&self.repo.checkout.root, EnvSecrets::QUICK);
        let files = self.env_files.get_or_init(read).iter();
        let mut others = files.filter(|(path, _)| path != change.relative_path());
        others.find_map(|(path, text)| {
            let index = text
                .lines()
                .position(|it| it.as_bytes().contains_str(secret))?;
            Some((path.clone(), index + 1))
        })
    }

    /// Whether `change` brings a secret to its file or its name, even one that the base holds.
    ///
    /// Ask this of all files before any other question. It notes their secrets, so that one search
    /// of the base serves them all.
    fn may_add_a_secret(&self, change: &Change) -> bool {
        let in_file = self.secrets_new_to_the_file(change);
        if let Some(found) = &in_file {
            self.note_for_lookup(&found.content, &found.secrets);
        }
        let in_name = self.redactor.find(&change.path);
        self.note_for_lookup(&change.path, &in_name);
        in_file.is_some() || !in_name.is_empty()
    }

    /// The new file, with its new secrets. `None` if there are none.
    fn added_secrets(&self, change: &Change) -> Option<ContentWithSecrets> {
        let mut found = self.secrets_new_to_the_file(change)?;
        self.drop_committed(&found.content, &mut found.secrets);
        (!found.secrets.is_empty()).then_some(found)
    }

    /// The new file, with the secrets that its old version lacks. `None` if there are none.
    fn secrets_new_to_the_file(&self, change: &Change) -> Option<ContentWithSecrets> {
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

    /// Takes out of `secrets`, which are ranges of `content`, those that the base holds already.
    ///
    /// It goes by lines, since a key that moves from a file into code gets other line ends.
    fn drop_committed(&self, content: &[u8], secrets: &mut Vec<Range<usize>>) {
        self.note_for_lookup(content, secrets);
        self.look_up_noted_lines();
        let is_committed = self.is_committed.borrow();
        secrets.retain(|it| !lines_of(&content[it.clone()]).all(|line| is_committed[line]));
    }

    /// Notes the lines of `secrets`, which are ranges of `content`, for the next search of the base.
    fn note_for_lookup(&self, content: &[u8], secrets: &[Range<usize>]) {
        let is_committed = self.is_committed.borrow();
        let lines = secrets.iter().flat_map(|it| lines_of(&content[it.clone()]));
        let unknown = lines.filter(|it| !is_committed.contains_key(*it));
        self.noted_lines.borrow_mut().extend(unknown.map(Vec::from));
    }

    /// Searches the base for all the lines that have been noted.
    fn look_up_noted_lines(&self) {
        let lines = Vec::from_iter(self.noted_lines.take());
        if lines.is_empty() {
            return;
        }
        // Every secret counts as new after a failure, which is the safe side, and the work can
        // still be saved. git may be built without Perl's syntax (`-P` in git-grep(1)).
        let is_held = self.which_are_committed(&lines).unwrap_or_else(|error| {
            tracing::debug!("cannot tell which secrets the base holds: {error:#}");
            vec![false; lines.len()]
        });
        let mut is_committed = self.is_committed.borrow_mut();
        is_committed.extend(lines.into_iter().zip(is_held));
    }

    /// For each of `lines`, whether any file of the base holds it.
    fn which_are_committed(&self, lines: &[Vec<u8>]) -> Result<Vec<bool>> {
        let searcher = AhoCorasick::new(lines)?;
        let mut is_held = vec![false; lines.len()];
        for entry in self.committed_files_that_may_hold(lines)? {
            let content = self.content(entry).unwrap_or_default();
            for found in searcher.find_overlapping_iter(&content) {
                is_held[found.pattern().as_usize()] = true;
            }
        }
        Ok(is_held)
    }

    /// The base's files in which git finds any of `lines`, or all its files if the lines are many.
    fn committed_files_that_may_hold(&self, lines: &[Vec<u8>]) -> Result<Vec<Entry>> {
        if lines.len() > MAX_LINES_FOR_GIT {
            let files = self.objects.files(&self.committed)?;
            return Ok(files.into_iter().filter_map(|file| file.new).collect());
        }
        let store = &self.repo.store;
        let paths = store.files_that_hold_any(&self.committed, lines.iter().map(Vec::as_slice))?;
        let entries = paths
            .iter()
            .filter_map(|path| self.objects.entry(&self.committed, path));
        Ok(entries.collect())
    }

    /// The content of a file. For a Git LFS pointer it is the content that the pointer stands for.
    fn content(&self, entry: Entry) -> Option<Vec<u8>> {
        match self.repo.lfs_object(&self.objects, entry) {
            // The file may have vanished since it was found. A patch holds only the pointer.
            Some(file) => fs_err::read(file)
                .inspect_err(|error| tracing::debug!("not searched for secrets: {error}"))
                .ok(),
            None => Some(self.objects.blob(entry)?.content().to_vec()),
        }
    }

    /// Whether `change` adds a file whose path holds a new secret.
    fn has_a_secret_name(&self, change: &Change) -> bool {
        change.old.is_none() && self.holds_a_new_secret(&change.path)
    }

    fn holds_a_new_secret(&self, bytes: &[u8]) -> bool {
        let mut secrets = self.redactor.find(bytes);
        self.drop_committed(bytes, &mut secrets);
        !secrets.is_empty()
    }
}

/// The trimmed lines of a secret. A `\n` that is written out, as in a string in code, ends one too.
fn lines_of(secret: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = secret.lines().flat_map(|line| line.split_str(r"\n"));
    lines.map(ByteSlice::trim).filter(|line| !line.is_empty())
}
