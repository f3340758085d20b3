//! The lock that keeps the action's steps from working in the checkout at the same time.
//!
//! Ten seconds after a cancel, the runner kills a step's top process and goes on with the job
//! (`ProcessInvoker.cs` in actions/runner). That process is the `docker` client or the host action's
//! script, so Foreman lives on and may still be saving the work. The post step has to wait for it:
//! it would change the checkout's owner meanwhile, and the end of the job would end the push.

use std::{
    fs::{File, TryLockError},
    path::Path,
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::runner::output::{self, Level};
use crate::clock;

/// The file that each step locks. It is in `RUNNER_TEMP`, which all of a job's containers share.
const FILE: &str = "foreman-step.lock";
/// How long a step waits for an earlier one. That is enough for the save and the reports after a
/// cancel, and GitHub ends a cancelled job after five minutes (its docs, "Workflow cancellation").
const LONGEST_WAIT: Duration = Duration::from_secs(150);
const TRY_EVERY: Duration = Duration::from_millis(50);

/// A step's hold on the checkout, which lasts until it is dropped or the process ends.
pub struct StepLock {
    _file: Option<File>,
    /// Whether an earlier step was still running when the wait for it ended.
    pub(super) is_earlier_step_running: bool,
}

impl StepLock {
    /// Waits for any earlier step of Foreman's in this job to end.
    ///
    /// The lock is only a precaution, so the step goes on without it after an error or a long wait.
    pub async fn take(cancel: &CancellationToken) -> Self {
        let file = open();
        let is_taken = || {
            let locked = file.as_ref().map(File::try_lock);
            matches!(locked, Some(Err(TryLockError::WouldBlock)))
        };
        let deadline = clock::now() + LONGEST_WAIT;
        if is_taken() {
            output::annotate(
                Level::Notice,
                "Foreman is still saving",
                "The runner has stopped waiting for Foreman's step, so this one waits. The check run will have the result.",
            );
        }
        while is_taken() && clock::now() < deadline && !cancel.is_cancelled() {
            tokio::time::sleep(TRY_EVERY).await;
        }
        Self {
            is_earlier_step_running: is_taken(),
            _file: file,
        }
    }
}

fn open() -> Option<File> {
    let dir = std::env::var_os("RUNNER_TEMP").filter(|dir| !dir.is_empty())?;
    File::create(Path::new(&dir).join(FILE))
        .inspect_err(|error| tracing::debug!("cannot create {FILE}: {error}"))
        .ok()
}
