//! `foreman report`: prints a stored run as Markdown, HTML, JSON or SVG.
//!
//! Every report is made from the run's timeline, the file to which each event is added as it
//! happens. So this also works for a run that is still going, or was killed.

use anyhow::Result;

use super::{
    flags::InRepo,
    output::{ExitStatus, print},
};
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
pub struct ReportArgs {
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

pub fn main(args: &ReportArgs) -> Result<ExitStatus> {
    let found = match &args.run {
        Some(run) => lookup::find(&args.place.repo, run),
        None => lookup::latest(&args.place.repo),
    };
    let dir = found.map_err(SetupError::from)?;
    let timeline = Timeline::open(&dir).map_err(SetupError::from)?;
    if timeline.torn {
        eprint("The timeline's last line was cut short, and is left out.");
    }
    // A run with no ending may have been killed, but the Markdown's headline says that it is still
    // going. The lead, which goes under the headline, corrects that.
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
