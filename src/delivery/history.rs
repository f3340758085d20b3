//! Builds the commits that are pushed: the worker's own where they are fit to publish, and else
//! copies of them.
//!
//! The worker is the coding agent, and its *work* is the checkout's files and commits. Its commits
//! may hold things that must not reach GitHub: a secret, the output of the user's `setup` script,
//! litter such as a log that it later removed, or a message that would close an issue. What it left
//! uncommitted becomes one more commit.
//!
//! All is written to the store, Foreman's own git directory for the run, so the checkout is never
//! changed. This happens after a turn, to see what the repository would refuse, and again for the
//! push. "Upstream" is the branch that the work is to be merged into.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
    sync::OnceLock,
};

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::message::Messages;
use crate::{
    model::{CommitId, TreeId, TreeState},
    repo::{Change, Entry, Objects, Repo, forced, litter, merging, secret_scan::SecretScanner},
    sandbox::git_identity,
    secrets::Redactor,
    text::escape,
};

/// The directory that only a token with the `workflows` permission may change.
pub(super) const WORKFLOWS_DIR: &str = ".github/workflows/";

/// What was in the checkout before the worker started, and so is not its work.
pub struct StartingPoint {
    /// The commit that was checked out, which GitHub has.
    pub(super) head: CommitId,
    /// The tips of the remote's branches. The worker may merge them, and they keep their ids.
    published: Vec<CommitId>,
    /// The changes that were not committed, such as the output of `setup`, in order of path.
    uncommitted: Vec<Change>,
    /// The tip of the branch that `head` was saved on, once someone is known to have pushed to it
    /// during the run.
    pub(super) newer_head: OnceLock<CommitId>,
}

/// What a commit is to have in place of some of the worker's files: the new side of each change.
type Corrections = BTreeMap<BString, Change>;

impl StartingPoint {
    /// The change to `path` that was not committed, if there was one.
    fn uncommitted_at(&self, path: &BString) -> Option<&Change> {
        let index = self.uncommitted.binary_search_by(|it| it.path.cmp(path));
        Some(&self.uncommitted[index.ok()?])
    }

    /// The files as `setup` left them on `commit`, which is where it ran. `None` if that is the
    /// commit that the run starts from.
    pub fn as_set_up_on(&self, repo: &Repo, commit: &CommitId) -> Result<Option<TreeId>> {
        if *commit == self.head {
            return Ok(None);
        }
        let committed = repo.objects()?.tree_of(commit)?;
        Ok(Some(
            repo.store.with_changes(&committed, &self.uncommitted)?,
        ))
    }

    /// Notes the state of the checkout, which is at `head`. Call it after `setup` and before the
    /// worker.
    pub fn record(repo: &Repo, head: &CommitId) -> Result<Self> {
        let objects = repo.objects()?;
        let list_tips = ["for-each-ref", "--format=%(objectname)", "refs/remotes"];
        let tips = repo.checkout.git.text(&list_tips)?;
        Ok(Self {
            head: head.clone(),
            published: tips.lines().map(CommitId::new).collect(),
            uncommitted: objects.changes(&objects.tree_of(head)?, &repo.opened.tree)?,
            newer_head: OnceLock::new(),
        })
    }
}

/// The worker's changes that are kept out of the commits, because GitHub would not take them.
#[derive(Clone, Default)]
pub(super) struct HeldBack {
    /// Whether changes to workflow files are left out.
    pub workflow_files: bool,
    /// Files of more bytes than this are left out.
    pub over: Option<u64>,
    /// Files whose Git LFS object has one of these ids are left out.
    pub lfs_objects: BTreeSet<String>,
}

/// The last commit to push.
#[derive(Clone)]
pub(super) struct Tip {
    /// Its id. That is the starting commit's, if there is nothing to add.
    pub commit: CommitId,
    /// Whether a secret had to be taken out of the work.
    pub is_redacted: bool,
    /// Why the repository does not accept the message of Foreman's own commit, if so.
    pub refusal: Option<String>,
}

/// Writes the commits to push into Foreman's store. The checkout is not changed.
pub(super) struct History<'a> {
    /// The checkout, with its store.
    pub repo: &'a Repo,
    pub objects: &'a Objects,
    pub redactor: &'a Redactor,
    pub start: &'a StartingPoint,
    /// Chooses the message of Foreman's own commit.
    pub messages: &'a Messages,
    pub held_back: HeldBack,
}

