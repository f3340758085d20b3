//! The job that started Foreman on the host: its variables and its account.

use std::{
    collections::BTreeMap,
    fs::{File, Permissions},
    io::{self, Read},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use nix::libc::setgroups;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::{
    process::{Account, Confinement, ExecEnv},
    settings::Variables,
    temp_dir::{self, TempDir},
};

/// Foreman's own. The job's may lead into the checkout, where the worker could put a `git`.
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// How the names begin that would make root's programs load code or files from such a place.
const NOT_FOR_ROOT: [&str; 6] = [
    "PATH",
    "TMPDIR",
    "LD_",
    "BASH_ENV",
    "PYTHON",
    "NODE_OPTIONS",
];
const LOCK_FILE: &str = "foreman-host.lock";
/// For a main step that is still saving the work after the runner has given up on it.
const MAIN_STEP_TIMEOUT: Duration = Duration::from_secs(120);

/// The line of JSON that `host/launch.mjs` sends. sudo drops variables, and anyone can read arguments.
#[derive(Deserialize)]
struct JobMessage {
    env: BTreeMap<String, String>,
    uid: u32,
    gid: u32,
    groups: Vec<u32>,
    /// The Node that runs the script, which is in the runner's own directory.
    node: PathBuf,
}

/// What Foreman knows of the job when it runs on the host.
pub struct HostJob {
    /// All of the job's, unlike those of Foreman's process.
    pub variables: Variables,
    pub runner: Account,
    groups: Vec<u32>,
    node: PathBuf,
    /// Foreman's temporary directory, and the only one outside the checkout that the worker shares.
    pub(super) scratch: TempDir,
    _lock: Option<File>,
}

impl HostJob {
    /// Reads the job from stdin, and takes on its variables.
    ///
    /// # Safety
    ///
    /// No other thread may use the environment meanwhile.
    pub unsafe fn adopt() -> Result<Self> {
        ensure!(
            nix::unistd::geteuid().is_root(),
            "Foreman must be root to keep the worker apart: let the runner's account use sudo, or use the container action"
        );
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        // The error is dropped, since it could quote a secret.
        let message: JobMessage = serde_json::from_str(&line)
            .ok()
            .context("stdin does not describe a job: start Foreman through the host action")?;
        temp_dir::remove_abandoned();
        let scratch = TempDir::new("host")?;
        fs_err::set_permissions(scratch.path(), Permissions::from_mode(0o755))?;

        let mut variables = Variables::default();
        for (name, value) in &message.env {
            variables.set(name, value);
            if !NOT_FOR_ROOT.iter().any(|start| name.starts_with(start)) {
                // SAFETY: the caller vouches for it.
                unsafe { std::env::set_var(name, value) };
            }
        }
        // SAFETY: the caller vouches for it.
        unsafe {
            std::env::set_var("PATH", SYSTEM_PATH);
            std::env::set_var("TMPDIR", scratch.path());
        }
        Ok(Self {
            _lock: wait_for_earlier_step(&variables),
            variables,
            runner: Account {
                uid: message.uid,
                gid: message.gid,
            },
            groups: message.groups,
            node: message.node,
            scratch,
        })
    }

    /// The runner signals and kills only the script, so the end of its pipe stands for both.
    pub fn cancel_when_the_step_ends(&self, cancel: &CancellationToken) {
        let cancel = cancel.clone();
        std::thread::spawn(move || {
            io::stdin().read_to_end(&mut Vec::new()).ok();
            tracing::debug!("the step has closed Foreman's stdin");
            cancel.cancel();
        });
    }

    pub(super) fn path_in(&self, variable: &str) -> Option<PathBuf> {
        let path = Path::new(self.variables.get(variable)?);
        path.is_absolute().then(|| path.into())
    }

    /// The runner keeps its own credentials there.
    pub(super) fn runner_dir(&self) -> Option<&Path> {
        // A runner that has updated itself has `externals.VERSION`.
        let is_externals = |dir: &&Path| dir.file_prefix().is_some_and(|name| name == "externals");
        self.node.ancestors().find(is_externals)?.parent()
    }

    /// Gives `exec` the runner's account, groups and home.
    pub(in crate::sandbox) fn run_as_a_step(&self, exec: &mut ExecEnv) {
        exec.set("HOME", self.path_in("HOME").unwrap_or_default());
        exec.account = Some(self.runner);
        exec.confinement = Some(Arc::new(WithGroups(self.groups.clone())));
    }
}

/// No limits beyond those of an account with its supplementary groups, such as `docker`.
struct WithGroups(Vec<u32>);

impl Confinement for WithGroups {
    fn apply(&self, command: &mut Command, account: Option<Account>) {
        let groups = self.0.clone();
        // SAFETY: `switch_to` makes only system calls.
        unsafe { command.pre_exec(move || switch_to(account, &groups)) };
    }
}

/// Gives up root for good. Safe between fork and exec.
pub(super) fn switch_to(account: Option<Account>, groups: &[u32]) -> io::Result<()> {
    let account = account.ok_or(io::ErrorKind::PermissionDenied)?;
    // SAFETY: the pointer and the length are those of one slice.
    let result = unsafe { setgroups(groups.len() as _, groups.as_ptr()) };
    nix::errno::Errno::result(result)?;
    nix::unistd::setgid(account.gid.into())?;
    Ok(nix::unistd::setuid(account.uid.into())?)
}

/// The post step must not restore the checkout under a main step that still works in it.
fn wait_for_earlier_step(variables: &Variables) -> Option<File> {
    let path = Path::new(variables.get("RUNNER_TEMP")?).join(LOCK_FILE);
    let lock = File::create(path).ok()?;
    let began = std::time::Instant::now();
    while matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock))
        && began.elapsed() < MAIN_STEP_TIMEOUT
    {
        std::thread::sleep(Duration::from_millis(50));
    }
    Some(lock)
}
