//! Installs the dependencies of earlier work in the user's checkout, before the worker (the coding
//! agent) starts.
//!
//! `setup` is the user's install script in the GitHub Action. It has more rights than a worker, so
//! in a run that goes on from an earlier one it runs on a commit that no worker wrote. If the
//! earlier work changed the dependencies, they are installed here, with only the worker's rights.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::{
    dependencies::{self, Install, InstallPlace},
    project::Project,
};
use crate::{clock, process::Child};

/// How many bytes at the end of a failed install's output go into the warning.
const OUTPUT_BYTES: usize = 1000;

/// Installs what is needed, if anything, and gives up at `deadline`.
///
/// A failure is only logged: the worker may be about to mend that very manifest, and `verify`, the
/// user's check command, has an install of its own.
pub async fn run(project: &Project, deadline: Instant) {
    let result = clock::timeout_at(deadline, install(project)).await;
    if let Err(error) = result.context("it took too long").flatten() {
        tracing::warn!("the dependencies of the earlier work were not installed: {error:#}");
    }
}

async fn install(project: &Project) -> Result<()> {
    let Some(script) = script(project)? else {
        return Ok(());
    };
    let shell = project
        .exec
        .strict_shell(&script, &project.repo.checkout.root);
    let mut child = Child::spawn(shell)?;
    let silence = project.settings.idle_seconds.for_a_tool().duration();
    // The script gets no input, and is stopped if it prints nothing for `silence`.
    let captured = child.capture("", silence).await;
    child.end_with_descendants().await;
    let output = project
        .redactor
        .clean(&captured.all.text())
        .trimmed()
        .tail(OUTPUT_BYTES);
    ensure!(
        captured.exit.passed(),
        "`{script}` {}: {output}",
        captured.exit
    );
    Ok(())
}

/// The shell script that brings the checkout up to date. `None` if there is nothing to do.
fn script(project: &Project) -> Result<Option<String>> {
    // `set_up_on` is the git tree that `setup` ran on, if that is not the one checked out. Without
    // a session (the run's record on disk) no worker is to run, and only a worker needs the
    // packages in the checkout.
    let (Some(set_up_on), Some(_)) = (&project.set_up_on, &project.session) else {
        return Ok(None);
    };
    // The setting `install` may cover manifests that Foreman does not know, so it always runs.
    if let Some(own) = project.install_command() {
        return Ok(Some(own));
    }
    let repo = &project.repo;
    // `opened` is the checkout as this process found it, with the earlier work.
    let changed = dependencies::changed_manifests(&repo.objects()?, set_up_on, &repo.opened.tree)?;
    let place = InstallPlace {
        root: &repo.checkout.root,
        exec: &project.exec,
        installed_for: set_up_on,
        wanted: &repo.opened.tree,
    };
    Ok(Install::for_changes(project, &place, &changed)?.map(|install| install.script))
}
