//! Installs in the checkout, as the worker, the dependencies of work that `setup` has not seen.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::{
    dependencies::{self, Install},
    project::Project,
};
use crate::{clock, process::Child};

/// A failure ends nothing: the worker may be about to mend that very manifest, and `verify` has an
/// install of its own.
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
    let captured = child.capture("", silence).await;
    child.end_with_descendants().await;
    let output = project
        .redactor
        .clean(&captured.all.text())
        .trimmed()
        .tail(1000);
    ensure!(
        captured.exit.passed(),
        "`{script}` {}: {output}",
        captured.exit
    );
    Ok(())
}

fn script(project: &Project) -> Result<Option<String>> {
    let (Some(set_up_on), Some(_)) = (&project.set_up_on, &project.session) else {
        return Ok(None);
    };
    if let Some(own) = project.install_command() {
        return Ok(Some(own));
    }
    let repo = &project.repo;
    let changed = dependencies::changed_manifests(&repo.objects()?, set_up_on, &repo.opened.tree)?;
    Ok(Install::plan(&changed, None, &repo.checkout.root).map(Install::script_for_the_checkout))
}
