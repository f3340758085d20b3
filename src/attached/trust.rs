//! The repositories whose settings and code the hooks may use.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use crate::{settings::user_dirs, text};

const FILE: &str = "trusted";
const MAX_FILE_BYTES: usize = 1024 * 1024;

/// Only the checkout at exactly `root`: one below it may be anybody's.
pub fn is_trusted(root: &Path) -> bool {
    list().is_ok_and(|roots| roots.iter().any(|it| it == root))
}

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

pub fn set(root: &Path, is_trusted: bool) -> Result<()> {
    let name = root.to_str().unwrap_or_default();
    ensure!(
        !name.is_empty() && !name.contains(['\n', '\r']),
        "the repository's path has a line break, or is not UTF-8: rename it"
    );
    let mut roots = list()?;
    roots.retain(|it| it != root);
    roots.extend(is_trusted.then(|| root.into()));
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
