//! Gets the run directory out of the container: as a copy in the workspace, and as an artifact.

use std::{
    io::Cursor,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use crate::{
    github::ArtifactService, logging, model::RunId, process::Account, repo::Checkout,
    settings::Variables,
};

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

/// `None` where there is no such service, as on GitHub Enterprise Server.
pub fn artifact_service(
    http: &reqwest::Client,
    variables: &Variables,
) -> Result<Option<ArtifactService>> {
    let (Some(url), Some(token)) = (
        variables.get("ACTIONS_RESULTS_URL"),
        variables.get("ACTIONS_RUNTIME_TOKEN"),
    ) else {
        return Ok(None);
    };
    Ok(Some(ArtifactService::new(http, url, token.into())?))
}

pub fn zip(run_dir: &Path) -> Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for entry in fs::read_dir(run_dir)? {
        let entry = entry?;
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file(entry.file_name().to_string_lossy(), options)?;
        std::io::copy(&mut fs::File::open(entry.path())?, &mut zip)?;
    }
    Ok(zip.finish()?.into_inner())
}
