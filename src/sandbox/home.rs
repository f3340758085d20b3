//! Builds the home directory and the environment of the worker (the agent that does the job) in a
//! GitHub Action, either in a container or on the host, which is the runner itself.
//!
//! A [`WorkerHome`] starts with an empty directory and an allow-list of variables. The user's
//! `setup` script and the agent's installation add to it. [`WorkerHome::hand_over`] then confines
//! it and gives it to the worker's account, which makes it a [`Sandbox`].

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

/// The group with which git reads the worker's files. No account has it, and it alone may enter the
/// git directory in which Foreman saves the worker's changes.
const READER_GROUP: u32 = 10_002;
/// The names of the worker's two directories, inside a temporary one of Foreman's.
const HOME: &str = "home";
const TEMP: &str = "tmp";

/// The author of Foreman's and the worker's commits, as `Name <email>`.
pub fn git_identity() -> String {
    format!("{GIT_AUTHOR_NAME} <{GIT_AUTHOR_EMAIL}>")
}

/// The worker's environment while it is being prepared. Its programs do not run as the worker yet.
pub struct WorkerHome {
    /// What becomes [`Sandbox::exec`].
    pub exec: ExecEnv,
    /// What becomes [`Sandbox::reader`].
    reader: ExecEnv,
    /// What limits the worker's files and network. Its `host` is `None` in the container.
    pub(super) boundary: Arc<Boundary>,
    /// Holds the directories [`HOME`] and [`TEMP`].
    dir: TempDir,
}

/// The worker's finished environment. Dropping it removes the worker's home directory.
pub struct Sandbox {
    /// Runs the worker and every configured command.
    pub exec: ExecEnv,
    /// Runs git when Foreman reads the worker's files. It has the worker's user and limits, but
    /// nothing that `setup` or `pass-env` added.
    pub reader: ExecEnv,
    /// Runs a command as `setup` ran, with none of the worker's limits.
    pub unconfined: ExecEnv,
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
    /// Makes the directories and the first environment. `pass_env` names the variables that the
    /// user adds to the allow-list.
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
        // `safe.directory` lets git work in a checkout that another account owns (`git-config(1)`).
        let git_config = format!(
            "[user]\nname = {GIT_AUTHOR_NAME}\nemail = {GIT_AUTHOR_EMAIL}\n[safe]\ndirectory = *\n"
        );
        fs::write(home.join(".gitconfig"), git_config)?;
        let mut exec = environment::allowed(variables, pass_env)?;
        exec.set("HOME", &home);
        if boundary.host.is_some() {
            for (name, value) in variables.iter() {
                // On the host, the worker uses the job's toolchains and needs their variables.
                if exec.get(name).is_none()
                    && let Some(value) = host::value_for_the_worker(name, value)
                {
                    exec.set(name, value);
                }
            }
        } else {
            point_java_at(&home, &mut exec);
        }
        let mut reader = environment::allowed(variables, &[])?;
        // The worker can write to no directory on Foreman's own `PATH`, so it cannot replace `git`.
        reader.set("PATH", std::env::var_os("PATH").unwrap_or_default());
        Ok(Self {
            exec,
            reader,
            boundary,
            dir,
        })
    }

    /// The environment for installation commands. On the host they run as any other step does, with
    /// the runner's account and home.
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

    /// Confines the worker, and gives it the home directory and the checkout at `root`. `isolation`
    /// names the worker's account and the repository's directories.
    pub fn hand_over(self, isolation: &Isolation, root: &Path) -> Result<Sandbox> {
        let unconfined = self.as_for_setup();
        let Self {
            mut exec,
            mut reader,
            boundary,
            dir,
        } = self;
        let (home, temp) = (dir.path().join(HOME), dir.path().join(TEMP));
        // `setup` may have given `JAVA_TOOL_OPTIONS` another value.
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
        // This is beside the home directory and not above it, because Codex 0.177 installs no
        // helpers in a home that is under `TMPDIR`.
        exec.set("TMPDIR", &temp);
        if boundary.host.is_some() {
            // On the host the worker has a `/var/tmp` of its own, and that is short enough for the
            // path of a socket (108 bytes, `unix(7)`).
            exec.set("TMPDIR", "/var/tmp");
        }
        isolation.hand_over_checkout()?;
        // A change of owner makes every file look changed, and git would read them all each time.
        // This only saves time, so it may fail.
        if let Err(error) = Git::new(&exec, root)?.text(&["update-index", "-q", "--refresh"]) {
            tracing::debug!("the index was not refreshed: {error}");
        }
        Ok(Sandbox {
            exec,
            reader,
            unconfined,
            boundary,
            _dir: dir,
        })
    }
}

/// Tells Java where `home` is, unless its options do already. Java takes the home directory from
/// the account and not from `HOME`, and the worker's account has none.
fn point_java_at(home: &Path, exec: &mut ExecEnv) {
    const VARIABLE: &str = "JAVA_TOOL_OPTIONS";
    const OPTION: &str = "-Duser.home=";
    let options = exec.get(VARIABLE).unwrap_or_default().to_string_lossy();
    if !options.contains(OPTION) {
        exec.prepend(VARIABLE, format!("{OPTION}{}", home.display()), " ");
    }
}
