//! The list of repositories that a person has trusted, with `foreman trust`.
//!
//! A plugin calls Foreman in whatever folder the person's agent works in. Only in a trusted
//! repository does Foreman read its settings file and run its test command, `verify`, since that
//! runs the repository's code with the person's account. The list is a text file in the user's
//! configuration directory, with one path on each line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use crate::{settings::user_dirs, text};

const FILE: &str = "trusted";
const MAX_FILE_BYTES: usize = 1024 * 1024;

/// Whether the checkout at exactly `root` is trusted. One below it is not, since it may be
/// anybody's.
pub fn is_trusted(root: &Path) -> bool {
    match list() {
        Ok(roots) => roots.iter().any(|it| it == root),
        // A list that cannot be read trusts nothing. `foreman trust --list` shows the error.
        Err(error) => {
            tracing::debug!("cannot read the trusted repositories: {error:#}");
            false
        }
    }
}

/// The roots of all trusted repositories.
pub fn list() -> Result<Vec<PathBuf>> {
    let path = file()?;
    if !path.exists() {
        return Ok(Vec::new());
    }
    let content = text::read_file(&path, MAX_FILE_BYTES)?;
    Ok(content
        .lines()
        .filter(|it| !it.is_empty())
        .map(PathBuf::from)
        .collect())
}

/// Adds `root` to the list, or takes it off.
pub fn set(root: &Path, is_trusted: bool) -> Result<()> {
    // A line break in the path would add a second path to the list.
    let name = root.to_str().unwrap_or_default();
    ensure!(
        !name.is_empty() && !name.contains(['\n', '\r']),
        "the repository's path has a line break, or is not UTF-8: rename it"
    );
    let mut roots = list()?;
    roots.retain(|it| it != root);
    if is_trusted {
        roots.push(root.into());
    }
    let lines: String = roots
        .iter()
        .map(|it| format!("{}\n", it.display()))
        .collect();
    let path = file()?;
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    Ok(fs::write(path, lines)?)
}

fn file() -> Result<PathBuf> {
    let dir = user_dirs::config_dir().context("there is no home directory: set HOME")?;
    Ok(dir.join(FILE))
}
