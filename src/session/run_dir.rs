//! Makes the run directory of a local run, and the files that it starts with.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use crate::{
    model::RunId,
    repo::{Checkout, Repo, secret_scan::SecretScanner},
    secrets::Redactor,
    timeline,
};

pub(super) const START_PATCH: &str = "start.patch";

/// `out` is the user's choice of directory.
pub(super) fn create(checkout: &Checkout, id: &RunId, out: Option<&Path>) -> Result<PathBuf> {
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

/// The run's own files are nobody's work. This also makes the directory again if it was deleted.
pub(super) fn hide_from_git(checkout: &Checkout, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir)?;
    if is_in_working_tree(checkout, dir) {
        fs::write(dir.join(".gitignore"), "*\n")?;
    }
    Ok(())
}

/// Saves what the user has not committed as a patch, if there is anything.
pub(super) fn write_start_patch(repo: &Repo, dir: &Path, redactor: &Redactor) -> Result<()> {
    let committed = repo.objects()?.tree_of(&repo.base)?;
    let mut path = dir.join(START_PATCH);
    if committed == repo.start_tree {
        return Ok(());
    }
    // The run directory may be shared, and a redacted patch could not bring a key back.
    let scanner = SecretScanner::new(repo, redactor)?;
    if scanner.scrub(&committed, &repo.start_tree)? != repo.start_tree {
        let file = tempfile::Builder::new()
            .prefix("foreman-start-")
            .suffix(".patch")
            .tempfile_in(&repo.checkout.git_dir)?;
        path = file.keep()?.1;
    }
    repo.store.write_patch(&committed, &repo.start_tree, &path)
}

fn is_in_working_tree(checkout: &Checkout, dir: &Path) -> bool {
    dir.starts_with(&checkout.root) && !dir.starts_with(&checkout.common_dir)
}
