//! Copies the run directory out of the container, for the workflow's later steps.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use crate::{logging, model::RunId, process::Account, repo::Checkout};

/// Copies `run_dir` into the checkout's git directory, in place of any earlier copy. Later steps
/// run outside the container, where only a path in the workspace means the same.
pub fn copy_into(checkout: &Checkout, run: &RunId, run_dir: &Path) -> Result<PathBuf> {
    let runs = checkout.runs_dir();
    let copy = runs.join(run.as_str());
    fs::remove_dir_all(&copy).ok();
    fs::create_dir_all(&copy)?;
    for entry in fs::read_dir(run_dir)? {
        let entry = entry?;
        fs::copy(entry.path(), copy.join(entry.file_name()))?;
    }
    if nix::unistd::geteuid().is_root() {
        Account::owner_of(&checkout.root)?.take_over(runs.parent().unwrap_or(&runs))?;
    }
    Ok(copy)
}

/// Brings the log in a `copy` up to date. The file keeps its owner.
pub fn refresh_log(run_dir: &Path, copy: &Path) -> Result<()> {
    fs::copy(run_dir.join(logging::FILE), copy.join(logging::FILE))?;
    Ok(())
}
