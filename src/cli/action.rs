//! `foreman action`: the entry point of the GitHub Action.
//!
//! The runner starts it twice in a job: as the main step, which does the run, and as the post step,
//! which tidies up if the main step was killed. It runs in the action's container or, with
//! `--host`, on the runner itself. The inputs come from the environment, and the work is in
//! `crate::action`.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{output::ExitStatus, runtime::until_done};
use crate::{
    action::{self, StepLock, StepResult},
    sandbox::HostJob,
};

/// The arguments of `foreman action`.
#[derive(clap::Args)]
pub struct ActionArgs {
    /// Run the post step, which tidies up if the main step was killed
    #[arg(long)]
    post: bool,
    /// Run on the runner itself, for the job that the host action describes on stdin
    #[arg(long)]
    pub host: bool,
}

/// Runs one step. `host` is the workflow's job, if the step runs on the runner itself.
pub fn main(args: &ActionArgs, host: Option<HostJob>) -> Result<ExitStatus> {
    // The job holds the temporary directory, so this handle keeps it until the runtime has stopped.
    let host = host.map(Arc::new);
    let is_post_step = args.post || is_called_as_post_step();
    // The lock is kept out here, so that it lasts until all that the step started has ended.
    let mut lock = None;
    until_done(async |cancel| {
        if let Some(job) = &host {
            job.cancel_when_the_step_ends(&cancel);
        }
        let lock = lock.insert(StepLock::take(&cancel).await);
        if is_post_step {
            action::post_step(lock, &cancel).await?;
            return Ok(ExitStatus::Success);
        }
        main_step(host.clone(), cancel).await
    })
}

async fn main_step(host: Option<Arc<HostJob>>, cancel: CancellationToken) -> Result<ExitStatus> {
    Ok(match action::main_step(host, &cancel).await? {
        StepResult::Passed => ExitStatus::Success,
        StepResult::Escalated => ExitStatus::Escalated,
        StepResult::Cancelled => ExitStatus::Cancelled,
        StepResult::Failed => ExitStatus::Failure,
    })
}

/// Whether Foreman was started as `foreman-post`, the container's `post-entrypoint`.
///
/// The runner gives the post step the same arguments as the main one (`ContainerActionHandler.cs`
/// in actions/runner), so only the program's name can differ.
fn is_called_as_post_step() -> bool {
    let program = std::env::args_os().next();
    program.is_some_and(|program| Path::new(&program).ends_with("foreman-post"))
}
