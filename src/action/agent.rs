//! Decides whether the agent has to be installed, and at which version.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{
    process::ExecEnv,
    settings::{Settings, Variables},
    worker::Worker,
};

/// The npm package to install, as `name@version`. `None` if the agent on `exec`'s `PATH` will do.
pub fn package_to_install(
    settings: &Settings,
    exec: &ExecEnv,
    variables: &Variables,
    root: &Path,
) -> Result<Option<String>> {
    let worker = Worker::new(settings, exec, variables);
    let package = match settings.worker_version {
        Some(_) => worker.package(),
        None => worker.missing_package(root),
    };
    let Some(package) = package else {
        return Ok(None);
    };
    let version = settings
        .worker_version
        .as_deref()
        .unwrap_or(package.version);
    ensure!(
        is_plain_version(version),
        "`worker-version` must be a version, such as {}",
        package.version
    );
    Ok(Some(format!("{}@{version}", package.name)))
}

/// npm would also take a path or a URL, and run what it finds there as root.
fn is_plain_version(version: &str) -> bool {
    !version.starts_with('.')
        && version
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
}
