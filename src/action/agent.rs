//! Decides whether the agent can run here, and which version of it has to be installed.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{
    model::{Role, WorkerKind},
    process::ExecEnv,
    sandbox::NpmPackage,
    settings::{Settings, Variables},
    worker::{AgentOptions, Worker},
};

/// The npm package to install. `None` if the agent on `exec`'s `PATH` will do.
pub fn package_to_install(
    settings: &Settings,
    exec: &ExecEnv,
    variables: &Variables,
    root: &Path,
) -> Result<Option<NpmPackage>> {
    let choice = settings.agent(Role::Worker);
    let worker = Worker::new(choice.clone(), AgentOptions::of(settings), exec, variables);
    let package = match choice.version {
        Some(_) => worker.package(),
        None => worker.missing_package(root),
    };
    let Some(package) = package else {
        return Ok(None);
    };
    let version = choice.version.as_deref().unwrap_or(package.version);
    ensure!(
        is_plain_version(version),
        "`worker-version` must be a version, such as {}",
        package.version
    );
    Ok(Some(NpmPackage {
        name: package.name,
        version: version.into(),
        program: package.program,
    }))
}

/// Codex's own sandbox needs user namespaces, which Docker and Ubuntu deny it.
pub fn ensure_it_can_run_commands(settings: &Settings) -> Result<()> {
    ensure!(
        settings.agent(Role::Worker).kind != WorkerKind::Codex || settings.full_access,
        "Codex's sandbox cannot start in the action, so it could run no command: leave `full-access` on"
    );
    Ok(())
}

/// npm would also take a path or a URL, and run what it finds there as root.
fn is_plain_version(version: &str) -> bool {
    !version.starts_with('.')
        && version
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
}
