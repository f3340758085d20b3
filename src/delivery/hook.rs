//! Runs the repository's `commit-msg` hook. The worker can edit that, so it runs as the worker.

use std::{
    io::{Read, Seek},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use crate::{
    process::{ExecEnv, reaper},
    text,
};

const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 64 * 1024;
/// Prints the message as the hook left it, or else what the hook said. Some hooks read git's usual
/// file, whatever their argument.
const SCRIPT: &str = r#"exec 2>/dev/null
hook=$(git rev-parse --git-path hooks/commit-msg)
[ -x "$hook" ] || exec cat
file=$(git rev-parse --git-path COMMIT_EDITMSG)
cat >"$file"
"$hook" "$file" >"$file.said" 2>&1 </dev/null
status=$?
if [ $status = 0 ]; then cat "$file"; else cat "$file.said"; fi
rm -f "$file.said"
exit $status"#;

/// The means to run the hook, if the checkout has one.
#[derive(Clone)]
pub struct CommitMsgHook {
    /// The worker's.
    pub exec: ExecEnv,
    pub root: PathBuf,
}

impl CommitMsgHook {
    /// `message` as the hook leaves it. An error has what the hook said against it.
    pub(super) fn apply(&self, message: &str) -> Result<String> {
        let stop = CancellationToken::new();
        let timer = tokio::runtime::Handle::current().spawn({
            let stop = stop.clone();
            async move {
                tokio::time::sleep(TIMEOUT).await;
                stop.cancel();
            }
        });
        // Not a pipe, which a process that the hook leaves behind would keep open.
        let mut printed = tempfile::tempfile()?;
        let mut shell = self.exec.shell(SCRIPT, &self.root);
        let stdout = printed.try_clone()?.into();
        let output = reaper::output_to(&mut shell, message.as_bytes(), stdout, Some(&stop));
        timer.abort();
        let output = output.context("the `commit-msg` hook could not be run")?;
        ensure!(!stop.is_cancelled(), "the `commit-msg` hook did not end");
        let mut bytes = Vec::new();
        printed.rewind()?;
        printed.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
        let printed = text::lossy(&bytes);
        ensure!(
            output.status.success() && !printed.trim().is_empty(),
            "the `commit-msg` hook says: {}",
            printed.trim()
        );
        Ok(printed)
    }
}
