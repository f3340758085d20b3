//! Finds the runs of a repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::{repo::Checkout, timeline};

/// The directories of the runs in the repository at `repo`, oldest first.
pub fn all(repo: &Path) -> Result<Vec<PathBuf>> {
    let runs_dir = Checkout::find(repo)?.runs_dir();
    let entries = std::fs::read_dir(runs_dir).into_iter().flatten().flatten();
    let mut dirs: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|dir| dir.join(timeline::FILE).exists())
        .collect();
    dirs.sort();
    Ok(dirs)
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
