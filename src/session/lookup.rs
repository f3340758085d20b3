//! Finds the runs of a repository.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, bail};

use super::record::Record;
use crate::{repo::Checkout, timeline};

/// The directories of the runs in the repository at `repo`, oldest first.
pub fn all(repo: &Path) -> Result<Vec<PathBuf>> {
    let runs_dir = Checkout::find(repo)?.runs_dir();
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
/// other worktrees.
pub fn latest_in_worktree(checkout: &Checkout) -> Result<PathBuf> {
    match Record::all(checkout).into_iter().next() {
        Some((_, record)) if !record.is_closed => Ok(record.latest.dir.into()),
        _ => latest(&checkout.root),
    }
}

pub fn latest(repo: &Path) -> Result<PathBuf> {
    all(repo)?
        .pop()
        .context("there is no run yet: start one with `foreman run --job TEXT`")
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
