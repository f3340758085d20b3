//! Keeps the run directory, which has the run's timeline of events, reports, patch and log.
//!
//! The directory itself is temporary. So when the run ends it is copied into the checkout, for the
//! workflow's later steps, and uploaded as an artifact, for people. If the work could not be
//! pushed, these hold its only copy.

use std::{
    io::{Cursor, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail};
use fs_err as fs;

use super::report::StepReport;
use crate::{
    action::{failures::StepWarnings, runner::output},
    github::ArtifactService,
    logging,
    model::RunId,
    process::Account,
    repo::Checkout,
    settings::Variables,
};

/// Copies `run_dir` into the checkout's git directory, in place of any earlier copy. Returns the
/// copy's path.
///
/// Later steps run outside the container, where only a path in the workspace means the same.
pub fn copy_into(checkout: &Checkout, run: &RunId, run_dir: &Path) -> Result<PathBuf> {
    let runs = checkout.runs_dir();
    let copy = runs.join(run.as_str());
    if let Err(error) = fs::remove_dir_all(&copy)
        && error.kind() != ErrorKind::NotFound
    {
        return Err(error.into());
    }
    fs::create_dir_all(&copy)?;
    for entry in fs::read_dir(run_dir)? {
        let entry = entry?;
        fs::copy(entry.path(), copy.join(entry.file_name()))?;
    }
    // Files of root's would be out of the reach of later steps, and break a self-hosted runner's
    // next checkout (actions/runner#1282).
    if nix::unistd::geteuid().is_root() {
        Account::owner_of(&checkout.root)?.take_over(runs.parent().unwrap_or(&runs))?;
    }
    Ok(copy)
}

/// Brings the log in a `copy` up to date, with the lines written since, while the result was posted
/// on GitHub. The file keeps its owner.
pub fn refresh_log(run_dir: &Path, copy: &Path) -> Result<()> {
    fs::copy(run_dir.join(logging::FILE), copy.join(logging::FILE))?;
    Ok(())
}

/// The time allowed for the upload.
pub const TIMEOUT: Duration = Duration::from_secs(120);
/// The time allowed after a cancel, when the runner kills the step within ten seconds (GitHub docs,
/// "Workflow cancellation").
const TIMEOUT_AFTER_CANCEL: Duration = Duration::from_millis(1500);
/// The time allowed after a cancel if the post step waits, and some work is not on a branch.
const TIMEOUT_FOR_THE_ONLY_COPY: Duration = Duration::from_secs(30);
const NOT_UPLOADED: &str = "The artifact was not uploaded";

/// A run directory, with the service to upload it to.
pub struct Artifact<'a> {
    /// `None` where there is no such service, as on GitHub Enterprise Server.
    service: Option<ArtifactService>,
    run_dir: &'a Path,
    warnings: &'a StepWarnings,
    has_a_post_step: bool,
}

impl<'a> Artifact<'a> {
    /// Finds the service in the runner's variables. Nothing is sent yet.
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
            has_a_post_step: output::has_a_post_step(variables),
        }
    }

    /// Uploads the directory in the time that a cancel leaves.
    pub async fn upload_after_cancel(&self, report: &mut StepReport<'_>) {
        let saved = report.timeline.saved();
        let is_all_pushed = report.pushed.is_some() && saved.is_some_and(|it| it.problem.is_none());
        let timeout = if self.has_a_post_step && !is_all_pushed {
            TIMEOUT_FOR_THE_ONLY_COPY
        } else {
            TIMEOUT_AFTER_CANCEL
        };
        self.upload(report, timeout).await;
    }

    /// Uploads the directory as a zip file, and notes in the report's `links` whether that
    /// succeeded. A failure is a warning.
    pub async fn upload(&self, report: &mut StepReport<'_>, timeout: Duration) {
        let Some(service) = &self.service else {
            return;
        };
        // The key is the name that tells this job from the repository's others.
        let name = format!("foreman-{}-{}", report.plan.key, report.plan.run);
        let uploaded = send(service, &name, self.run_dir, timeout).await;
        let uploaded = self.warnings.warn_on_error(NOT_UPLOADED, uploaded);
        report.links.has_artifact = uploaded.is_some();
    }
}

/// The artifact service, if the runner names one. It gives these variables to actions, and not to
/// `run:` steps (actions/runner 2.336, `ScriptHandler.cs`).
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
    match tokio::time::timeout(timeout, service.upload_zip(name, &zip)).await {
        Ok(uploaded) => uploaded,
        Err(_) => bail!("it took too long, so upload `run-dir` in a later step"),
    }
}

/// Packs the files of `run_dir`, which has no subdirectories.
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
