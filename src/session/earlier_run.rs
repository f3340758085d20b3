//! A local run that ended without a FINISH (the outcome of a job that is done), opened again to go
//! on from it.
//!
//! `foreman resume` asks for this, and `foreman run` does so by itself if such a run's work is
//! still in the checkout. Otherwise that work would pass for the user's own uncommitted changes,
//! and would never be checked.
//!
//! The new run takes over the old one's *store* (Foreman's own git directory), its *base* (the
//! commit that work is measured from) and its *starting tree* (the base with what the user had not
//! committed). This file works out which changes in the checkout are the old run's, and which the
//! user has made since.
//!
//! The *worker* is the coding agent, and a run's *timeline* is the file of its events.
//! `repo.opened` is the checkout as it is now, and a `reader` is the account and the environment in
//! which git reads it.

use std::{collections::HashSet, path::Path};

use anyhow::{Context, Result, bail, ensure};
use bstr::{BString, ByteSlice};

use super::{
    checkpoints,
    continuation::job_with_answers,
    copies,
    inventory::Inventory,
    kept_probes,
    kill::WorkersEnd,
    lost_lines,
    record::{CheckoutLock, EditOnWork, FoundStore, StoreRecord, Terms},
    run_session::is_in_working_tree,
};
use crate::{
    model::{CommitId, Continues, Outcome, RunId, TreeId},
    process::ExecEnv,
    repo::{
        Change, Checkout, Objects, Repo, attribution, busy, forced,
        head_log::{self, LogPosition},
        refs::Refs,
    },
    timeline::Timeline,
};

/// The most changed files that a refusal names.
const MAX_NAMED_FILES: usize = 5;

/// The run's store, and how the checkout has changed since.
pub struct EarlierRun {
    /// The checkout as it is, measured from the run's own base and starting tree.
    pub repo: Repo,
    /// What the store says of its runs. It has no `end` if the latest one was killed.
    pub(super) record: StoreRecord,
    pub(super) end: WorkersEnd,
    /// The checkout as the run left it, or may have.
    left: TreeId,
    /// The user's changes since the run, to files that hold none of the worker's.
    pub(super) changes_since: Vec<Change>,
    /// The other changes since the run.
    pub(super) edits: Vec<EditOnWork>,
}

impl EarlierRun {
    /// Opens the run that `timeline` is of. Only the latest run of a store can go on.
    pub fn open(lock: &CheckoutLock, timeline: &Timeline, reader: &ExecEnv) -> Result<Self> {
        let id = &timeline.start.run;
        ensure!(
            timeline
                .ending()
                .is_none_or(|it| it.outcome != Outcome::Finish),
            "the run {id} has finished, so there is nothing to go on with: start a new one with `foreman run`"
        );
        for FoundStore { dir, record } in StoreRecord::all(&lock.checkout) {
            if record.latest.id == *id {
                return Self::open_store(&lock.checkout, &dir, record, reader);
            }
            ensure!(
                record.earlier.iter().all(|run| run.id != *id),
                "the run {} has already gone on from {id}: resume that one",
                record.latest.id
            );
        }
        bail!(
            "this checkout does not have the files of the run {id}: resume it where it ran, or start a new one with `foreman run`"
        )
    }

    /// Opens the latest run, if it did not finish and some of its work is still in the checkout
    /// without the user having committed it.
    ///
    /// `job` is that of the run that is about to start.
    pub fn with_work_left(
        lock: &CheckoutLock,
        job: &str,
        reader: &ExecEnv,
    ) -> Result<Option<Self>> {
        let checkout = &lock.checkout;
        let Some(FoundStore { dir, record }) = StoreRecord::all(checkout).into_iter().next() else {
            return Ok(None);
        };
        // A record is closed once its run has finished, or one with another store has started. And
        // the user may have rewritten the history, so that the base is gone.
        if record.is_closed || checkout.resolve(record.base.as_str()).is_err() {
            return Ok(None);
        }
        let id = record.latest.id.clone();
        let mut earlier = Self::open_store(checkout, &dir, record, reader).with_context(|| {
            format!("cannot compare the checkout with the run {id}: pass `--fresh` to start anew")
        })?;
        let work = earlier.work_in_checkout()?;
        let is_left = (!work.is_empty() || earlier.has_an_unreported_loss())
            && (earlier.is_on_its_history(job)? || earlier.move_base_to_head(work)?);
        Ok(is_left.then_some(earlier))
    }

