//! Who a program runs as, and what it sees of the environment.
//!
//! Every program that Foreman starts for a run is made by an [`ExecEnv`]. Locally that is the
//! user's own account, with Foreman's tokens taken out of the environment. In the GitHub Actions
//! the worker (the coding agent), and all that it wrote, runs under an account of its own and
//! within a [`Confinement`].

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io,
    net::{SocketAddr, TcpListener},
    os::{
        fd::BorrowedFd,
        unix::{
            fs::{MetadataExt, fchown, lchown},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result};
use nix::{errno::Errno, libc};

use super::reaper;

/// The variables that git may export to a hook (githooks(5)).
///
/// If a hook starts Foreman, they would point every git at the hook's repository.
const GIT_HOOK_VARIABLES: [&str; 5] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];

/// A Unix user, with the one group that it runs in.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
}

impl Account {
    /// The user and the group that own `path`.
    pub fn owner_of(path: &Path) -> Result<Self> {
        let file = path
            .metadata()
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self {
            uid: file.uid(),
            gid: file.gid(),
        })
    }

    /// Makes this account the owner of `root` and all below it. A link is never followed.
    pub fn take_over(self, root: &Path) -> Result<()> {
        for entry in walkdir::WalkDir::new(root).follow_root_links(false) {
            let entry = entry.with_context(|| format!("cannot list {}", root.display()))?;
            lchown(entry.path(), Some(self.uid), Some(self.gid)).with_context(|| {
                format!("cannot change the owner of {}", entry.path().display())
            })?;
        }
        Ok(())
    }

    /// Makes `command` start as this account, with no supplementary groups.
    pub fn run(self, command: &mut Command) {
        // SAFETY: `switch_to` makes only system calls, and allocates nothing.
        unsafe { command.pre_exec(move || self.switch_to(&[])) };
    }

    /// Gives up root for good, and becomes this account with the supplementary `groups`. It is safe
    /// between fork and exec.
    pub fn switch_to(self, groups: &[u32]) -> io::Result<()> {
        let dir = WorkingDir::note()?;
        self.take_over_standard_streams()?;
        // SAFETY: the pointer and the length are those of one slice.
        Errno::result(unsafe { libc::setgroups(groups.len() as _, groups.as_ptr()) })?;
        // The user comes last, since only root may change groups (`setuid(2)`, `setgroups(2)`).
        nix::unistd::setgid(self.gid.into())?;
        nix::unistd::setuid(self.uid.into())?;
        // Root has entered the directory, and the account must not be where it could not go itself.
        dir.enter()
    }

    /// Makes this account the owner of the pipes and nameless files that Foreman has made for this
    /// process's input and output. Opening `/dev/stderr` checks their permissions anew
    /// (`proc_pid_fd(5)`), so a program could otherwise not write there.
    fn take_over_standard_streams(self) -> io::Result<()> {
        for number in 0..=2 {
            // SAFETY: a new process has these three open, and nothing closes them before it starts.
            let stream = unsafe { BorrowedFd::borrow_raw(number) };
            let file = nix::sys::stat::fstat(stream)?;
            if file.st_mode & libc::S_IFMT == libc::S_IFIFO || file.st_nlink == 0 {
                fchown(stream, Some(self.uid), Some(self.gid))?;
            }
        }
        Ok(())
    }
}

/// The path of a process's working directory, which can be taken and used between fork and exec.
pub struct WorkingDir([libc::c_char; libc::PATH_MAX as usize]);

impl WorkingDir {
    pub fn note() -> io::Result<Self> {
        let mut path = [0; libc::PATH_MAX as usize];
        // SAFETY: the pointer and the length are those of one array.
        if unsafe { libc::getcwd(path.as_mut_ptr(), path.len()) }.is_null() {
            return Err(io::Error::last_os_error());
        }
        Ok(Self(path))
    }

    /// Goes to whatever is at the path now, with the process's present rights.
    pub fn enter(&self) -> io::Result<()> {
        // SAFETY: `getcwd` has ended the path with a zero.
        Errno::result(unsafe { libc::chdir(self.0.as_ptr()) })?;
        Ok(())
    }
}

/// Limits what a program can reach, beyond what its account allows.
pub trait Confinement: Send + Sync {
    /// Makes `command` start within the limits, and as `account`.
    fn apply(&self, command: &mut Command, account: Option<Account>);

    /// Listens on the loopback that a confined program sees.
    fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        TcpListener::bind(address)
    }

    /// A path by which both Foreman and a confined program reach what that program has at `path`.
    fn shared_path(&self, path: &Path) -> PathBuf {
        path.into()
    }

    /// How often confined programs have so far asked a name server in vain, as one does that tries
    /// to reach another host without a proxy.
    fn failed_lookups(&self) -> usize {
        0
    }
}

