//! Runs git so that a cancel can stop it.

use std::{pin::pin, time::Duration};

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::reaper;

const KILL_INTERVAL: Duration = Duration::from_millis(20);
/// After this long the thread is left behind: the runner allows only seconds after a cancel.
const STOP_TIMEOUT: Duration = Duration::from_millis(1500);

/// Runs blocking `work` off the runtime's thread, which has to stay free to notice a signal.
///
/// A cancel kills every process that Foreman has started, so use this only while no worker runs.
pub async fn interruptible<T: Send + 'static>(
    cancel: &CancellationToken,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if !cancel.is_cancelled() {
        let mut work = pin!(crate::util::blocking(work));
        tokio::select! {
            result = &mut work => return result,
            () = cancel.cancelled() => {}
        }
        tokio::select! {
            _ = tokio::time::timeout(STOP_TIMEOUT, work) => {}
            () = keep_killing() => {}
        }
    }
    bail!("the run was cancelled")
}

/// A thread cannot be stopped, and may start another git after the first is killed.
async fn keep_killing() {
    loop {
        reaper::kill_all().await;
        tokio::time::sleep(KILL_INTERVAL).await;
    }
}