    fn open_store(
        checkout: &Checkout,
        store: &Path,
        record: StoreRecord,
        reader: &ExecEnv,
    ) -> Result<Self> {
        let (base, start_tree) = (record.base.clone(), record.start_tree.clone());
        let mut repo = Repo::reopen(checkout.clone(), reader, store, base, start_tree)?;
        // A worker may have added ignored files by force, and the run has left those out.
        let Terms { sources, answers } = &record.terms;
        repo.set_job(&job_with_answers(sources.job(), answers));
        (repo.opened.tree, _) = forced::leave_out(&repo, &repo.opened.tree)?;
        let run = &record.latest;
        if record.end.is_none() {
            // The killed run has not saved the commits that its worker left behind. They are found
            // in git's log of `HEAD`, so that is read from where it ended when that run started.
            repo.opened.head_log = LogPosition {
                bytes: run.reflog_bytes,
                at: run.started_at,
            };
        }
        let end = match (&record.end, run.ended_at) {
            (Some(_), Some(time)) => WorkersEnd::at(time),
            _ => WorkersEnd::estimate(&repo, run),
        };
        // Of a killed run, the last state that is known is the last that it saved on the way.
        let last_known = match &record.end {
            Some(end) => end.work.tree.clone(),
            None => checkpoints::stored(&repo)
                .pop()
                .map_or(repo.start_tree.clone(), |checkpoint| checkpoint.tree),
        };
        let mut earlier = Self {
            left: repo.opened.tree.clone(),
            repo,
            record,
            end,
            changes_since: Vec::new(),
            edits: Vec::new(),
        };
        earlier.sort_changes_since(&last_known)?;
        Ok(earlier)
    }

    /// Decides whose each change is that leads from the run's `last_known` state to the checkout.
    fn sort_changes_since(&mut self, last_known: &TreeId) -> Result<()> {
        let (repo, end) = (&self.repo, &self.end);
        let objects = repo.objects()?;
        let mut undone = Vec::new();
        for change in objects.changes(last_known, &repo.opened.tree)? {
            let is_doubtful = match repo.last_change(&change.path) {
                Some(time) if time > end.not_after => false,
                Some(time) if time >= end.not_before => true,
                Some(_) if self.may_have_been_moved_in(&objects, last_known, &change) => true,
                // An older change is the run's own, in a file that it had no time to save.
                Some(_) => continue,
                // A deletion has no time. It is surely the user's only if the run recorded its end.
                None => self.record.end.is_none(),
            };
            let is_only_the_users = !is_doubtful && !end.may_be_unsaved(change.relative_path());
            if is_only_the_users {
                undone.push(change.reversed());
            }
            // An edit to a file that the worker has changed cannot join the starting tree, which
            // would then have the worker's change too.
            if is_only_the_users && change.old == objects.entry(&repo.start_tree, &change.path) {
                self.changes_since.push(change);
            } else {
                self.edits.push(EditOnWork {
                    path: change.path.into(),
                    before: last_known.clone(),
                    after: repo.opened.tree.clone(),
                    is_doubtful,
                });
            }
        }
        self.left = repo.store.with_changes(&repo.opened.tree, &undone)?;
        Ok(())
    }

    /// Whether the file is in a new directory that has changed since the run. Moving a directory
    /// into the checkout leaves the times of its files as they were.
    fn may_have_been_moved_in(&self, objects: &Objects, known: &TreeId, file: &Change) -> bool {
        let dirs = file.path.find_iter("/").map(|end| &file.path[..end]);
        dirs.filter(|dir| self.repo.last_change(dir) >= Some(self.end.not_before))
            .any(|dir| objects.entry(known, dir).is_none())
    }

