//! Creates a run's files, and tidies them at its end.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use fs_err as fs;

use super::{
    copies,
    earlier_run::EarlierRun,
    keeper::WorkKeeper,
    local::{EarlierWorkers, LocalRun},
    lock::CheckoutLock,
    loss::Loss,
    record::{self, RunEntry, Terms},
    run_dir, user_refs,
};
use crate::{
    logging,
    model::{Outcome, RunId, TreeState},
    process::ExecEnv,
    repo::{Repo, ignored, refs::Refs},
    secrets::Redactor,
    timeline::{self, Timeline, TimelineWriter},
};

/// One run's place on disk. It has two parts:
///
/// - The run directory holds the timeline, the log, the reports and the patches. It is redacted,
///   because people share it.
/// - The git store holds the checkpoints, the user's own files and the settings. It is not redacted,
///   so it is kept apart, where only its owner can read it. A run that goes on from another takes
///   over its store.
pub struct Session {
    pub id: RunId,
    pub dir: PathBuf,
    pub repo: Arc<Repo>,
    pub keeper: WorkKeeper,
    /// `None` for a session whose checkout and store last only as long as the process.
    local: Option<LocalRun>,
}

impl Session {
    /// A new run in the user's own checkout. `out` is a choice of run directory, and `reader`
    /// runs git on the working files.
    pub fn create(
        lock: CheckoutLock,
        terms: Terms,
        out: Option<&Path>,
        reader: &ExecEnv,
    ) -> Result<Self> {
        let (id, checkout) = (RunId::generate(), lock.checkout.clone());
        let store_dir = record::stores_dir(&checkout).join(id.as_str());
        let dir = run_dir::create(&checkout, &id, out)?;
        let create = || {
            let repo = Repo::open_with_kept_store(checkout, reader, &store_dir)?;
            let local = LocalRun::first(lock, &repo, RunEntry::starting(&id, &dir, &repo), terms)?;
            Self::local(local, repo)
        };
        create().inspect_err(|_| {
            fs::remove_dir(&dir).ok();
            fs::remove_dir_all(&store_dir).ok();
        })
    }

    /// A new run on the base and in the store of `earlier`.
    pub fn after(
        lock: CheckoutLock,
        earlier: EarlierRun,
        terms: Terms,
        out: Option<&Path>,
    ) -> Result<Self> {
        let id = RunId::generate();
        let dir = run_dir::create(&lock.checkout, &id, out)?;
        let run = RunEntry::starting(&id, &dir, &earlier.repo);
        LocalRun::after(lock, earlier, run, terms)
            .and_then(|(local, repo)| Self::local(local, repo))
            .inspect_err(|_| _ = fs::remove_dir(&dir))
    }

    fn local(local: LocalRun, repo: Repo) -> Result<Self> {
        let repo = Arc::new(repo);
        Ok(Self {
            id: local.record.latest.id.clone(),
            dir: local.record.latest.dir.clone().into(),
            keeper: WorkKeeper::new(&repo, local.record.refs.clone())?,
            repo,
            local: Some(local),
        })
    }

    /// A new run on a machine that is thrown away afterwards. It cannot be opened again.
    pub fn temporary(id: RunId, dir: &Path, repo: Repo) -> Result<Self> {
        let repo = Arc::new(repo);
        Ok(Self {
            id,
            dir: dir.into(),
            keeper: WorkKeeper::new(&repo, Refs::read(&repo))?,
            repo,
            local: None,
        })
    }

    /// Makes the last copies before a worker can start.
    pub fn prepare_for_a_worker(&self, redactor: &Redactor) -> Result<()> {
        self.repo.look_for_busy_files()?;
        let commits = self
            .local
            .as_ref()
            .map(|local| &local.user_work.commits[..]);
        self.keeper.back_up(commits.unwrap_or_default());
        self.fill_run_dir(redactor)
    }

    /// Starts the timeline and the log. Until then, dropping a new session leaves nothing behind.
    pub fn start_recording(&self) -> Result<TimelineWriter> {
        let writer = TimelineWriter::create(&self.dir)?;
        logging::write_to(&self.dir);
        if let Some(local) = &self.local {
            local.record_start(self.repo.store.path())?;
        }
        Ok(writer)
    }

    /// Brings back the store and the run directory, if the worker has deleted them.
    pub fn repair(&self, redactor: &Redactor) -> Result<()> {
        let is_deleted = !self.dir.join(timeline::FILE).exists();
        let repaired = self.keeper.repair();
        if is_deleted {
            self.fill_run_dir(redactor)?;
            logging::write_to(&self.dir);
        }
        repaired
    }

    fn fill_run_dir(&self, redactor: &Redactor) -> Result<()> {
        run_dir::hide_from_git(&self.repo.checkout, &self.dir)?;
        match self.local {
            Some(_) => run_dir::write_start_patch(&self.repo, &self.dir, redactor),
            None => Ok(()),
        }
    }

    /// The secrets in the `.env` files that the user has not committed.
    pub fn env_secrets(&self) -> Result<Vec<String>> {
        Ok([
            ignored::env_secrets(&self.repo)?,
            copies::env_secrets(&self.repo),
        ]
        .concat())
    }

    pub fn earlier_workers(&self) -> Option<EarlierWorkers> {
        self.local.as_ref()?.earlier_workers(&self.repo)
    }

    /// What the user had at the start, and the checkout with `work` lacks.
    pub fn losses(&self, work: &TreeState) -> Result<Vec<Loss>> {
        let Some(local) = &self.local else {
            return Ok(Vec::new());
        };
        let mut losses = if self.keeper.has_lost_history() {
            vec![user_refs::lost_history(
                &self.repo,
                &self.keeper.refs_at_start,
            )?]
        } else {
            user_refs::losses(&self.repo, &self.keeper.refs_at_start, work)?
        };
        losses.extend(
            local
                .user_work
                .lost_files(&self.repo, &work.tree, &self.dir)?,
        );
        losses.sort_by_key(|loss| !loss.needs_approval);
        Ok(losses)
    }

    pub fn timeline(&self) -> Result<Timeline> {
        Timeline::open(&self.dir)
    }

    /// Records the end in the store, and frees space. After a FINISH there is nothing to go on with,
    /// so the store is deleted, unless it has something that the checkout does not.
    pub fn close(&self, timeline: &Timeline) -> Result<()> {
        let Some(local) = &self.local else {
            return Ok(());
        };
        let has_finished = timeline
            .ending()
            .is_some_and(|it| it.outcome == Outcome::Finish);
        let saved = timeline.saved();
        if has_finished && saved.is_some_and(|it| it.lost.is_empty() && it.elsewhere.is_empty()) {
            return Ok(fs::remove_dir_all(self.repo.store.path())?);
        }
        let work = saved
            .map(|it| &it.work)
            .filter(|it| **it != TreeState::default());
        local.record_end(&self.repo, work, has_finished)
    }
}

impl Drop for Session {
    /// After a run that never started. The run directory goes only if it is empty.
    fn drop(&mut self) {
        if let Some(local) = &self.local
            && !local.has_started()
        {
            fs::remove_dir(&self.dir).ok();
            if local.is_first() {
                fs::remove_dir_all(self.repo.store.path()).ok();
            }
        }
    }
}
