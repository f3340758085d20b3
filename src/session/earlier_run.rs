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

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    checkpoints, kept_probes, lost_lines,
    record::{CheckoutLock, FoundStore, StoreRecord, Terms},
    run_session::is_in_working_tree,
};
use crate::{
    model::{Continues, Outcome, RunId, TreeId},
    process::ExecEnv,
    repo::{Change, Checkout, Objects, Repo, busy, refs::Refs},
    timeline::{self, Timeline},
};

/// A run that was killed may have gone on for this long after the last line of its timeline.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// The most changed files that a refusal names.
const MAX_NAMED_FILES: usize = 5;

/// The run's store, and how the checkout has changed since.
pub struct EarlierRun {
    /// The checkout as it is, measured from the run's own base and starting tree.
    pub repo: Repo,
    /// What the store says of its runs. It has no `end` if the latest one was killed.
    pub(super) record: StoreRecord,
    /// When the run ended. For one that was killed it is an estimate.
    pub(super) ended_at: SystemTime,
    /// The checkout as the run left it.
    pub(super) left: TreeId,
    /// The user's changes since the run, which lead from `left` to the checkout as it is.
    pub(super) changes_since: Vec<Change>,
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
        let is_left = !work.is_empty()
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
        if record.end.is_none() {
            // The killed run has not saved the commits that its worker left behind. They are found
            // in git's log of `HEAD`, so that is read from where it ended when that run started.
            repo.opened.reflog_bytes = record.latest.reflog_bytes;
        }
        let ended_at = record.latest.ended_at.unwrap_or_else(|| killed_at(&record));
        // Of a killed run, the last state that is known is the last that it saved on the way.
        let last_known = match &record.end {
            Some(end) => end.work.tree.clone(),
            None => checkpoints::stored(&repo)
                .pop()
                .map_or(repo.start_tree.clone(), |checkpoint| checkpoint.tree),
        };
        let mut changes_since = repo.objects()?.changes(&last_known, &repo.opened.tree)?;
        // An older change is the run's own, in a file that it had no time to save.
        changes_since.retain(|change| match repo.last_change(&change.path) {
            Some(changed_at) => changed_at > ended_at,
            // A deletion has no time. It is the user's only if the run recorded its own end.
            None => record.end.is_some(),
        });
        let undone: Vec<_> = changes_since.iter().map(Change::reversed).collect();
        Ok(Self {
            left: repo.store.with_changes(&repo.opened.tree, &undone)?,
            repo,
            record,
            ended_at,
            changes_since,
        })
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
        let paths = self.changes_since.iter().map(|change| change.path.clone());
        let busy = busy::keep_changing(&self.repo.checkout.root, paths);
        let changed = self
            .changes_since
            .iter()
            .filter(|it| !busy.contains(&it.path));
        let names: Vec<_> = changed.take(MAX_NAMED_FILES).map(Change::name).collect();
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
        let now = objects.entry(&self.repo.opened.tree, path);
        Ok(start != left && left == now)
    }

    /// The refs that are the user's: all but those that the worker made or moved.
    pub(super) fn users_refs(&self) -> Result<Refs> {
        // A killed run has not reported which refs its worker removed, so those of its start stand.
        let Some(end) = &self.record.end else {
            return Ok(self.record.refs.clone());
        };
        let workers = end.refs.without(&self.record.refs);
        let mut refs = Refs::read(&self.repo)?.without(&workers);
        // What the worker removed is reported as lost until it is back, or a person approves.
        refs.0.extend(self.record.refs.without(&end.refs).0);
        Ok(refs)
    }

    /// Whether `HEAD` is where the run left it.
    fn has_the_same_head(&self) -> Result<bool> {
        let head = &self.repo.opened.head;
        if let Some(end) = &self.record.end {
            return Ok(*head == end.work.head);
        }
        // A killed run did not record its `HEAD`, but git logs each move of it.
        let moved_at = busy::last_change(&self.repo.checkout.git_dir.join("logs/HEAD"));
        Ok(moved_at <= Some(self.ended_at))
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
        let Some(end) = self.record.end.as_ref().filter(|end| end.work.commits > 0) else {
            return Ok(false);
        };
        let follows = self.repo.objects()?.has_in_history(head, &end.work.head);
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
        self.changes_since
            .retain(|it| work.iter().any(|own| own.path == it.path));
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

/// The latest moment at which a run that recorded no end can have been running.
fn killed_at(record: &StoreRecord) -> SystemTime {
    let timeline = Path::new(&record.latest.dir).join(timeline::FILE);
    let last_line = busy::last_change(&timeline).unwrap_or(record.latest.started_at);
    SystemTime::now().min(last_line + LONGEST_SILENCE)
}