    /// The paths that the user has surely changed since the run.
    fn changed_by_the_user(&self) -> impl Iterator<Item = BString> {
        let edits = self.edits.iter().filter(|it| !it.is_doubtful);
        let own = self.changes_since.iter().map(|it| it.path.clone());
        own.chain(edits.map(|it| it.path.clone().into()))
    }

    /// Whether the run was killed, and an ignored file of the user's is gone.
    fn has_an_unreported_loss(&self) -> bool {
        let root = &self.repo.checkout.root;
        let mut copied = copies::ignored_paths(&self.repo).into_iter();
        self.record.end.is_none()
            && (copied.any(|path| !root.join(path).exists())
                || Inventory::open(root, self.repo.store.path()).has_lost_a_file())
    }

    pub fn id(&self) -> &RunId {
        &self.record.latest.id
    }

    /// Whether the user has since committed other things, which then are part of the base.
    pub fn has_moved_its_base(&self) -> bool {
        self.repo.base != self.record.base
    }

    /// The run's settings, and the answers that it was given.
    pub fn terms(&self) -> &Terms {
        &self.record.terms
    }

    /// What a run on these `terms` takes over from this one, apart from the worker's conversation.
    pub fn continued_on(&self, terms: &Terms) -> Continues {
        let mut continues = Continues::run(self.id());
        // A probe, a script of the verifier's, tests a claim about one job.
        if self.terms().sources.job() == terms.sources.job() {
            match self.own_timeline() {
                Ok(timeline) => continues.probes = kept_probes::after(&timeline),
                // The user may delete a run's directory, and a new verifier reads the work anyway.
                Err(error) => tracing::debug!("the earlier probes are not kept: {error:#}"),
            }
        }
        continues
    }

    /// The run's timeline, if it is still where Foreman wrote it, and not among the worker's files.
    fn own_timeline(&self) -> Result<Timeline> {
        let dir = Path::new(&self.record.latest.dir);
        // Git ignores the directory there, so the worker could add a script that no diff shows.
        ensure!(
            !is_in_working_tree(&self.repo.checkout, dir),
            "the run's directory is in the working tree"
        );
        let timeline = Timeline::open(dir)?;
        ensure!(
            timeline.start.run == *self.id(),
            "the run's directory now holds another run"
        );
        Ok(timeline)
    }

    /// Refuses a checkout that is no longer as the run left it.
    pub fn require_unchanged(&self) -> Result<()> {
        let id = self.id();
        let advice =
            "go back to how it was, or use `foreman run`, which also judges the work that is left";
        ensure!(
            self.has_the_same_head()?,
            "the checkout has moved on since the run {id}: HEAD is at another commit, so {advice}"
        );
        // A file that another program keeps writing, such as a log, is no edit of the user's.
        let busy = busy::keep_changing(&self.repo.checkout.root, self.changed_by_the_user());
        let changed = self.changed_by_the_user().filter(|it| !busy.contains(it));
        let names = changed.take(MAX_NAMED_FILES).map(|path| path.to_string());
        let names: Vec<_> = names.collect();
        ensure!(
            names.is_empty(),
            "the checkout has moved on since the run {id}, in {}: {advice}",
            names.join(", ")
        );
        Ok(())
    }

    /// Whether the run changed the file at `path`, and nobody has since.
    pub fn was_last_to_change(&self, path: &str) -> Result<bool> {
        let objects = self.repo.objects()?;
        let start = objects.entry(&self.repo.start_tree, path);
        let left = objects.entry(&self.left, path);
        Ok(start != left && self.changed_by_the_user().all(|it| it != path))
    }

    /// The refs that are the user's: all but those that the worker made or moved.
    pub(super) fn users_refs(&self) -> Result<Refs> {
        let now = Refs::read(&self.repo)?;
        let at_end = self.record.end.as_ref().map_or(&now, |end| &end.refs);
        let workers = attribution::workers_changes(&self.repo, &self.record.refs, at_end)?;
        let mut refs = now.without(&workers.added);
        // What the worker removed is reported as lost until it is back, or a person approves.
        refs.0.extend(workers.removed.0);
        Ok(refs)
    }

