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
    process::{ExecEnv, reaper},
};

/// The tools that keep a project's virtual environment outside it, and how each names it.
const OUTSIDE_ENVIRONMENTS: [(&str, &[&str]); 2] = [
    ("poetry", &["env", "info", "--path"]),
    ("pipenv", &["--venv"]),
];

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
    let is_used = |tool: &str| {
        project.verify_command().contains(tool) || root.join(format!("{tool}.lock")).exists()
    };
    let (tool, arguments) = OUTSIDE_ENVIRONMENTS.iter().find(|(it, _)| is_used(it))?;
    let mut command = project.exec.command(project.exec.find(tool, root)?, root);
    let output = reaper::output(command.args(*arguments), &[]).ok()?;
    let dir = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
    dir.is_dir().then_some(dir)
}

/// For one of the usual install commands, which must change nothing outside the room.
pub(super) fn for_usual_install(mut exec: ExecEnv) -> ExecEnv {
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"] {
        exec.unset(name);
    }
    for (name, value) in [
        ("POETRY_VIRTUALENVS_CREATE", "true"),
        ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
        ("PIPENV_VENV_IN_PROJECT", "1"),
        // Nobody can answer a question.
        ("CI", "true"),
        ("npm_config_audit", "false"),
    ] {
        exec.set(name, value);
    }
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
    if room.join(".venv").is_dir() {
        exec.set("UV_NO_SYNC", "1");
    }
    exec
}
