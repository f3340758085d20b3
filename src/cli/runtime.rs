//! Runs an async command, and turns a signal into a cancel.

use anyhow::Result;
use nix::sys::signal::{SigHandler, Signal};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::exit_status::ExitStatus;
use crate::{
    process::{reaper, watchdog},
    temp_dir,
};

/// For a command that has work to save when a signal comes, and so ends by itself.
pub fn until_done(
    command: impl AsyncFnOnce(CancellationToken) -> Result<ExitStatus>,
) -> Result<ExitStatus> {
    if let Err(error) = watchdog::start() {
        tracing::warn!("if Foreman is killed, the programs that it started may live on: {error:#}");
    }
    temp_dir::remove_abandoned();
    // One thread: a child's parent-death signal follows the thread that started it.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        reaper::adopt_orphans()?;
        let result = command(cancel_on_signal()?).await;
        reaper::kill_all().await;
        result
    });
    runtime.shutdown_background();
    watchdog::stop();
    result
}

/// For a command that can be dropped when a signal comes.
pub fn until_cancelled(command: impl Future<Output = Result<ExitStatus>>) -> Result<ExitStatus> {
    until_done(async |cancel| {
        cancel
            .run_until_cancelled(command)
            .await
            .unwrap_or(Ok(ExitStatus::Cancelled))
    })
}

fn cancel_on_signal() -> Result<CancellationToken> {
    let mut kinds = vec![
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::quit(),
    ];
    // Under `nohup` a hang-up is ignored, and must stay so.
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