    /// Whether `HEAD` is where the run left it.
    fn has_the_same_head(&self) -> Result<bool> {
        let head = &self.repo.opened.head;
        if let Some(end) = &self.record.end {
            return Ok(*head == end.work.head);
        }
        // A killed run did not record its `HEAD`, but git logs each move of it.
        let moves = head_log::since_start(&self.repo);
        Ok(moves.last().is_none_or(|it| it.at <= self.end.not_after))
    }

    /// The last commit that the worker made, if it left `HEAD` at one.
    fn workers_last_commit(&self) -> Option<CommitId> {
        if let Some(end) = &self.record.end {
            return (end.work.commits > 0).then(|| end.work.head.clone());
        }
        let mut moves = head_log::since_start(&self.repo).into_iter();
        let last = moves.rfind(|it| it.at <= self.end.not_after)?;
        Some(last.new).filter(|head| *head != self.repo.base)
    }

    /// Whether the run's base still holds for the checkout's `HEAD`.
    ///
    /// It does if `HEAD` is at the base, or has not moved. It also does if the user has committed
    /// on top of the worker's commits and runs the same `job` again, since that does not accept
    /// them.
    fn is_on_its_history(&self, job: &str) -> Result<bool> {
        let (base, head) = (&self.repo.base, &self.repo.opened.head);
        if head == base || self.has_the_same_head()? {
            return Ok(true);
        }
        let Some(workers) = self.workers_last_commit() else {
            return Ok(false);
        };
        let follows = self.repo.objects()?.has_in_history(head, &workers);
        Ok(follows && job.contains(self.terms().sources.job()))
    }

    /// The run's changes that the checkout still has, in whole or in part.
    fn work_in_checkout(&self) -> Result<Vec<Change>> {
        let objects = self.repo.objects()?;
        let mut work = objects.changes(&self.repo.start_tree, &self.left)?;
        work.retain(|change| has_some_of(&objects, &self.repo.opened.tree, change));
        Ok(work)
    }

    /// Makes `HEAD` the base, for a user who has made commits of their own since.
    ///
    /// The changes of `work` that they have not committed stay work, and all else is theirs.
    /// Returns whether there is any such change.
    fn move_base_to_head(&mut self, mut work: Vec<Change>) -> Result<bool> {
        let repo = &mut self.repo;
        let objects = repo.objects()?;
        let old_base = objects.tree_of(&repo.base)?;
        let head = objects.tree_of(&repo.opened.head)?;
        work.retain(|change| !has_some_of(&objects, &head, change));
        // The new starting tree is the checkout without that work. Each file goes back to what
        // `HEAD` has, or to the user's uncommitted version if the worker began from one.
        let mut without_work = work.clone();
        for change in &mut without_work {
            let was_committed = change.old == objects.entry(&old_base, &change.path);
            change.new = if was_committed {
                objects.entry(&head, &change.path)
            } else {
                change.old
            };
        }
        repo.start_tree = repo.store.with_changes(&repo.opened.tree, &without_work)?;
        repo.base = repo.opened.head.clone();
        let in_work: HashSet<_> = work.iter().map(|it| it.path.as_slice()).collect();
        self.edits.retain(|it| in_work.contains(&it.path[..]));
        self.record
            .edits
            .retain(|it| in_work.contains(&it.path[..]));
        // The starting tree has these now.
        self.changes_since.clear();
        Ok(!work.is_empty())
    }
}

/// Whether `tree` still has a line that `change` added, or still lacks one that it removed.
fn has_some_of(objects: &Objects, tree: &TreeId, change: &Change) -> bool {
    let now = objects.entry(tree, &change.path);
    if now == change.new || now == change.old {
        return now == change.new;
    }
    let old = lost_lines::line_set(objects.text(change.old));
    let new = lost_lines::line_set(objects.text(change.new));
    let now = lost_lines::line_set(objects.text(now));
    new.difference(&old).any(|line| now.contains(line))
        || old.difference(&new).any(|line| !now.contains(line))
}
