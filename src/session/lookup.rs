//! Finds the runs of a repository.

use std::{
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
        Err(error) => other_runs_dir()
            .filter(|dir| repo.is_dir() && dir.exists())
            .ok_or(error)?,
    };
    let entries = std::fs::read_dir(runs_dir).into_iter().flatten().flatten();
    let mut dirs: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|dir| dir.join(timeline::FILE).exists())
        .collect();
    dirs.sort_by_cached_key(|dir| age(dir));
    Ok(dirs)
}

/// An id begins with the second of its start, and ends at random.
fn age(dir: &Path) -> (Option<String>, Option<SystemTime>) {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    let second = name.rsplit_once('-').map(|(time, _)| time.to_owned());
    (second, last_written(dir))
}

fn last_written(dir: &Path) -> Option<SystemTime> {
    dir.join(timeline::FILE).metadata().ok()?.modified().ok()
}

/// As [`latest`], but it also knows the unfinished runs that had an `--out`, and passes over those of
/// other worktrees and attached ones.
pub fn latest_in_worktree(checkout: &Checkout) -> Result<PathBuf> {
    match StoreRecord::all(checkout).into_iter().next() {
        Some((_, record)) if !record.is_closed => Ok(record.latest.dir.into()),
        _ => all(&checkout.root)?
            .into_iter()
            .rfind(|dir| !is_attached(dir))
            .context("there is no run to resume: start one with `foreman run --job TEXT`"),
    }
}

fn is_attached(dir: &Path) -> bool {
    Timeline::open(dir).is_ok_and(|it| it.start.mode.is_attached())
}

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
