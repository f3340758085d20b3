//! Copies the run directory out of the container, for the workflow's later steps.

use std::{
    io::Cursor,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use fs_err as fs;

use super::report::StepReport;
use crate::{
    action::failures::StepWarnings, github::ArtifactService, logging, model::RunId,
    process::Account, repo::Checkout, settings::Variables,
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

pub const TIMEOUT: Duration = Duration::from_secs(120);
pub const TIMEOUT_AFTER_CANCEL: Duration = Duration::from_millis(1500);
const NOT_UPLOADED: &str = "The artifact was not uploaded";

/// A run directory, with the service to upload it to.
pub struct Artifact<'a> {
    /// `None` where there is no such service, as on GitHub Enterprise Server.
    service: Option<ArtifactService>,
    run_dir: &'a Path,
    warnings: &'a StepWarnings,
}

impl<'a> Artifact<'a> {
    pub fn new(
        run_dir: &'a Path,
        http: &reqwest::Client,
        variables: &Variables,
        warnings: &'a StepWarnings,
    ) -> Self {
        let service = warnings.warn_on_error(NOT_UPLOADED, find_service(http, variables));
        Self {
            service: service.flatten(),
            run_dir,
            warnings,
        }
    }

    /// Notes in the report's `links` whether the upload succeeded. A failure is a warning.
    pub async fn upload(&self, report: &mut StepReport<'_>, timeout: Duration) {
        let Some(service) = &self.service else {
            return;
        };
        let name = format!("foreman-{}-{}", report.plan.key, report.plan.run);
        let uploaded = send(service, &name, self.run_dir, timeout).await;
        let uploaded = self.warnings.warn_on_error(NOT_UPLOADED, uploaded);
        report.links.has_artifact = uploaded.is_some();
    }
}

fn find_service(http: &reqwest::Client, variables: &Variables) -> Result<Option<ArtifactService>> {
    let (Some(url), Some(token)) = (
        variables.get("ACTIONS_RESULTS_URL"),
        variables.get("ACTIONS_RUNTIME_TOKEN"),
    ) else {
        return Ok(None);
    };
    Ok(Some(ArtifactService::new(http, url, token.into())?))
}

async fn send(
    service: &ArtifactService,
    name: &str,
    run_dir: &Path,
    timeout: Duration,
) -> Result<()> {
    let zip = zip(run_dir)?;
    let uploaded = tokio::time::timeout(timeout, service.upload_zip(name, &zip)).await;
    uploaded
        .ok()
        .context("it took too long, so upload `run-dir` in a later step")?
}

fn zip(run_dir: &Path) -> Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for entry in fs::read_dir(run_dir)? {
        let entry = entry?;
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file(entry.file_name().to_string_lossy(), options)?;
        std::io::copy(&mut fs::File::open(entry.path())?, &mut zip)?;
    }
    Ok(zip.finish()?.into_inner())
}
