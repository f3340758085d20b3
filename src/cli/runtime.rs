//! Runs an async command, and turns a signal into a request to cancel.
//!
//! Every command that may start another program, such as an agent or the user's tests, goes through
//! here, so that none of those outlives Foreman. Foreman adopts its orphaned descendants and ends
//! them when the command is over. A watchdog process does so if Foreman itself is killed.

use anyhow::Result;
use nix::sys::signal::{SigHandler, Signal};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::output::ExitStatus;
use crate::{
    process::{reaper, watchdog},
    temp_dir,
};

/// Runs a command to its end, even after a signal. It is told of one through the token, so that it
/// can save its work.
pub fn until_done(
    command: impl AsyncFnOnce(CancellationToken) -> Result<ExitStatus>,
) -> Result<ExitStatus> {
    if let Err(error) = watchdog::start() {
        tracing::warn!("if Foreman is killed, the programs that it started may live on: {error:#}");
    }
    // A Foreman that was killed may have left temporary directories.
    temp_dir::remove_abandoned();
    // The runtime has one thread, because a child gets its parent-death signal when the thread that
    // started it ends, and not the process (`PR_SET_PDEATHSIG` in `prctl(2)`).
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        reaper::adopt_orphans()?;
        let result = command(cancel_on_signal()?).await;
        reaper::kill_all().await;
        result
    });
    // Dropping the runtime would wait for its blocking tasks, such as a write that nobody reads.
    runtime.shutdown_background();
    watchdog::stop();
    result
}

/// Runs a command that has nothing to save, and drops it when a signal comes.
pub fn until_cancelled(command: impl Future<Output = Result<ExitStatus>>) -> Result<ExitStatus> {
    until_done(async |cancel| {
        cancel
            .run_until_cancelled(command)
            .await
            .unwrap_or(Ok(ExitStatus::Cancelled))
    })
}

/// A token that is cancelled by SIGINT, SIGTERM, SIGQUIT or SIGHUP.
fn cancel_on_signal() -> Result<CancellationToken> {
    let mut kinds = vec![
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::quit(),
    ];
    // Under `nohup` a hang-up is ignored, and must stay so. Setting the signal to be ignored is a
    // way to learn whether it already was.
    // SAFETY: this installs no handler of its own.
    let before = unsafe { nix::sys::signal::signal(Signal::SIGHUP, SigHandler::SigIgn)? };
    if !matches!(before, SigHandler::SigIgn) {
        kinds.push(SignalKind::hangup());
    }
    let cancel = CancellationToken::new();
    for kind in kinds {
        let (mut signals, cancel) = (signal(kind)?, cancel.clone());
        tokio::spawn(async move {
            if signals.recv().await.is_some() {
                tracing::debug!("got signal {}", kind.as_raw_value());
                cancel.cancel();
            }
        });
    }
    Ok(cancel)
}
