//! Finds runs in repositories, directories and downloaded artifacts.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;
use zip::ZipArchive;

use super::label::Label;
use crate::{
    repo::Checkout,
    timeline::{FILE, Timeline},
};

/// A whole timeline, with its label if it has one.
pub(super) struct StoredRun {
    pub timeline: Timeline,
    pub label: Option<bool>,
}

/// The run directories and zip files at or under `path`. A repository adds its own runs.
pub(super) fn find(path: &Path) -> Result<Vec<PathBuf>> {
    ensure!(
        path.exists(),
        "{} does not exist: give a repository, a run directory or an artifact",
        path.display()
    );
    let mut found = search(path)?;
    let is_top_level = path.join(".git").exists();
    // Like the other commands, it works from any directory of a repository.
    let means_the_repository =
        is_top_level || (path == Path::new(".") && !found.iter().any(|source| holds_a_run(source)));
    if means_the_repository && let Ok(checkout) = Checkout::find(path) {
        // A project has zip files of its own, which are not damaged artifacts.
        found.retain(|source| holds_a_run(source));
        // These come first, because their labels are the latest.
        found.splice(..0, search(&checkout.runs_dir())?);
    }
    Ok(found)
}

fn search(root: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in WalkDir::new(std::path::absolute(root)?)
        .sort_by_file_name()
        .into_iter()
        .flatten()
    {
        let path = entry.path();
        if entry.file_name() == FILE {
            found.extend(path.parent().map(PathBuf::from));
        } else if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
            && path.is_file()
        {
            found.push(path.to_owned());
        }
    }
    Ok(found)
}

fn holds_a_run(source: &Path) -> bool {
    source.is_dir() || open_zip(source).is_ok_and(|zip| zip.index_for_name(FILE).is_some())
}

pub(super) fn open(source: &Path) -> Result<StoredRun> {
    let run = if source.is_dir() {
        StoredRun {
            timeline: Timeline::open(source)?,
            label: Label::read(source)?,
        }
    } else {
        let timeline = read_zipped(source)
            .with_context(|| format!("cannot read {FILE} in {}", source.display()))?;
        StoredRun {
            timeline,
            label: None,
        }
    };
    ensure!(
        !run.timeline.torn,
        "{} is torn: its last line was cut short",
        source.display()
    );
    Ok(run)
}

fn open_zip(path: &Path) -> Result<ZipArchive<File>> {
    Ok(ZipArchive::new(File::open(path)?)?)
}

fn read_zipped(path: &Path) -> Result<Timeline> {
    Timeline::read(BufReader::new(open_zip(path)?.by_name(FILE)?))
}
