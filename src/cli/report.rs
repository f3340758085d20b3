//! `foreman report`.

use anyhow::Result;

use super::{exit_status::ExitStatus, flags::InRepo, output::print};
use crate::{
    error::SetupError,
    logging::terminal::eprint,
    report::{
        self, RunResult,
        markdown::{self, Page},
    },
    session::lookup,
    timeline::Timeline,
};

/// The arguments of `foreman report`.
#[derive(clap::Args)]
pub struct Args {
    /// A run's id or directory [default: the latest]
    run: Option<String>,
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
    #[command(flatten)]
    place: InRepo,
}

/// The values of `--format`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Html,
    Markdown,
    Json,
    Svg,
}

pub fn main(args: &Args) -> Result<ExitStatus> {
    let found = match &args.run {
        Some(run) => lookup::find(&args.place.repo, run),
        None => lookup::latest(&args.place.repo),
    };
    let dir = found.map_err(SetupError::from)?;
    let timeline = Timeline::open(&dir).map_err(SetupError::from)?;
    if timeline.torn {
        eprint("The timeline's last line was cut short, and is left out.");
    }
    let lead = if timeline.ending().is_none() {
        report::NO_ENDING
    } else {
        ""
    };
    print(&match args.format {
        Format::Html => report::html(&timeline, &report::read_patch(&dir))?,
        Format::Markdown => markdown::render(
            &timeline,
            Page {
                lead,
                ..Page::default()
            },
        ),
        Format::Json => RunResult::new(&timeline, &dir).json()?,
        Format::Svg => report::svg(&timeline)?,
    })?;
    Ok(ExitStatus::Success)
}
