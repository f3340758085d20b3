//! Runs the `git` program.
//!
//! Every call to git goes through [`Git`], which fixes the account, the directory and the settings
//! of a call, writes it to the debug log, and turns a failure into an error with git's own message.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    time::Instant,
};

use anyhow::Context;
use bstr::ByteSlice;
use tokio_util::sync::CancellationToken;

use crate::process::{ExecEnv, reaper};

/// A prepared way to call git: in which directory, as whom, and with which settings.
#[derive(Clone)]
pub struct Git {
    /// The `git` on Foreman's own `PATH`, where a worker (the coding agent) cannot write.
    program: PathBuf,
    /// The account, the environment and any sandbox that git runs with.
    exec: ExecEnv,
    dir: PathBuf,
    /// Environment variables that are set on top of those of `exec`.
    env: Vec<(String, OsString)>,
    /// Settings of git's that override its configuration files.
    config: Vec<(String, String)>,
    /// Ends a call early when it is cancelled.
    stop: Option<CancellationToken>,
}

/// Why a call to git gave no result.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    /// git could not be started, or the call had been stopped already.
    #[error("cannot run git in {}", dir.display())]
    NotStarted { dir: PathBuf, source: io::Error },
    /// git ran, and did not exit with 0. It speaks English, whatever the user's locale.
    #[error("git {subcommand} failed: {stderr}")]
    Failed {
        subcommand: String,
        /// The exit status, or `None` if a signal ended git.
        code: Option<i32>,
        stdout: String,
        stderr: String,
    },
}

impl Git {
    /// git in `dir`, with the account and the environment of `exec`.
    pub fn new(exec: &ExecEnv, dir: &Path) -> anyhow::Result<Self> {
        let git = Self {
            program: which::which("git").context("git is not on PATH: install it")?,
            exec: exec.clone(),
            dir: dir.into(),
            env: Vec::new(),
            config: Vec::new(),
            stop: None,
        };
        // Callers match on git's messages, nobody is there to type a password, and a file may have
        // `*` in its name ("Environment Variables" in git(1)).
        Ok(git
            .env("LC_ALL", "C")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_LITERAL_PATHSPECS", "1"))
    }

    /// Sets an environment variable for each call.
    #[must_use]
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Overrides a setting for each call.
    ///
    /// It goes through the environment (`GIT_CONFIG_COUNT` in git-config(1)), since it may hold a
    /// token, and other users can read a command line.
    #[must_use]
    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.config.push((key.into(), value.into()));
        self
    }

    /// Changes the account and the environment that git runs with.
    #[must_use]
    pub fn run_by(self, exec: &ExecEnv) -> Self {
        Self {
            exec: exec.clone(),
            ..self
        }
    }

    /// Changes the directory that git runs in.
    #[must_use]
    pub fn inside(self, dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            ..self
        }
    }

    /// Makes every call fail once `stop` is cancelled, also one that is under way.
    #[must_use]
    pub fn until(self, stop: &CancellationToken) -> Self {
        Self {
            stop: Some(stop.clone()),
            ..self
        }
    }

    /// A path by which both Foreman and this git reach what a sandboxed program has at `path`.
    pub(super) fn shared_path(&self, path: &Path) -> PathBuf {
        let confinement = self.exec.confinement.as_ref();
        confinement.map_or(path.into(), |it| it.shared_path(path))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs git, and returns its output as text, without the final line end.
    pub fn text(&self, args: &[&str]) -> Result<String, GitError> {
        let output = self.bytes(args)?;
        Ok(output.to_str_lossy().trim_end_matches('\n').to_owned())
    }

    /// Runs git, and returns its output as it is.
    pub fn bytes(&self, args: &[&str]) -> Result<Vec<u8>, GitError> {
        self.run_with_stdin(args, &[])
    }

    /// Runs git with `input` on stdin, and returns its output.
    pub fn run_with_stdin(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        Ok(self.run(args, input, Stdio::piped())?.stdout)
    }

    /// Runs a command that exits with 1 when it finds nothing, and returns no output for that.
    ///
    /// `git grep` does so (seen in git 2.47), as does `git config --get` (git-config(1)).
    pub(super) fn search(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        match self.run_with_stdin(args, input) {
            Err(GitError::Failed { code: Some(1), .. }) => Ok(Vec::new()),
            result => result,
        }
    }

    /// Runs git, and returns both its output and the warnings that it wrote to stderr.
    pub fn output(&self, args: &[&str]) -> Result<Output, GitError> {
        self.run(args, &[], Stdio::piped())
    }

    /// Runs git with `input` on stdin and its output going to `file`, so that none is held in
    /// memory.
    pub fn write_to(&self, args: &[&str], input: &[u8], file: File) -> Result<(), GitError> {
        self.run(args, input, file.into())?;
        Ok(())
    }

    /// The keys and values that `git config` lists for `args`, which is empty if nothing matches.
    ///
    /// A key with no value has the value `true` ("Syntax" in git-config(1)).
    pub fn config_entries(&self, args: &[&str]) -> Result<Vec<(String, String)>, GitError> {
        let listing = self.search(&[&["config", "-z"], args].concat(), &[])?;
        let entries = split_at_nul(&listing).map(|entry| {
            let entry = entry.to_str_lossy();
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            (key.to_owned(), value.to_owned())
        });
        Ok(entries.collect())
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.exec.command(&self.program, &self.dir);
        command.args(args).envs(self.env.iter().cloned());
        if !self.config.is_empty() {
            command.env("GIT_CONFIG_COUNT", self.config.len().to_string());
        }
        for (index, (key, value)) in self.config.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command
    }

    fn run(&self, args: &[&str], input: &[u8], stdout: Stdio) -> Result<Output, GitError> {
        let began = Instant::now();
        // This waits like `Command::output`, but ends git once `stop` is cancelled.
        let output = reaper::output_to(&mut self.command(args), input, stdout, self.stop.as_ref())
            .map_err(|source| {
                tracing::debug!("git {} did not start: {source}", args.join(" "));
                GitError::NotStarted {
                    dir: self.dir.clone(),
                    source,
                }
            })?;
        let ms = began.elapsed().as_millis();
        if output.status.success() {
            tracing::debug!(ms, "git {}", args.join(" "));
            return Ok(output);
        }
        let mut stderr = output.stderr.trim().to_str_lossy().into_owned();
        // A git that a signal ended has usually said nothing.
        if output.status.code().is_none() {
            stderr += &format!("it ended with {}", output.status);
        }
        tracing::debug!(
            ms,
            "git {} failed ({}): {stderr}",
            args.join(" "),
            output.status
        );
        Err(GitError::Failed {
            subcommand: args.first().copied().unwrap_or_default().to_owned(),
            code: output.status.code(),
            stdout: output.stdout.to_str_lossy().into_owned(),
            stderr,
        })
    }
}

/// The fields of output that git wrote with `-z`.
pub(super) fn split_at_nul(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
}

/// Input for a git command that reads with `-z`.
pub(super) fn join_with_nul(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut input = Vec::new();
    for field in fields {
        input.extend_from_slice(field.as_ref());
        input.push(0);
    }
    input
}
