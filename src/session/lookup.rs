//! Finds the runs of a repository, for the commands that list, report, label or resume one.
//!
//! Each run has a directory that is named by its id and holds its timeline (the file of its
//! events), by default under `.git/foreman/runs/`. An *attached* run is one that a plugin recorded
//! in the user's own agent. It may belong to no repository, and cannot be resumed.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, bail};

use super::record::StoreRecord;
use crate::{
    repo::Checkout,
    settings::user_dirs,
    timeline::{self, Timeline},
};

const NO_RUN: &str = "there is no run yet: start one with `foreman run --job TEXT`";

/// Where attached runs are kept that belong to no repository.
pub fn other_runs_dir() -> Option<PathBuf> {
    Some(user_dirs::state_dir()?.join("runs"))
}

/// The directories of the runs in the repository at `repo`, oldest first.
pub fn all(repo: &Path) -> Result<Vec<PathBuf>> {
    let runs_dir = match Checkout::find(repo) {
        Ok(checkout) => checkout.runs_dir(),
        // Outside a repository there may still be attached runs.
        Err(error) => other_runs_dir()
            .filter(|dir| repo.is_dir() && dir.exists())
            .ok_or(error)?,
    };
    let entries = match fs_err::read_dir(runs_dir) {
        Ok(entries) => entries,
        // The first run makes the directory.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(error.into()),
    };
    let mut dirs = Vec::new();
    for entry in entries {
        let dir = entry?.path();
        if dir.join(timeline::FILE).exists() {
            dirs.push(dir);
        }
    }
    dirs.sort_by_cached_key(|dir| order_of(dir));
    Ok(dirs)
}

/// Sorts runs from the oldest to the newest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RunOrder {
    /// The first part of the id, which is the second of the run's start. The rest is random.
    second: Option<String>,
    /// Decides between runs that started in the same second.
    last_written: Option<SystemTime>,
}

fn order_of(dir: &Path) -> RunOrder {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    RunOrder {
        second: name.rsplit_once('-').map(|(time, _)| time.to_owned()),
        last_written: last_written(dir),
    }
}

fn last_written(dir: &Path) -> Option<SystemTime> {
    dir.join(timeline::FILE).metadata().ok()?.modified().ok()
}

/// The directory of the run that `foreman resume` takes by default.
///
/// That is this worktree's latest run if it is unfinished, even if `--out` gave it a directory
/// elsewhere. Otherwise it is the repository's latest that had a worker of Foreman's.
pub fn latest_in_worktree(checkout: &Checkout) -> Result<PathBuf> {
    // Each chain of runs has a record, and the newest comes first. It is closed once nothing is
    // left to go on with.
    match StoreRecord::all(checkout).into_iter().next() {
        Some(store) if !store.record.is_closed => Ok(store.record.latest.dir.into()),
        _ => all(&checkout.root)?
            .into_iter()
            .rfind(|dir| !has_no_worker(dir))
            .context("there is no run to resume: start one with `foreman run --job TEXT`"),
    }
}

/// Whether a plugin recorded the run, or it was only a check. One that cannot be read is not passed
/// over, so that the attempt to resume it says what is wrong.
fn has_no_worker(dir: &Path) -> bool {
    Timeline::open(dir)
        .is_ok_and(|it| it.start.mode.is_attached() || !it.start.mode.allows_worker())
}

/// The directory of the newest run in the repository at `repo`.
pub fn latest(repo: &Path) -> Result<PathBuf> {
    all(repo)?.pop().context(NO_RUN)
}

/// The directory of the run that `run` names: by its path, its id, or a part of its id.
pub fn find(repo: &Path, run: &str) -> Result<PathBuf> {
    let path = Path::new(run);
    if path.is_dir() {
        return Ok(std::path::absolute(path)?);
    }
    if path.is_file() && path.ends_with(timeline::FILE) {
        return Ok(std::path::absolute(path)?.with_file_name(""));
    }
    let mut dirs = all(repo)?;
    dirs.retain(|dir| {
        dir.file_name()
            .is_some_and(|name| name.to_string_lossy().contains(run))
    });
    match dirs.len() {
        0 => bail!("there is no run `{run}`: `foreman runs` lists them"),
        1 => Ok(dirs.remove(0)),
        many => bail!("{many} runs match `{run}`: give more of the id"),
    }
}
