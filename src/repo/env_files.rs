//! Finds a project's environment files, such as `.env`, and reads their secrets.

use std::path::Path;

use anyhow::Result;

use super::{ignored::small_files, objects::as_path, repository::Repo};
use crate::{secrets, text};

/// A larger file is no environment file.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The secrets in the `.env` files that are ignored or not yet committed.
pub fn env_secrets(repo: &Repo) -> Result<Vec<String>> {
    let objects = repo.objects()?;
    let uncommitted = objects.changes(&objects.tree_of(&repo.base)?, &repo.start_tree)?;
    let mut paths = small_files(repo)?;
    paths.extend(uncommitted.iter().map(|it| it.relative_path().to_owned()));
    // `small_files` has no symbolic links, and projects often link to one `.env` that they share.
    for path in repo.ignored_at_start()? {
        paths.push(as_path(path).to_owned());
    }
    paths.retain(|path| secrets::is_env_file(path));
    paths.sort();
    paths.dedup();
    let files = paths.iter().map(|path| repo.checkout.root.join(path));
    Ok(files.flat_map(|file| secrets_in(&file)).collect())
}

/// The secrets in `file`. There are none unless it is a small `.env` file that can be read.
pub fn secrets_in(file: &Path) -> Vec<String> {
    let is_small = |it: std::fs::Metadata| it.is_file() && it.len() <= MAX_FILE_BYTES;
    if !secrets::is_env_file(file) || !file.metadata().is_ok_and(is_small) {
        return Vec::new();
    }
    match fs_err::read(file) {
        Ok(bytes) => secrets::in_env_file(&text::lossy(&bytes)),
        // The worker has no more rights than Foreman, so it cannot read this file either.
        Err(error) => {
            tracing::debug!("the secrets of a file are not known: {error}");
            Vec::new()
        }
    }
}
