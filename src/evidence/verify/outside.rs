//! Finds the installed dependencies that a project keeps outside its checkout.
//!
//! The room, the copy of the project in which `verify` (the user's check command) runs, gets a copy
//! of each such directory. So a check cannot change the user's, and what the agent installs there
//! does not count.

use std::path::{Path, PathBuf};

use crate::{
    evidence::project::Project,
    package_managers::{self, PROJECT_VENV, PYTHON},
    process::reaper,
};

/// The most directories for which one tool is asked. Each answer takes about a second.
const MAX_ASKED: usize = 3;

/// The dependencies outside the checkout.
pub(super) struct OutsideDependencies {
    /// The directories to copy.
    pub dirs: Vec<PathBuf>,
    /// The one among them that Poetry or Pipenv keeps for the checkout. These tools find it by the
    /// project's path, and would make an empty one for the room.
    pub managed_env: Option<PathBuf>,
}

impl OutsideDependencies {
    /// `files` are the paths of the project's tracked files.
    pub fn find(project: &Project, files: &[String]) -> Self {
        let (root, exec) = (&project.repo.checkout.root, &project.exec);
        let start = project.settings.working_dir(root);
        let managed_env = managed_env(project, files);
        let mut candidates = Vec::from_iter(managed_env.clone());
        // A virtual environment that is active for another project is not worth its copy.
        let verify = project.verify_command();
        let is_python = |path: &String| {
            Path::new(path).extension().is_some_and(|it| it == "py")
                || path.ends_with(PYTHON.manifest())
        };
        if files.iter().any(is_python) || verify.contains("pip") {
            let variables = ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CONDA_PREFIX"];
            candidates.extend(
                variables
                    .iter()
                    .filter_map(|name| Some(start.join(exec.get(name)?))),
            );
            let programs = ["python", "python3", "pip"]
                .iter()
                .filter_map(|it| exec.find(it, &start));
            candidates.extend(programs.filter_map(|it| Some(it.parent()?.parent()?.into())));
            candidates.push(start.join(PROJECT_VENV));
        }
        // `verify` may name one itself, as in `../env/bin/pytest`.
        let words = verify.split([' ', '\n', '=', ':', '"', '\'', '(']);
        candidates.extend(words.filter_map(|word| Some(start.join(word.split_once("/bin/")?.0))));
        let is_active_conda = |dir: &Path| {
            // Conda's base holds conda itself, with its cache and all the other environments.
            exec.get("CONDA_PREFIX").is_some_and(|it| it == dir) && !dir.join("condabin").exists()
        };
        candidates.retain(|dir| dir.join("pyvenv.cfg").exists() || is_active_conda(dir));
        candidates.extend(exec.get("BUNDLE_PATH").map(|dir| start.join(dir)));
        // The room passes over those that are in the checkout, or do not exist.
        Self {
            dirs: candidates,
            managed_env,
        }
    }
}

/// The virtual environment that Poetry or Pipenv keeps for the project, if it uses one.
fn managed_env(project: &Project, files: &[String]) -> Option<PathBuf> {
    let root = &project.repo.checkout.root;
    let start = project.settings.working_dir(root);
    for manager in package_managers::all() {
        let Some(arguments) = manager.print_environment else {
            continue;
        };
        let is_lockfile =
            |path: &&String| manager.lockfiles.iter().any(|it| path.ends_with(it.name));
        let lockfiles = files.iter().filter(is_lockfile).map(|it| root.join(it));
        let mut dirs: Vec<_> = lockfiles.map(|file| file.with_file_name("")).collect();
        if project.verify_command().contains(manager.program) {
            dirs.push(start.clone());
        }
        // The project's own comes first, and then those of its parts, such as `backend/`.
        dirs.sort_by_key(|dir| (*dir != start, dir.iter().count()));
        dirs.dedup();
        for dir in dirs.iter().take(MAX_ASKED) {
            let Some(program) = project.exec.find(manager.program, dir) else {
                break;
            };
            // If the tool does not start here, `verify` will show the same fault to the user.
            let output = reaper::output(project.exec.command(program, dir).args(arguments), &[])
                .inspect_err(|error| {
                    tracing::debug!("`{}` did not start: {error}", manager.program);
                })
                .ok()?;
            let found = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
            if found.join("pyvenv.cfg").exists() {
                return found.canonicalize().ok();
            }
        }
    }
    None
}
