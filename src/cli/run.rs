//! `foreman run`.

use std::path::PathBuf;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    exit_status::ExitStatus,
    flags::{Flags, InRepo},
    local,
    output::print_until_cancelled,
};
use crate::{error::SetupError, repo::Checkout, report::RunResult};

/// The arguments of `foreman run`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: InRepo,
    /// A new directory for the timeline, the report and the patch [default: under the git directory]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result on stdout, as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

pub async fn main(args: Args, cancel: CancellationToken) -> Result<ExitStatus> {
    let checkout = Checkout::find(&args.place.repo).map_err(SetupError::from)?;
    let settings = args
        .flags
        .settings(&checkout.root)
        .map_err(SetupError::from)?;
    let run = local::run(checkout, settings, args.out.as_deref(), cancel.clone()).await?;
    if args.json {
        print_until_cancelled(RunResult::new(&run.timeline, &run.dir).json()?, &cancel).await?;
    }
    Ok(ExitStatus::of_run(&run.timeline))
}
