//! `foreman run`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{InRepo, eprint, exit_status, flags::Flags, print};
use crate::{
    error::SetupError,
    model::Mode,
    process::ExecEnv,
    repo::Checkout,
    report::{self, RunResult},
    session::Session,
    settings::{Settings, Variables, credentials::is_foremans_alone},
    supervisor::{RunContext, RunOptions, supervise},
    timeline::Timeline,
};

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

pub async fn main(args: Args, cancel: CancellationToken) -> Result<u8> {
    let checkout = Checkout::find(&args.place.repo).map_err(SetupError::from)?;
    let settings = args
        .flags
        .settings(&checkout.root)
        .map_err(SetupError::from)?;
    let (timeline, run_dir) = in_place(checkout, settings, args.out.as_deref(), cancel).await?;
    if args.json {
        print(&RunResult::new(&timeline, &run_dir).json()?)?;
    }
    Ok(exit_status(&timeline))
}

/// Supervises a job in the user's own checkout, and returns the run with its directory.
pub async fn in_place(
    checkout: Checkout,
    settings: Settings,
    out: Option<&Path>,
    cancel: CancellationToken,
) -> Result<(Timeline, PathBuf)> {
    settings.require_job().map_err(SetupError::from)?;
    let exec = ExecEnv::inheriting(is_foremans_alone);
    let session = Session::create(checkout, out, &exec).map_err(SetupError::from)?;
    let run_dir = session.dir.clone();
    let options = RunOptions {
        session,
        settings,
        variables: Variables::of_process(),
        exec,
        mode: Mode::Work,
        delivery: None,
    };
    let context = RunContext::new(options).map_err(SetupError::from)?;
    let timeline = supervise(context, cancel).await?;
    eprint(&format!(
        "Report: {}",
        run_dir.join(report::HTML_FILE).display()
    ));
    Ok((timeline, run_dir))
}
