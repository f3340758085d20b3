//! Runs the `git` program.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use crate::process::{ExecEnv, reaper};

#[derive(Clone)]
pub struct Git {
    /// Found on Foreman's own `PATH`, where a worker cannot write.
    program: PathBuf,
    runner: ExecEnv,
    dir: PathBuf,
    env: Vec<(String, OsString)>,
    config: Vec<(String, String)>,
}

impl Git {
    pub fn new(runner: &ExecEnv, dir: &Path) -> Result<Self> {
        let program = which::which("git").context("git is not on PATH: install it")?;
        let git = Self { program, runner: runner.clone(), dir: dir.into(), env: Vec::new(), config: Vec::new() };
        Ok(git.env("LC_ALL", "C").env("GIT_TERMINAL_PROMPT", "0").env("GIT_LITERAL_PATHSPECS", "1"))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Goes by the environment, since other users can read a command line.
    pub fn config(mut self, key: &str, value: &str) -> Self {
        self.config.push((key.into(), value.into()));
        self
    }

    pub fn run_by(self, runner: &ExecEnv) -> Self {
        Self { runner: runner.clone(), ..self }
    }

    pub fn inside(self, dir: &Path) -> Self {
        Self { dir: dir.into(), ..self }
    }

    /// Returns the output without its final line end.
    pub fn text(&self, args: &[&str]) -> Result<String> {
        Ok(self.run_with_stdin(args, &[])?.trim_end_with(|c| c == '\n').to_str_lossy().into_owned())
    }

    pub fn run_with_stdin(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.run(args, input, Stdio::piped())
    }

    pub fn write_to(&self, args: &[&str], file: File) -> Result<()> {
        self.run(args, &[], file.into()).map(drop)
    }

    fn run(&self, args: &[&str], input: &[u8], stdout: Stdio) -> Result<Vec<u8>> {
        let mut command = self.runner.command(&self.program, &self.dir);
        command.args(args).envs(self.env.iter().cloned());
        if !self.config.is_empty() {
            command.env("GIT_CONFIG_COUNT", self.config.len().to_string());
        }
        for (index, (key, value)) in self.config.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let output = reaper::output_to(&mut command, input, stdout)
            .with_context(|| format!("cannot run git in {}", self.dir.display()))?;
        let name = args.first().unwrap_or(&"");
        ensure!(output.status.success(), "git {name} failed: {}", output.stderr.trim().to_str_lossy());
        Ok(output.stdout)
    }
}

/// The fields of output that git wrote with `-z`.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Input for a git command that reads with `-z`.
pub(super) fn joined(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    fields.into_iter().flat_map(|field| [field.as_ref(), b"\0"].concat()).collect()
}
