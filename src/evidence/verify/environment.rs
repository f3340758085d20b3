//! The environment variables of programs that run in the room.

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

/// The worker's environment, with nothing in it that leads back to the checkout.
pub(super) fn for_room(project: &Project, room: &Room) -> Result<ExecEnv> {
    let mut exec = project.exec.clone();
    for value in exec.env.values_mut() {
        *value = room.relocation().in_value(value);
    }
    if runners::cargo_builds_elsewhere(&exec, room.path()) {
        exec.set("CARGO_TARGET_DIR", room.fresh_dir("cargo-target")?);
    }
    // These tools find it by the project's path, and would make an empty one for the room.
    if let Some(dir) = outside_environment(project) {
        exec.set("VIRTUAL_ENV", room.relocation().of_path(&dir));
    }
    Ok(exec)
}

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
    let output = reaper::output(command.args(manager.print_environment?), &[]).ok()?;
    let dir = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
    dir.is_dir().then_some(dir)
}

/// For one of the usual install commands, which must change nothing outside the room.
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

/// For `verify` and the verifier. `install` is what has brought the dependencies up to date.
pub(super) fn for_checks(mut exec: ExecEnv, room: &Path, install: Option<&Install>) -> ExecEnv {
    let installed = install.and_then(|install| install.virtual_env.as_ref());
    if let Some(dir) = installed.map(|dir| room.join(dir)).filter(|it| it.is_dir()) {
        exec.prepend("PATH", dir.join("bin"), ":");
        exec.set("UV_PROJECT_ENVIRONMENT", &dir);
        exec.set("VIRTUAL_ENV", dir);
    }
    let packages = room.join(PACKAGES_DIR);
    if install.is_some() && packages.is_dir() {
        exec.prepend("PATH", packages.join("bin"), ":");
        exec.set("FOREMAN_HOOK_PACKAGES", packages);
    }
    // uv would build the moved project again, which needs the network.
    if room.join(PROJECT_VENV).is_dir() {
        exec.set("UV_NO_SYNC", "1");
    }
    exec
}