/// The account and the environment variables that programs are started with.
#[derive(Clone, Default)]
pub struct ExecEnv {
    pub env: BTreeMap<OsString, OsString>,
    /// The account to run as. `None` stands for Foreman's own.
    pub account: Option<Account>,
    pub confinement: Option<Arc<dyn Confinement>>,
}

impl ExecEnv {
    /// Foreman's own account and environment, less the variables that `hidden` names.
    pub fn inheriting(hidden: impl Fn(&str) -> bool) -> Self {
        let mut env: BTreeMap<_, _> = std::env::vars_os().collect();
        env.retain(|name, _| {
            name.to_str()
                .is_none_or(|name| !hidden(name) && !GIT_HOOK_VARIABLES.contains(&name))
        });
        Self {
            env,
            ..Self::default()
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    /// Sets a variable, unless it has a value already.
    pub fn set_default(&mut self, name: &str, value: impl Into<OsString>) {
        if self.get(name).is_none() {
            self.set(name, value);
        }
    }

    /// The value of a variable. One that is empty counts as not set.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.env
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// Whether programs run as root.
    pub fn is_root(&self) -> bool {
        self.account.is_none() && nix::unistd::geteuid().is_root()
    }

    /// Finds `program` on this environment's `PATH`. A relative path is taken from `dir`.
    pub fn find(&self, program: &str, dir: &Path) -> Option<PathBuf> {
        which::which_in(program, self.get("PATH"), dir).ok()
    }

    /// A command that runs `program` in `dir`, with this account and no other variables than these.
    pub fn command(&self, program: impl AsRef<OsStr>, dir: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(dir)
            .env_clear()
            .envs(&self.env)
            .env("PWD", dir);
        if let Some(confinement) = &self.confinement {
            confinement.apply(&mut command, self.account);
        } else if let Some(account) = self.account {
            account.run(&mut command);
        }
        command
    }

    /// Listens on a loopback address that these programs can reach.
    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        match &self.confinement {
            Some(confinement) => confinement.listen(address),
            None => TcpListener::bind(address),
        }
    }

    /// A command that runs `script` with `/bin/sh`.
    pub fn shell(&self, script: &str, dir: &Path) -> Command {
        let mut command = self.command("/bin/sh", dir);
        command.arg("-c").arg(script);
        command
    }

    /// A command that runs `script` with bash, and stops at the first failure, also in a pipeline.
    pub fn strict_shell(&self, script: &str, dir: &Path) -> Command {
        let mut command = self.bare_bash(dir);
        command.args(["-eo", "pipefail", "-c", script]);
        command
    }

    /// A command that runs `script` with bash, which goes on after a failure as it does at a prompt.
    pub fn bash(&self, script: &str, dir: &Path) -> Command {
        let mut command = self.bare_bash(dir);
        command.args(["-c", script]);
        command
    }

    fn bare_bash(&self, dir: &Path) -> Command {
        let bash = self.find("bash", dir).unwrap_or_else(|| "/bin/bash".into());
        self.command(bash, dir)
    }

    /// Puts `first` in front of a variable that holds a list.
    pub fn prepend(&mut self, name: &str, first: impl Into<OsString>, separator: &str) {
        let mut value = first.into();
        if let Some(rest) = self.get(name) {
            value.push(separator);
            value.push(rest);
        }
        self.set(name, value);
    }

    pub fn unset(&mut self, name: &str) {
        self.env.remove(OsStr::new(name));
    }

    /// The program that `script` begins with, if the shell would not find it.
    pub fn missing_program(&self, script: &str, dir: &Path) -> Option<String> {
        let program = script.split_whitespace().next()?;
        // An assignment, a quote or an expansion is no name that could be looked up.
        let plain = program
            .chars()
            .all(|c| c.is_alphanumeric() || "-_./".contains(c));
        if !plain || self.has_command(program, dir) {
            return None;
        }
        Some(program.to_owned())
    }

    /// Whether the shell knows `name`, as a program, a builtin or a keyword.
    pub fn has_command(&self, name: &str, dir: &Path) -> bool {
        let script = format!("command -v -- {}", shell_words::quote(name));
        // The empty slice is the shell's input.
        let output = reaper::output(&mut self.strict_shell(&script, dir), &[]);
        // Without bash nothing is known, and the command itself will say what it lacks.
        let is_found = output.map_or(true, |output| output.status.success());
        tracing::debug!(is_found, "spawned a shell to look for `{name}`");
        is_found
    }

    /// Gives `path`, with all that is below it, to this account. Foreman's own needs no change.
    pub fn own(&self, path: &Path) -> Result<()> {
        self.account
            .map_or(Ok(()), |account| account.take_over(path))
    }
}
