//! The `command` judge, which is any shell command that the user gives as `judge-command`.
//!
//! A judge answers yes/no questions about the work of a coding agent, the worker. Each call runs
//! the command afresh with the prompt on stdin. It is to print a JSON object that maps each
//! question's id to a probability.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};

use crate::{
    clock,
    judge::{
        error::JudgeError,
        reply::{MAX_REPLY_BYTES, ModelReply},
    },
    process::{Child, ExecEnv},
    settings::{Settings, Variables, credentials::JUDGE_KEY},
    text,
};

const TIMEOUT: Duration = Duration::from_secs(120);

/// `judge-command`, ready to run.
pub struct CommandJudge {
    script: String,
    exec: ExecEnv,
    dir: PathBuf,
}

impl CommandJudge {
    /// Checks that the command's program exists. It will run in `dir`, with the account and the
    /// variables of `exec`.
    pub fn new(
        settings: &Settings,
        variables: &Variables,
        exec: &ExecEnv,
        dir: &Path,
    ) -> anyhow::Result<Self> {
        let script = settings
            .judge_command
            .clone()
            .context("the `command` judge has no command: set `judge-command`")?;
        if let Some(program) = exec.missing_program(&script, dir) {
            bail!(
                "the judge's program `{program}` was not found: install it, or correct `judge-command`"
            );
        }
        let mut exec = exec.clone();
        // The judge's key is passed on only if the command runs as Foreman's own user. In the
        // GitHub Action it shares the worker's account, and could not keep a secret.
        if let Some(key) = variables.get(JUDGE_KEY)
            && exec.account.is_none()
        {
            exec.set(JUDGE_KEY, key);
        }
        Ok(Self {
            script,
            exec,
            dir: dir.into(),
        })
    }

    /// Runs the command once, and returns what it printed on stdout.
    pub async fn complete(&self, prompt: &str) -> Result<ModelReply<String>, JudgeError> {
        let mut child =
            Child::spawn(self.exec.shell(&self.script, &self.dir)).map_err(|error| {
                JudgeError::unavailable(format!("`judge-command` could not be started: {error}"))
            })?;
        let Some(captured) = clock::timeout(TIMEOUT, child.capture(prompt, TIMEOUT)).await else {
            let limit = text::duration(TIMEOUT.as_millis() as u64);
            return Err(JudgeError::unavailable(format!(
                "`judge-command` gave no answer in {limit}"
            )));
        };
        if !captured.exit.passed() {
            let message = format!("`judge-command` {}. {}", captured.exit, captured.all.text());
            // A missing program is final. Any other failure may be temporary, and is tried again.
            if captured.exit.is_missing_command() {
                return Err(JudgeError::Rejected(message));
            }
            return Err(JudgeError::unavailable(message));
        }
        if captured.stdout.total() > MAX_REPLY_BYTES as u64 {
            return Err(JudgeError::reply_too_long());
        }
        Ok(ModelReply::bare(captured.stdout.text()))
    }
}
