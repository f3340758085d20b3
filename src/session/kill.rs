//! What is known of a run that was killed, and so could not record how it left the checkout.
//!
//! The next run has to tell the last changes of the worker (the coding agent) from what the user has
//! written since. Foreman's *watchdog*, the process that ends the worker after a kill, therefore
//! leaves a note: when that was, and which files had been written. If the watchdog was killed too,
//! there is only the time of the last line in the run's *timeline*, the file of its events.

use std::{
    collections::HashSet,
    ffi::OsString,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::record::RunEntry;
use crate::{
    process::watchdog,
    repo::{Repo, busy},
    timeline,
};

/// How long a worker that nobody ended is taken to have gone on. A later change to a file is still
/// judged as work, but is surely the user's too.
const LONGEST_SURVIVAL: Duration = Duration::from_secs(3600);
/// Linux stamps files with a clock that lags by up to this (`CLOCK_REALTIME_COARSE` in
/// clock_gettime(2)).
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// When a run's worker stopped. In between the two times, a change may be anybody's.
#[derive(Serialize, Deserialize)]
pub(super) struct WorkersEnd {
    /// Foreman was still running at this time.
    pub not_before: SystemTime,
    /// The worker no longer ran at this time.
    pub not_after: SystemTime,
    /// The files that the worker may have changed since the last state that Foreman saved, by their
    /// paths from the checkout's root. `None` if that may be any.
    unsaved: Option<HashSet<OsString>>,
}

/// What the watchdog needs in order to write its note.
#[derive(Serialize, Deserialize)]
struct NoteOrder {
    root: OsString,
    note: OsString,
    started_at: SystemTime,
}

impl WorkersEnd {
    /// The end of a run that saved its work, and recorded that it ended at `time`.
    pub fn at(time: SystemTime) -> Self {
        Self {
            not_before: time,
            not_after: time,
            unsaved: Some(HashSet::new()),
        }
    }

    /// The end of `run`, which saved no last state of its work.
    pub fn estimate(repo: &Repo, run: &RunEntry) -> Self {
        // The run ended by itself, but could not read the checkout.
        if let Some(time) = run.ended_at {
            return Self {
                unsaved: None,
                ..Self::at(time)
            };
        }
        let timeline = Path::new(&run.dir).join(timeline::FILE);
        let last_line = busy::last_change(&timeline).unwrap_or(run.started_at);
        // There is no note if the watchdog was killed, or is still at work.
        let note = fs::read(note_of(repo, run)).unwrap_or_default();
        if let Ok(mut noted) = serde_json::from_slice::<Self>(&note) {
            noted.not_before = noted.not_before.max(last_line).min(noted.not_after);
            return noted;
        }
        let mut not_after = SystemTime::now().min(last_line + LONGEST_SURVIVAL);
        // No worker outlives a restart of the machine, as after a power cut.
        let seconds = sysinfo::System::boot_time().unwrap_or_default();
        let booted = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        if booted > last_line {
            not_after = not_after.min(booted);
        }
        Self {
            not_before: last_line,
            not_after,
            unsaved: None,
        }
    }

    /// Whether the file at `path` may hold a change of the worker's that Foreman has not saved.
    pub fn may_be_unsaved(&self, path: &Path) -> bool {
        let unsaved = self.unsaved.as_ref();
        // Moving a directory changes its own time, and not that of its files.
        unsaved.is_none_or(|files| path.ancestors().any(|it| files.contains(it.as_os_str())))
    }
}

/// Asks the watchdog to leave a note if Foreman is killed during `run`.
pub(super) fn order_note(repo: &Repo, run: &RunEntry) -> Result<()> {
    watchdog::pass_on(&serde_json::to_string(&NoteOrder {
        root: repo.checkout.root.clone().into(),
        note: note_of(repo, run).into(),
        started_at: run.started_at,
    })?);
    Ok(())
}

/// Carries out the `order` of a Foreman that was killed after `alive_at`. The watchdog calls this
/// once it has ended the worker.
///
/// It runs no git and takes no lock, since the next run may be starting already.
pub fn write_note(order: &str, alive_at: SystemTime) -> Result<()> {
    let order: NoteOrder = serde_json::from_str(order)?;
    let not_after = SystemTime::now();
    let mut unsaved = HashSet::new();
    let entries = WalkDir::new(&order.root).min_depth(1).into_iter();
    // What cannot be listed here, git cannot take as work either.
    for entry in entries
        .filter_entry(|it| it.file_name() != ".git")
        .flatten()
    {
        let Ok(found) = entry.path().symlink_metadata() else {
            continue;
        };
        let changed_at = busy::changed_at(&found);
        // A directory's two times are the same after a file was made in it, and differ after a move.
        let has_only_new_entries = found.is_dir() && found.modified().ok() == changed_at;
        if changed_at >= Some(order.started_at) && !has_only_new_entries {
            unsaved.insert(entry.path().strip_prefix(&order.root)?.into());
        }
    }
    let end = WorkersEnd {
        not_before: alive_at - CLOCK_LAG,
        not_after,
        unsaved: Some(unsaved),
    };
    Ok(fs::write(order.note, serde_json::to_vec(&end)?)?)
}

fn note_of(repo: &Repo, run: &RunEntry) -> PathBuf {
    repo.store.path().join(format!("killed-{}.json", run.id))
}
