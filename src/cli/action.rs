//! `foreman action`.

use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::exit_status::ExitStatus;
use crate::action::{self, StepResult};

/// The arguments of `foreman action`.
#[derive(clap::Args)]
pub struct Args {
    /// Run the post step, which tidies up if the main step was killed
    #[arg(long)]
    post: bool,
}

pub async fn main(args: Args, cancel: CancellationToken) -> Result<ExitStatus> {
    if args.post || is_called_as_post_step() {
        action::post_step(&cancel).await?;
        return Ok(ExitStatus::Success);
    }
    Ok(match action::main_step(&cancel).await? {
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