/// A commit to write. The author and the committer are in git's format, with their time.
struct CommitToWrite<'a> {
    tree: &'a TreeId,
    parents: &'a [CommitId],
    author: &'a [u8],
    committer: &'a [u8],
    message: &'a str,
}

impl History<'_> {
    /// Makes the commits for `work`: the worker's, followed by one for what it left uncommitted.
    ///
    /// If a secret is anywhere in them, they are replaced by a single commit with the secret
    /// redacted.
    pub fn build(&self, work: &TreeState) -> Result<Tip> {
        let start = &self.start.head;
        let tree = self.publishable_tree(&work.tree)?;
        let committed = self.publishable_commits(work)?;
        let tip = self.add_own_commit(&tree, &committed, work, "")?;

        // A push publishes every commit, so a secret that a later commit removed counts too.
        let scanner = SecretScanner::new(self.repo, self.redactor)?;
        let start_tree = self.objects.tree_of(start)?;
        if scanner
            .find(&start_tree, &tree, &self.new_commits(&tip.commit)?)?
            .is_empty()
        {
            return Ok(tip);
        }
        let note = "\nThe work held a secret, so it is one commit, with the secret redacted.\n";
        let scrubbed = scanner.scrub(&start_tree, &tree)?;
        Ok(Tip {
            is_redacted: true,
            ..self.add_own_commit(&scrubbed, start, work, note)?
        })
    }

    /// Makes one commit on top of `pushed`, which has part of `work`, with the rest of it.
    pub fn build_on(&self, pushed: &CommitId, work: &TreeState) -> Result<Tip> {
        let tree = self.publishable_tree(&work.tree)?;
        let scanner = SecretScanner::new(self.repo, self.redactor)?;
        let start = &self.start.head;
        let scrubbed = scanner.scrub(&self.objects.tree_of(start)?, &tree)?;
        // `pushed` may have merged what someone pushed during the run. The work lacks that, and its
        // files alone would undo it.
        let merged = self.merge_newer_head(self.add_own_commit(&scrubbed, start, work, "")?)?;
        Ok(Tip {
            is_redacted: scrubbed != tree,
            ..self.add_own_commit(&self.objects.tree_of(&merged.commit)?, pushed, work, "")?
        })
    }

    /// Merges into `tip` what someone has pushed to the saved branch during the run. It stays as it
    /// is if the two conflict, or if they have rewritten the branch.
    pub fn merge_newer_head(&self, tip: Tip) -> Result<Tip> {
        let (start, newer) = (&self.start.head, self.start.newer_head.get());
        let Some(newer) = newer.filter(|it| self.objects.has_in_history(it, start)) else {
            return Ok(tip);
        };
        let Some(tree) = merging::clean_merge(&self.repo.store, newer, &tip.commit) else {
            return Ok(tip);
        };
        let messages = Messages {
            title: Some("Merge the commits that were pushed during the run".into()),
            ..self.messages.clone()
        };
        let changes = self.objects.changes(&self.objects.tree_of(newer)?, &tree)?;
        let author = foreman_at(jiff::Timestamp::now().as_second());
        let commit = self.write(&CommitToWrite {
            tree: &tree,
            parents: &[tip.commit, newer.clone()],
            author: author.as_bytes(),
            committer: author.as_bytes(),
            message: &messages.for_commit(&changes, true).text,
        })?;
        Ok(Tip { commit, ..tip })
    }

    /// The commits up to `tip` that neither the starting commit nor upstream has, oldest first.
    pub fn new_commits(&self, tip: &CommitId) -> Result<Vec<CommitId>> {
        let upstream = self.repo.upstream.tip();
        let known: Vec<_> = upstream.iter().chain([&self.start.head]).collect();
        self.objects.commits_not_in(&known, tip)
    }

    /// The commits up to `tip` that are on no branch that GitHub is known to have, oldest first.
    pub fn unpublished_commits(&self, tip: &CommitId) -> Result<Vec<CommitId>> {
        let upstream = self.repo.upstream.tip();
        let known = self.start.published.iter().chain(&upstream);
        let known = known.chain(self.start.newer_head.get());
        let known: Vec<_> = known.chain([&self.start.head]).collect();
        self.objects.commits_not_in(&known, tip)
    }

    /// The ids of the Git LFS objects that the commits up to `tip` point to.
    pub fn lfs_objects(&self, tip: &CommitId) -> Result<Vec<String>> {
        let mut ids = BTreeSet::new();
        for commit in self.new_commits(tip)? {
            for change in self.objects.changes_of(&commit)? {
                ids.extend(change.new.and_then(|entry| self.lfs_id(entry)));
            }
        }
        Ok(ids.into_iter().collect())
    }

    /// Copies the Git LFS objects of `work` that are held back into `dir`, since a patch has only
    /// their pointers. None holds a secret: such a file is no pointer once it has been masked.
    pub fn copy_lfs_objects(&self, work: &TreeId, dir: &Path) -> Result<()> {
        for pointer in self.held_back_of(work)?.iter().filter_map(|it| it.new) {
            if let Some(id) = self.lfs_id(pointer)
                && self.held_back.lfs_objects.contains(&id)
                && let Some(file) = self.repo.lfs_object(self.objects, pointer)
            {
                let mut copy = fs_err::File::create(dir.join(format!("lfs-{id}")))?;
                std::io::copy(&mut fs_err::File::open(file)?, &mut copy)?;
            }
        }
        Ok(())
    }

    /// The id of the Git LFS object that the file `pointer` stands for, if it stands for one.
    fn lfs_id(&self, pointer: Entry) -> Option<String> {
        let file = self.repo.lfs_object(self.objects, pointer)?;
        Some(file.file_name()?.to_str()?.to_owned())
    }

    /// Commits `tree` on top of `parent`, as Foreman, with `note` after the message.
    ///
    /// No commit is made if `parent` has that tree already, unless one is needed to record a merge.
    fn add_own_commit(
        &self,
        tree: &TreeId,
        parent: &CommitId,
        work: &TreeState,
        note: &str,
    ) -> Result<Tip> {
        let mut parents = vec![parent.clone()];
        // The work has upstream's changes, but `parent` lacks its commits, as after a rebase. With
        // a second parent, those changes do not show as the work's own.
        if let Some(merged) = &work.merged
            && !self.objects.has_in_history(parent, merged)
        {
            parents.push(merged.clone());
        }
        let mut tip = Tip {
            commit: parent.clone(),
            is_redacted: false,
            refusal: None,
        };
        let is_a_merge = parents.len() > 1;
        // For a merge, the message describes the changes from the base commit with upstream's
        // applied.
        let before = if is_a_merge {
            self.repo.old_committed_tree(self.objects)?
        } else {
            self.objects.tree_of(parent)?
        };
        if !is_a_merge && before == *tree {
            return Ok(tip);
        }
        let changes = self.objects.changes(&before, tree)?;
        // If `parent` has no commit of the work, this one holds all of it and may take its title.
        let is_all_of_the_work = self.repo.own_commits(self.objects, parent).is_empty();
        let message = self.messages.for_commit(&changes, is_all_of_the_work);
        let author = foreman_at(jiff::Timestamp::now().as_second());
        tip.commit = self.write(&CommitToWrite {
            tree,
            parents: &parents,
            author: author.as_bytes(),
            committer: author.as_bytes(),
            message: &format!("{}{note}", message.text),
        })?;
        tip.refusal = message.refusal;
        Ok(tip)
    }

    /// Returns the worker's last commit, or its copy if that or an earlier one had to be changed.
    ///
    /// If the worker rewrote history, so that its commits do not follow the starting commit, none
    /// is kept and the starting commit is returned.
    fn publishable_commits(&self, work: &TreeState) -> Result<CommitId> {
        let (start, head) = (&self.start.head, &work.head);
        // The worker can damage its own history. That costs its commits, but not its files.
        // The first call only tests that all of that history can be read.
        let follows = self
            .objects
            .commits_not_in(&[start], head)
            .and_then(|_| self.objects.descends_from(head, start))
            .unwrap_or_else(|error| {
                tracing::debug!("the history of {head} cannot be read: {error:#}");
                false
            });
        if !follows {
            tracing::debug!("{head} does not follow {start}, so the work becomes one commit");
            return Ok(start.clone());
        }
        let commits = self.unpublished_commits(head)?;
        let litter = self.removed_litter(&commits, &work.tree)?;
        // The oldest comes first, so the copies of a commit's parents are known when it is reached.
        let mut copies = HashMap::new();
        let (mut previous, mut corrections) = (start.clone(), Corrections::new());
        for id in commits {
            let tree = self.objects.tree_of(&id)?;
            // Only the files that differ from the previous commit's are looked at again. Looking at
            // all of the work for each commit would take too long when both are many.
            let changes = self
                .objects
                .changes(&self.objects.tree_of(&previous)?, &tree)?;
            self.correct(&changes, &litter, &mut corrections)?;
            let tree = self.with_corrections(&tree, &corrections)?;
            if let Some(copy) = self.copy_if_unfit(&id, &tree, &copies)? {
                copies.insert(id.clone(), copy);
            }
            previous = id;
        }
        Ok(copies.get(head).unwrap_or(head).clone())
    }

    /// Returns what replaces the commit `id`, or `None` if it can be pushed as it is.
    ///
    /// `tree` is what may be published of its files, and `copies` has the replacements of earlier
    /// commits.
    fn copy_if_unfit(
        &self,
        id: &CommitId,
        tree: &TreeId,
        copies: &HashMap<CommitId, CommitId>,
    ) -> Result<Option<CommitId>> {
        let commit = self.objects.commit(id)?;
        let message = commit.message_raw_bytes().to_str_lossy();
        let old_tree = self.objects.tree_of(id)?;
        let old_parents: Vec<_> = commit
            .parent_ids()
            .map(|parent| CommitId::new(parent.to_string()))
            .collect();
        let parents: Vec<_> = old_parents
            .iter()
            .map(|parent| copies.get(parent).unwrap_or(parent).clone())
            .collect();
        if let ([parent], [old_parent]) = (parents.as_slice(), old_parents.as_slice())
            && *tree == self.objects.tree_of(parent)?
            && old_tree != self.objects.tree_of(old_parent)?
        {
            // All that the commit changed is left out, so the commit is dropped.
            return Ok(Some(parent.clone()));
        }
        // Each of these commits is to have Foreman as its committer. By that a later run knows a
        // worker's commits, and does not run `setup` on them.
        let is_marked = commit
            .header_field_bytes("committer")?
            .starts_with(git_identity().as_bytes());
        if is_marked
            && *tree == old_tree
            && parents == old_parents
            && escape::plain(&message) == message
        {
            return Ok(None);
        }
        let copy = self.write(&CommitToWrite {
            tree,
            parents: &parents,
            author: &commit.header_field_bytes("author")?,
            committer: foreman_at(commit.time().seconds()).as_bytes(),
            message: &message,
        })?;
        Ok(Some(copy))
    }

    /// Writes `commit` to the store in git's raw format.
    ///
    /// The message is redacted, and escaped so that it mentions nobody and closes no issue, as
    /// "Fixes #4" would (GitHub docs, "Linking a pull request to an issue").
    fn write(&self, commit: &CommitToWrite) -> Result<CommitId> {
        let mut raw = format!("tree {}\n", commit.tree).into_bytes();
        for parent in commit.parents {
            raw.extend(format!("parent {parent}\n").as_bytes());
        }
        raw.extend(b"author ");
        raw.extend(commit.author);
        raw.extend(b"\ncommitter ");
        raw.extend(commit.committer);
        raw.extend(b"\n\n");
        raw.extend(escape::plain(&self.redactor.clean(commit.message)).as_bytes());
        self.repo.store.write_commit(&raw)
    }

    /// `tree` without what was uncommitted at the start, and without what is held back.
    fn publishable_tree(&self, tree: &TreeId) -> Result<TreeId> {
        let start_tree = self.objects.tree_of(&self.start.head)?;
        let changes = self.objects.changes(&start_tree, tree)?;
        let mut corrections = Corrections::new();
        self.correct(&changes, &HashSet::new(), &mut corrections)?;
        self.with_corrections(tree, &corrections)
    }

    /// Brings `corrections` up to date with the new sides of `changes`. The files in `litter` are
    /// to be left out.
    fn correct(
        &self,
        changes: &[Change],
        litter: &HashSet<BString>,
        corrections: &mut Corrections,
    ) -> Result<()> {
        let start_tree = self.objects.tree_of(&self.start.head)?;
        let upstream = self.repo.old_committed_tree(self.objects)?;
        for change in changes {
            let mut wanted = change.clone();
            wanted.new = self.workers_own_version(change)?;
            if litter.contains(&change.path) || self.must_hold_back(&wanted, &upstream) {
                let committed = self.objects.entry(&start_tree, &change.path);
                wanted.new = committed.filter(|entry| !entry.is_tree());
            }
            if wanted.new == change.new {
                corrections.remove(&change.path);
            } else {
                corrections.insert(change.path.clone(), wanted);
            }
        }
        Ok(())
    }

    fn with_corrections(&self, tree: &TreeId, corrections: &Corrections) -> Result<TreeId> {
        let edits: Vec<_> = corrections.values().cloned().collect();
        self.repo.store.with_changes(tree, &edits)
    }

    /// The new side of `change`, without what was uncommitted at the start.
    fn workers_own_version(&self, change: &Change) -> Result<Option<Entry>> {
        let Some(earlier) = self.start.uncommitted_at(&change.path) else {
            return Ok(change.new);
        };
        // A file that the worker left alone goes back to its committed state. In one that it
        // edited, only the earlier lines do, and if they cannot the worker's version stands.
        if change.new == earlier.new {
            return Ok(earlier.old);
        }
        Ok(self.revert_in_file(earlier, change.new)?.or(change.new))
    }

    /// The litter, such as logs and ignored files, that the worker added in any of `commits` and that
    /// its `last_tree` lacks.
    fn removed_litter(&self, commits: &[CommitId], last_tree: &TreeId) -> Result<HashSet<BString>> {
        let start_tree = self.objects.tree_of(&self.start.head)?;
        let is_in = |tree, change: &Change| self.objects.entry(tree, &change.path).is_some();
        let mut added = Vec::new();
        for commit in commits {
            let changes = self.objects.changes_of(commit)?.into_iter();
            added.extend(changes.filter(|it| it.old.is_none() && !is_in(&start_tree, it)));
        }
        let listed = litter::among(self.objects, &added);
        added.retain(|it| !is_in(last_tree, it));
        let ignored = forced::ignored_paths(self.repo, &added)?;
        added.retain(|it| litter::is_listed(&listed, &it.path) || ignored.contains(&it.path));
        Ok(added.into_iter().map(|change| change.path).collect())
    }

    /// The changes in `tree` that no commit is to have, because GitHub would not take them.
    pub fn held_back_of(&self, tree: &TreeId) -> Result<Vec<Change>> {
        let start_tree = self.objects.tree_of(&self.start.head)?;
        let mut changes = self.objects.changes(&start_tree, tree)?;
        // This is the base commit's tree, with what the work has merged from upstream.
        let upstream = self.repo.old_committed_tree(self.objects)?;
        // What `setup` changed is left out anyway.
        changes.retain(|change| {
            self.must_hold_back(change, &upstream)
                && self.start.uncommitted_at(&change.path) != Some(change)
        });
        Ok(changes)
    }

    /// Whether no commit is to have `change`. GitHub has the files of `upstream` already.
    fn must_hold_back(&self, change: &Change, upstream: &TreeId) -> bool {
        self.is_held_back(change) && change.new != self.objects.entry(upstream, &change.path)
    }

    /// Whether `change` is of a kind that is held back, whoever made it.
    fn is_held_back(&self, change: &Change) -> bool {
        let held_back = &self.held_back;
        if held_back.workflow_files && change.path.starts_with(WORKFLOWS_DIR.as_bytes()) {
            return true;
        }
        if let Some(limit) = held_back.over
            && self
                .repo
                .new_size(self.objects, change)
                .is_some_and(|size| size > limit)
        {
            return true;
        }
        if held_back.lfs_objects.is_empty() {
            return false;
        }
        let lfs_id = change.new.and_then(|entry| self.lfs_id(entry));
        lfs_id.is_some_and(|id| held_back.lfs_objects.contains(&id))
    }

    /// Takes the `earlier` change out of a file that the worker has edited since. `None` if the
    /// two touch the same lines, or if either added or deleted the file.
    fn revert_in_file(&self, earlier: &Change, current: Option<Entry>) -> Result<Option<Entry>> {
        let (Some(committed), Some(at_start), Some(current)) = (earlier.old, earlier.new, current)
        else {
            return Ok(None);
        };
        let (Some(committed), Some(at_start), Some(edited)) = (
            self.objects.blob(committed),
            self.objects.blob(at_start),
            self.objects.blob(current),
        ) else {
            return Ok(None);
        };
        // With the file at the start as the ancestor, one side is the worker's edit, and the other
        // undoes the earlier change.
        let merged = git2::merge_file(
            &merge_input(&at_start),
            &merge_input(&edited),
            &merge_input(&committed),
            None,
        )?;
        if !merged.is_automergeable() {
            return Ok(None);
        }
        Ok(Some(self.repo.store.write_blob(current, merged.content())?))
    }
}

/// Foreman as an author or a committer, in git's format. `seconds` is Unix time.
fn foreman_at(seconds: i64) -> String {
    format!("{} {seconds} +0000", git_identity())
}

fn merge_input<'a>(blob: &'a git2::Blob) -> git2::MergeFileInput<'a> {
    let mut input = git2::MergeFileInput::new();
    input.content(blob.content());
    input
}
