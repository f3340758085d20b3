//! Any shell command as a judge: the prompt on stdin, a JSON object of probabilities on stdout.

use std::{path::PathBuf, time::Duration};

use super::{JudgeError, REPLY_LIMIT, Reply};
use crate::{
    process::{Child, ExecEnv},
    text,
};

const TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Shell {
    pub script: String,
    pub exec: ExecEnv,
    pub dir: PathBuf,
}

impl Shell {
    pub async fn complete(&self, prompt: &str) -> Result<Reply<String>, JudgeError> {
        let mut child =
            Child::spawn(self.exec.shell(&self.script, &self.dir)).map_err(|error| {
                JudgeError::Away(
                    format!("`judge-command` could not be started: {error}"),
                    None,
                )
            })?;
        let captured = tokio::time::timeout(TIMEOUT, child.capture(prompt, TIMEOUT))
            .await
            .map_err(|_| {
                JudgeError::Away(
                    format!(
                        "`judge-command` gave no answer in {}",
                        text::duration(TIMEOUT.as_millis() as u64)
                    ),
                    None,
                )
            })?;
        if !captured.exit.passed() {
            let message = format!("`judge-command` {}. {}", captured.exit, captured.all.text());
            return Err(if captured.exit.is_missing_command() {
                JudgeError::Rejected(message)
            } else {
                JudgeError::Away(message, None)
            });
        }
        if captured.stdout.total() > REPLY_LIMIT as u64 {
            return Err(JudgeError::Unusable(format!(
                "the reply is over the limit of {} KiB",
                REPLY_LIMIT / 1024
            )));
        }
        Ok(Reply {
            content: captured.stdout.text(),
            model: None,
            tokens: None,
        })
    }
}
