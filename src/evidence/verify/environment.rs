//! Builds the environment variables of the programs that run in the *room*, the clean copy of the
//! project in which the agent's work is checked.
//!
//! They start from the agent's own environment. A variable that still led to the user's checkout,
//! or to a build or a virtual environment made from it, would have the tests run the wrong code.
//! [`for_room`] is applied once, and the other two functions add to it for each command.

use std::path::Path;

use anyhow::Result;

use super::{outside::OutsideDependencies, prefix::PrivatePrefix};
use crate::{
    evidence::{dependencies::Install, project::Project, room::Room, runners},
    package_managers::{self, PROJECT_VENV},
    process::ExecEnv,
};

/// Names the virtual environment of uv's projects.
const UV_ENVIRONMENT: &str = "UV_PROJECT_ENVIRONMENT";

/// The agent's environment, with nothing in it that leads back to the checkout.
///
/// `files` are the paths of the project's tracked files.
pub(super) fn for_room(
    project: &Project,
    room: &mut Room,
    outside: &OutsideDependencies,
    files: &[String],
) -> Result<ExecEnv> {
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
    if let Some(dir) = &outside.managed_env {
        exec.set("VIRTUAL_ENV", room.relocation().of_path(dir));
    }
    let prefix = PrivatePrefix {
        dir: &room.fresh_dir("prefix")?,
        kept: &room.fresh_dir("kept")?,
    };
    // uv makes or fills whatever this names. If it is outside and no virtual environment, the room
    // has no copy of it.
    let is_the_users = |dir: &Path| {
        dir.is_absolute() && !dir.starts_with(room.path()) && !dir.join("pyvenv.cfg").exists()
    };
    if exec
        .get(UV_ENVIRONMENT)
        .is_some_and(|dir| is_the_users(dir.as_ref()))
    {
        exec.set(UV_ENVIRONMENT, prefix.dir.join("uv-environment"));
    }
    prefix.set_up(&mut exec, room.path(), files, &project.verify_command())?;
    room.restore_from_now_on(prefix.dir)?;
    Ok(exec)
}

/// The environment for an install command that Foreman chose. It must change nothing outside the
/// room, so it names the virtual environment that it goes on from, or else makes one inside.
pub(super) fn for_usual_install(mut exec: ExecEnv) -> ExecEnv {
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX", UV_ENVIRONMENT] {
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
pub(super) fn for_checks(mut exec: ExecEnv, install: Option<&Install>) -> ExecEnv {
    let installed = install.and_then(|install| install.virtual_env.as_ref());
    if let Some(dir) = installed.filter(|dir| dir.is_dir()) {
        exec.prepend("PATH", dir.join("bin"), ":");
        exec.set("VIRTUAL_ENV", dir);
        // By itself, uv finds each project's own `.venv`.
        if exec.get(UV_ENVIRONMENT).is_some() || !dir.ends_with(PROJECT_VENV) {
            exec.set(UV_ENVIRONMENT, dir);
        }
    }
    exec
}
