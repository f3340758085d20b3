//! `foreman action`.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{exit_status::ExitStatus, runtime::until_done};
use crate::{
    action::{self, StepResult},
    sandbox::HostJob,
};

/// The arguments of `foreman action`.
#[derive(clap::Args)]
pub struct Args {
    /// Run the post step, which tidies up if the main step was killed
    #[arg(long)]
    post: bool,
    /// Run on the runner itself, for the job that the host action describes on stdin
    #[arg(long)]
    pub host: bool,
}

pub fn main(args: &Args, host: Option<HostJob>) -> Result<ExitStatus> {
    // It holds the temporary directory, so it must outlive the runtime.
    let host = host.map(Arc::new);
    let is_post_step = args.post || is_called_as_post_step();
    until_done(async |cancel| run(is_post_step, host.clone(), cancel).await)
}

async fn run(
    is_post_step: bool,
    host: Option<Arc<HostJob>>,
    cancel: CancellationToken,
) -> Result<ExitStatus> {
    if let Some(job) = &host {
        job.cancel_when_the_step_ends(&cancel);
    }
    if is_post_step {
        action::post_step(&cancel).await?;
        return Ok(ExitStatus::Success);
    }
    Ok(match action::main_step(host, &cancel).await? {
        StepResult::Passed => ExitStatus::Success,
        StepResult::Escalated => ExitStatus::Escalated,
        StepResult::Cancelled => ExitStatus::Cancelled,
        StepResult::Failed => ExitStatus::Failure,
    })
}

/// The runner gives the post step the same arguments, so only the program's name can differ.
fn is_called_as_post_step() -> bool {
    let program = std::env::args_os().next();
    program.is_some_and(|program| Path::new(&program).ends_with("foreman-post"))
}
