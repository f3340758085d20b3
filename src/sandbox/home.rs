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

use super::{
    boundary::{Boundary, OwnDirs, TEMP_ON_THE_HOST},
    checks::{ChecksSandbox, ChecksTemp, TwoHomes},
    environment, host,
    isolation::Isolation,
    passwd,
};
use crate::{
    package_managers::JAVA_OPTIONS_VARIABLES,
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
/// The name of the worker's home, inside a temporary directory of Foreman's.
const HOME: &str = "home";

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
    /// Holds the directory [`HOME`].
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
    /// What the project's checks have in place of the worker's home and temporary files.
    pub checks: Arc<ChecksSandbox>,
    _dir: TempDir,
    _temp_dirs: Vec<tempfile::TempDir>,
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
        } else {
            // Java takes the home directory from the account, which is root, and not from `HOME`.
            exec.prepend(
                "JAVA_TOOL_OPTIONS",
                java_home_option(&self.dir.path().join(HOME)),
                " ",
            );
        }
        environment::as_in_a_step(&mut exec);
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
        let (home, aside) = (dir.path().join(HOME), dir.path().join("aside"));
        fs::create_dir(&aside)?;
        fs::set_permissions(&aside, Permissions::from_mode(0o700))?;
        exec.account = isolation.worker();
        if boundary.host.is_none() {
            register_home(&home, &mut exec)?;
        }
        environment::as_in_a_step(&mut exec);
        let dirs = OwnDirs {
            home: &home,
            checkout: isolation.roots(),
            aside: &aside,
        };
        let limits = boundary.confine(&mut exec, &dirs)?;
        if let Some(proxy) = &boundary.proxy {
            proxy.point_at(&mut exec);
        }
        reader.confinement = exec.confinement.clone();
        reader.account = isolation.worker().map(|worker| Account {
            gid: READER_GROUP,
            ..worker
        });
        let mut temp_dirs = Vec::new();
        let temp = if let Some(real) = &limits.temp {
            environment::use_temp_dir(&mut exec, TEMP_ON_THE_HOST.as_ref());
            ChecksTemp::new(TEMP_ON_THE_HOST.as_ref(), real)?
        } else {
            temp_dirs = vec![short_temp_dir()?, short_temp_dir()?];
            environment::use_temp_dir(&mut exec, temp_dirs[0].path());
            ChecksTemp::new(temp_dirs[1].path(), temp_dirs[1].path())?
        };
        let checks = ChecksSandbox {
            proxy: boundary.proxy.clone(),
            confinement: limits.confinement,
            homes: TwoHomes::by_copying(&home, &aside, &exec)?,
            temp,
        };
        exec.own(&home)?;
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
            checks: Arc::new(checks),
            _dir: dir,
            _temp_dirs: temp_dirs,
        })
    }
}

/// Makes `home` that of the account of `exec`, for the programs that do not read `HOME`.
fn register_home(home: &Path, exec: &mut ExecEnv) -> Result<()> {
    if let Some(worker) = exec.account
        && passwd::write_in_the_image(worker, home)?
    {
        return Ok(());
    }
    for name in JAVA_OPTIONS_VARIABLES {
        exec.prepend(name, java_home_option(home), " ");
    }
    Ok(())
}

fn java_home_option(home: &Path) -> String {
    format!("-Duser.home={}", home.display())
}

/// A directory like `/tmp`, and with hardly a longer path. Tests make sockets far below it, and the
/// path of one has to fit in 108 bytes (`unix(7)`).
fn short_temp_dir() -> Result<tempfile::TempDir> {
    let dir = tempfile::Builder::new()
        .prefix("")
        .rand_bytes(3)
        .tempdir()?;
    fs::set_permissions(dir.path(), Permissions::from_mode(0o1777))?;
    Ok(dir)
}
