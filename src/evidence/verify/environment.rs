//! Builds the environment variables of the programs that run in the *room*, the clean copy of the
//! project in which the agent's work is checked.
//!
//! They start from the agent's own environment. A variable that still led to the user's checkout,
//! or to a build or a virtual environment made from it, would have the tests run the wrong code.
//! [`for_room`] is applied once, and the other two functions add to it for each command.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{
    evidence::{
        dependencies::{Install, PACKAGES_DIR},
        project::Project,
        room::Room,
        runners,
    },
    package_managers::{self, PROJECT_VENV},
    process::{ExecEnv, reaper},
};

/// The agent's environment, with nothing in it that leads back to the checkout.
pub(super) fn for_room(project: &Project, room: &Room) -> Result<ExecEnv> {
    let mut exec = project.exec.clone();
    if let Some(sandbox) = &project.sandbox {
        sandbox.adopt(&mut exec);
    }
    for value in exec.env.values_mut() {
        *value = room.relocation().in_value(value);
    }
    // Cargo goes by the times of files, so in a shared directory it could take the checkout's build
    // for the room's (seen in cargo 1.95).
    if runners::cargo_builds_elsewhere(&exec, room.path()) {
        exec.set("CARGO_TARGET_DIR", room.fresh_dir("cargo-target")?);
    }
    // Poetry and Pipenv find their environment by the project's path, and would make an empty one
    // for the room.
    if let Some(dir) = outside_environment(project) {
        exec.set("VIRTUAL_ENV", room.relocation().of_path(&dir));
    }
    Ok(exec)
}

/// The virtual environment that Poetry or Pipenv keeps for the checkout, if the project uses one.
fn outside_environment(project: &Project) -> Option<PathBuf> {
    let root = &project.settings.working_dir(&project.repo.checkout.root);
    let manager = package_managers::all()
        .filter(|it| it.print_environment.is_some())
        .find(|it| {
            project.verify_command().contains(it.program)
                || it
                    .lockfiles
                    .iter()
                    .any(|file| root.join(file.name).exists())
        })?;
    let mut command = project
        .exec
        .command(project.exec.find(manager.program, root)?, root);
    // If the tool does not start here, `verify`, the user's check command, will show the same fault
    // to the user.
    let output = reaper::output(command.args(manager.print_environment?), &[])
        .inspect_err(|error| tracing::debug!("`{}` did not start: {error}", manager.program))
        .ok()?;
    let dir = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
    dir.is_dir().then_some(dir)
}

/// The environment for an install command that Foreman chose. It must change nothing outside the
/// room, so every virtual environment is made inside.
pub(super) fn for_usual_install(mut exec: ExecEnv) -> ExecEnv {
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"] {
        exec.unset(name);
    }
    for variable in package_managers::all().flat_map(|it| it.install_variables) {
        exec.set(variable.name, variable.value);
    }
    // Nobody can answer a question.
    exec.set("CI", "true");
    exec
}

/// The environment for `verify` and for the agent that reviews the work. `install` is what has
/// brought the dependencies up to date, if they had changed.
pub(super) fn for_checks(mut exec: ExecEnv, room: &Path, install: Option<&Install>) -> ExecEnv {
    let installed = install.and_then(|install| install.virtual_env.as_ref());
    if let Some(dir) = installed.map(|dir| room.join(dir)).filter(|it| it.is_dir()) {
        exec.prepend("PATH", dir.join("bin"), ":");
        exec.set("UV_PROJECT_ENVIRONMENT", &dir);
        exec.set("VIRTUAL_ENV", dir);
    }
    // Without a virtual environment, pip has installed into this directory, and the hook that
    // Foreman loads into Python puts it on `sys.path`.
    let packages = room.join(PACKAGES_DIR);
    if install.is_some() && packages.is_dir() {
        exec.prepend("PATH", packages.join("bin"), ":");
        exec.set("FOREMAN_HOOK_PACKAGES", packages);
    }
    // uv (seen in 0.14) would build the moved project again, which needs the network.
    if room.join(PROJECT_VENV).is_dir() {
        exec.set("UV_NO_SYNC", "1");
    }
    exec
}
