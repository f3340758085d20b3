//! Finds runs in repositories, directories and downloaded artifacts.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::Label;
use crate::{
    repo::Checkout,
    timeline::{FILE, Timeline},
};

/// Run directories and zip files.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        ensure!(
            path.exists(),
            "{} does not exist: give a repository, a run directory or an artifact",
            path.display()
        );
        let is_a_repository =
            path.join(".git").exists() || (path == Path::new(".") && !path.join(FILE).exists());
        let checkout = if is_a_repository {
            Checkout::find(path).ok()
        } else {
            None
        };
        let root = checkout.map_or(path.clone(), |checkout| checkout.runs_dir());
        for entry in WalkDir::new(root).sort_by_file_name().into_iter().flatten() {
            if entry.file_name() == FILE {
                found.push(
                    std::path::absolute(entry.path())?
                        .parent()
                        .unwrap_or(path)
                        .to_owned(),
                );
            } else if entry
                .path()
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
            {
                found.push(entry.path().to_owned());
            }
        }
    }
    Ok(found)
}

/// A whole timeline, with its label if it has one.
pub fn open(source: &Path) -> Result<(Timeline, Option<bool>)> {
    let (timeline, label) = if source.is_dir() {
        (Timeline::open(source)?, Label::read(source)?)
    } else {
        let unzip = || {
            Timeline::read(BufReader::new(
                zip::ZipArchive::new(File::open(source)?)?.by_name(FILE)?,
            ))
        };
        (
            unzip().with_context(|| format!("cannot read {FILE} in {}", source.display()))?,
            None,
        )
    };
    ensure!(
        !timeline.torn,
        "{} is torn: its last line was cut short",
        source.display()
    );
    Ok((timeline, label))
}
