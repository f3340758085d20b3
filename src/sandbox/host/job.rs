//! Takes over the workflow job's variables and account when Foreman starts in the host action.
//!
//! That action runs on the GitHub runner itself. It is a Node script, `host/launch.mjs`, which
//! starts Foreman as root through sudo. It describes the job in one line on stdin, and keeps the
//! pipe open for as long as the step lasts.

use std::{
    collections::BTreeMap,
    fs::Permissions,
    io::{self, Read},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::{
    process::{Account, Confinement, ExecEnv},
    settings::Variables,
    temp_dir::{self, TempDir},
};

/// Foreman's own `PATH`. The job's may lead into the checkout, where the worker (the coding agent)
/// could put a `git`.
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The prefixes of the job's variables that Foreman's own process does not take on. They could make
/// root's programs load code or files from a place that the worker can write to.
const NOT_FOR_ROOT: [&str; 6] = [
    "PATH",
    "TMPDIR",
    "LD_",
    "BASH_ENV",
    "PYTHON",
    "NODE_OPTIONS",
];

/// The line of JSON that `host/launch.mjs` sends. It comes on stdin because sudo drops variables
/// (seen in 1.9.13), and any account can read arguments.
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
    /// All of the job's variables, including those that Foreman's own process leaves out.
    pub variables: Variables,
    /// The account that the job's steps run as.
    pub runner: Account,
    /// The supplementary groups of that account.
    groups: Vec<u32>,
    node: PathBuf,
    /// Foreman's temporary directory, and the only one outside the checkout that the worker shares.
    pub(in crate::sandbox) scratch: TempDir,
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
        // The worker's home is made in here, so its account has to pass through.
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

    /// Cancels the run when stdin closes.
    ///
    /// The runner signals and kills only a step's top process (`ProcessInvoker.cs` in
    /// actions/runner), which is the script. The end of its pipe stands for both.
    pub fn cancel_when_the_step_ends(&self, cancel: &CancellationToken) {
        let cancel = cancel.clone();
        std::thread::spawn(move || {
            // A broken pipe means the same as a closed one.
            io::stdin().read_to_end(&mut Vec::new()).ok();
            tracing::debug!("the step has closed Foreman's stdin");
            cancel.cancel();
        });
    }

    /// The path in one of the job's variables, if it is absolute.
    pub(super) fn path_in(&self, variable: &str) -> Option<PathBuf> {
        let path = Path::new(self.variables.get(variable)?);
        path.is_absolute().then(|| path.into())
    }

    /// The directory in which the runner is installed, and keeps its own credentials.
    pub(super) fn runner_dir(&self) -> Option<&Path> {
        // The runner's Node is under `externals` there, or `externals.VERSION` after an update.
        let is_externals = |dir: &&Path| dir.file_prefix().is_some_and(|name| name == "externals");
        self.node.ancestors().find(is_externals)?.parent()
    }

    /// Makes the programs of `exec` run as a workflow step does: with the runner's account, groups
    /// and home.
    pub(in crate::sandbox) fn run_as_a_step(&self, exec: &mut ExecEnv) {
        exec.set("HOME", self.path_in("HOME").unwrap_or_default());
        exec.account = Some(self.runner);
        exec.confinement = Some(Arc::new(WithGroups(self.groups.clone())));
    }
}

/// A confinement that only switches to the account, with these supplementary groups, such as
/// `docker`.
struct WithGroups(Vec<u32>);

impl Confinement for WithGroups {
    fn apply(&self, command: &mut Command, account: Option<Account>) {
        let groups = self.0.clone();
        // SAFETY: `switch_to` makes only system calls.
        unsafe { command.pre_exec(move || switch_to(account, &groups)) };
    }
}

/// Gives up root for good, and becomes `account` with `groups`. It is safe between fork and exec.
pub(super) fn switch_to(account: Option<Account>, groups: &[u32]) -> io::Result<()> {
    // With no account, the program would run as root.
    let account = account.ok_or(io::ErrorKind::PermissionDenied)?;
    account.switch_to(groups)
}
