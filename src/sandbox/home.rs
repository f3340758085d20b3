//! The worker's home directory and environment, from empty to handed over.

use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use fs_err as fs;

use super::{boundary::Boundary, environment, host, isolation::Isolation};
use crate::{
    process::{Account, ExecEnv},
    repo::Git,
    secrets::{self, VariableSource},
    settings::Variables,
    temp_dir::TempDir,
};

/// The author of the worker's commits, and of Foreman's own.
const GIT_AUTHOR_NAME: &str = "Foreman";
const GIT_AUTHOR_EMAIL: &str = "41898282+github-actions[bot]@users.noreply.github.com";

/// No account has this group, and it alone may enter Foreman's copy of the repository.
const READER_GROUP: u32 = 10_002;
const HOME: &str = "home";
const TEMP: &str = "tmp";

/// That author, as a commit has it.
pub fn git_identity() -> String {
    format!("{GIT_AUTHOR_NAME} <{GIT_AUTHOR_EMAIL}>")
}

/// The worker's environment while it is being prepared. Its programs still run as Foreman.
pub struct WorkerHome {
    pub exec: ExecEnv,
    reader: ExecEnv,
    pub(super) boundary: Arc<Boundary>,
    dir: TempDir,
}

/// The worker's finished environment. Dropping it removes the worker's home directory.
pub struct Sandbox {
    /// For the worker and every configured command.
    pub exec: ExecEnv,
    /// For git, as it reads the worker's files.
    pub reader: ExecEnv,
    pub boundary: Arc<Boundary>,
    _dir: TempDir,
}

impl Sandbox {
    /// `variables`, with the secrets that `setup` put in the worker's environment.
    pub fn with_its_secrets(&self, variables: &Variables) -> Variables {
        let mut variables = variables.clone();
        for (name, value) in &self.exec.env {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            variables.add_secrets(secrets::in_variable(
                &name,
                &value,
                VariableSource::Environment,
            ));
        }
        variables
    }
}

impl WorkerHome {
    pub fn create(
        variables: &Variables,
        pass_env: &[String],
        boundary: Arc<Boundary>,
    ) -> Result<Self> {
        let dir = TempDir::new("worker")?;
        fs::set_permissions(dir.path(), Permissions::from_mode(0o755))?;
        let home = dir.path().join(HOME);
        fs::create_dir(&home)?;
        fs::create_dir(dir.path().join(TEMP))?;
        let git_config = format!(
            "[user]\nname = {GIT_AUTHOR_NAME}\nemail = {GIT_AUTHOR_EMAIL}\n[safe]\ndirectory = *\n"
        );
        fs::write(home.join(".gitconfig"), git_config)?;
        let mut exec = environment::allowed(variables, pass_env)?;
        exec.set("HOME", &home);
        if boundary.host.is_some() {
            for (name, value) in variables.iter() {
                if let Some(value) =
                    host::value_for_the_worker(name, value).filter(|_| exec.get(name).is_none())
                {
                    exec.set(name, value);
                }
            }
        } else {
            point_java_at(&home, &mut exec);
        }
        let mut reader = environment::allowed(variables, &[])?;
        // The worker can write to no directory on Foreman's own.
        reader.set("PATH", std::env::var_os("PATH").unwrap_or_default());
        Ok(Self {
            exec,
            reader,
            boundary,
            dir,
        })
    }

    /// On the host that is as any other step runs: with the runner's account and home.
    pub fn as_for_setup(&self) -> ExecEnv {
        let mut exec = self.exec.clone();
        if let Some(job) = &self.boundary.host {
            job.run_as_a_step(&mut exec);
        }
        exec
    }

    /// A path beside the home directory, which the worker can read but not change.
    pub(super) fn beside_home(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(super) fn prepend_to_path(&mut self, dir: &Path) {
        let mut path = dir.as_os_str().to_owned();
        path.push(":");
        path.push(self.exec.get("PATH").unwrap_or_default());
        self.exec.set("PATH", path);
    }

    /// Confines the worker, and gives it the home directory and the checkout at `root`.
    pub fn hand_over(self, isolation: &Isolation, root: &Path) -> Result<Sandbox> {
        let Self {
            mut exec,
            mut reader,
            boundary,
            dir,
        } = self;
        let (home, temp) = (dir.path().join(HOME), dir.path().join(TEMP));
        // `setup` may have given the variable another value.
        point_java_at(&home, &mut exec);
        exec.account = isolation.worker();
        boundary.confine(&mut exec, &home, isolation.roots())?;
        if let Some(proxy) = &boundary.proxy {
            proxy.point_at(&mut exec);
        }
        reader.confinement = exec.confinement.clone();
        reader.account = isolation.worker().map(|worker| Account {
            gid: READER_GROUP,
            ..worker
        });
        exec.own(&home)?;
        exec.own(&temp)?;
        // Codex installs no helpers in a home that is under the temporary directory.
        exec.set("TMPDIR", &temp);
        if boundary.host.is_some() {
            // It is the worker's own there, and short enough for the path of a socket.
            exec.set("TMPDIR", "/var/tmp");
        }
        isolation.hand_over_checkout()?;
        // A change of owner makes every file look changed, and git would read them all each time.
        // This only saves time, so it may fail.
        Git::new(&exec, root)?
            .text(&["update-index", "-q", "--refresh"])
            .ok();
        Ok(Sandbox {
            exec,
            reader,
            boundary,
            _dir: dir,
        })
    }
}

/// Java takes the home directory from the account and not from `HOME`, and the worker's account has none.
fn point_java_at(home: &Path, exec: &mut ExecEnv) {
    const VARIABLE: &str = "JAVA_TOOL_OPTIONS";
    const OPTION: &str = "-Duser.home=";
    let options = exec.get(VARIABLE).unwrap_or_default().to_string_lossy();
    if !options.contains(OPTION) {
        exec.prepend(VARIABLE, format!("{OPTION}{}", home.display()), " ");
    }
}
