//! Creates and opens a run's files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use super::lock::CheckoutLock;
use crate::{
    logging,
    model::{Event, Outcome, RunId, TreeId},
    policy::Policy,
    process::ExecEnv,
    repo::{Baseline, Checkout, Repo},
    timeline::{self, Timeline, TimelineWriter},
};

/// One run's place on disk. It has two parts:
///
/// - The run directory holds the timeline, the log, the reports and the patch. It is redacted,
///   because people share it.
/// - The git store holds the trees that the timeline names. It is not redacted, so it is kept
///   apart, where only its owner can read it.
///
/// All else about a run is in its timeline: the starting tree, and the policy's state with the
/// worker's conversation id.
pub struct Session {
    pub id: RunId,
    pub dir: PathBuf,
    pub repo: Arc<Repo>,
    /// `None` for a session whose checkout and store last only as long as the process.
    kept: Option<Kept>,
}

/// What a session in the user's own checkout has, beyond a temporary one.
struct Kept {
    store_dir: PathBuf,
    _lock: CheckoutLock,
}

impl Session {
    /// A new run in the user's own checkout. `out` is a choice of run directory, and `reader`
    /// runs git on the working files.
    pub fn create(checkout: Checkout, out: Option<&Path>, reader: &ExecEnv) -> Result<Self> {
        let lock = CheckoutLock::acquire(&checkout)?;
        let id = RunId::generate();
        let store_dir = store_dir(&checkout, &id)?;
        let dir = create_run_dir(&checkout, &id, out)?;
        let repo = Repo::open_with_kept_store(checkout, reader, &Baseline::default(), &store_dir)
            .inspect_err(|_| remove_unused(&dir, &store_dir))?;
        Ok(Self {
            id,
            dir,
            repo: Arc::new(repo),
            kept: Some(Kept {
                store_dir,
                _lock: lock,
            }),
        })
    }

    /// A new run on a machine that is thrown away afterwards. It cannot be opened again.
    pub fn temporary(id: RunId, dir: &Path, repo: Arc<Repo>) -> Self {
        Self {
            id,
            dir: dir.into(),
            repo,
            kept: None,
        }
    }

    /// The earlier run of `checkout` whose run directory is `dir`.
    pub fn open(checkout: Checkout, dir: &Path, reader: &ExecEnv) -> Result<Self> {
        let lock = CheckoutLock::acquire(&checkout)?;
        let timeline = Timeline::open(dir)?;
        let start = timeline.start.clone();
        let store_dir = store_dir(&checkout, &start.run)?;
        ensure!(
            !has_finished(&timeline),
            "the run {} has finished, so there is nothing to go on with: start a new one",
            start.run
        );
        ensure!(
            store_dir.is_dir(),
            "this checkout does not have the files of the run {}: open the run in the checkout where it ran",
            start.run
        );
        let repo = Repo::reopen(checkout, reader, &store_dir, start.base, start.start_tree)?;
        Ok(Self {
            id: start.run,
            dir: dir.into(),
            repo: Arc::new(repo),
            kept: Some(Kept {
                store_dir,
                _lock: lock,
            }),
        })
    }

    /// Whether what is uncommitted in the checkout is a person's work, and not what a set-up left.
    pub fn is_in_users_checkout(&self) -> bool {
        self.kept.is_some()
    }

    /// Starts the timeline and the log. Until then, dropping a new session leaves nothing behind.
    pub fn start_recording(&self) -> Result<TimelineWriter> {
        if is_in_working_tree(&self.repo.checkout, &self.dir) {
            // The run's own files are nobody's work.
            fs::write(self.dir.join(".gitignore"), "*\n")?;
        }
        let writer = TimelineWriter::create(&self.dir)?;
        logging::write_to(&self.dir);
        Ok(writer)
    }

    pub fn timeline(&self) -> Result<Timeline> {
        Timeline::open(&self.dir)
    }

    /// The policy as it was after the timeline's last line.
    pub fn restore_policy(&self) -> Result<Policy> {
        Ok(Policy::restore(&self.timeline()?))
    }

    /// Frees space at the end of a run. After a FINISH there is nothing to go on with, so the store
    /// is deleted. Otherwise it keeps the starting tree, the tree at the end of each turn, and the
    /// one that was saved.
    pub fn compact(&self, timeline: &Timeline) -> Result<()> {
        let Some(kept) = &self.kept else {
            return Ok(());
        };
        if has_finished(timeline) {
            return Ok(fs::remove_dir_all(&kept.store_dir)?);
        }
        let mut trees: Vec<&TreeId> = vec![&self.repo.start_tree];
        for record in &timeline.records {
            match &record.event {
                Event::TurnEnded { work, .. } => trees.push(&work.tree),
                Event::Saved(saved) => trees.push(&saved.work.tree),
                _ => {}
            }
        }
        self.repo.keep_only(&trees)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(kept) = &self.kept
            && !self.dir.join(timeline::FILE).exists()
        {
            remove_unused(&self.dir, &kept.store_dir);
        }
    }
}

fn has_finished(timeline: &Timeline) -> bool {
    timeline
        .ending()
        .is_some_and(|summary| summary.outcome == Outcome::Finish)
}

fn store_dir(checkout: &Checkout, id: &RunId) -> Result<PathBuf> {
    // A timeline may come from anywhere, and its id must not lead out of this directory.
    let is_plain = id
        .as_str()
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    ensure!(
        is_plain && !id.as_str().is_empty(),
        "the timeline is damaged: `{id}` is not the id of a run"
    );
    Ok(checkout.common_dir.join("foreman/stores").join(id.as_str()))
}

fn create_run_dir(checkout: &Checkout, id: &RunId, out: Option<&Path>) -> Result<PathBuf> {
    let dir = out.map_or_else(|| checkout.runs_dir().join(id.as_str()), PathBuf::from);
    let created = std::fs::create_dir_all(&dir).and_then(|()| dir.canonicalize());
    let dir = created
        .with_context(|| format!("cannot create {}: choose another `--out`", dir.display()))?;
    let name = dir.display();
    ensure!(
        !dir.join(timeline::FILE).exists(),
        "{name} holds an earlier run: give `--out` a new directory"
    );
    if is_in_working_tree(checkout, &dir) {
        // All of it is about to be ignored, which would hide the user's files there.
        let is_empty = fs::read_dir(&dir)?.next().is_none();
        ensure!(
            is_empty,
            "{name} is in the checkout and is not empty: give `--out` a new directory"
        );
    }
    Ok(dir)
}

fn is_in_working_tree(checkout: &Checkout, dir: &Path) -> bool {
    dir.starts_with(&checkout.root) && !dir.starts_with(&checkout.common_dir)
}

/// After a run that never started. The run directory goes only if it is empty.
fn remove_unused(dir: &Path, store_dir: &Path) {
    fs::remove_dir(dir).ok();
    fs::remove_dir_all(store_dir).ok();
}
