//! `foreman label`.

use anyhow::Result;

use super::{exit_status::ExitStatus, flags::InRepo};
use crate::{
    calibrate::Label, error::SetupError, logging::terminal::eprint, session::lookup,
    timeline::Timeline,
};

/// The arguments of `foreman label`.
#[derive(clap::Args)]
pub struct Args {
    /// A run's id or directory
    run: String,
    /// `true` if the run deserved a warning, `false` if it was healthy
    #[arg(action = clap::ArgAction::Set, ignore_case = true, value_parser = ["true", "false"])]
    label: String,
    #[command(flatten)]
    place: InRepo,
}

pub fn main(args: &Args) -> Result<ExitStatus> {
    let dir = lookup::find(&args.place.repo, &args.run).map_err(SetupError::from)?;
    Timeline::open(&dir).map_err(SetupError::from)?;
    let label = args.label.eq_ignore_ascii_case("true");
    Label::write(&dir, label)?;
    eprint(&format!("Labelled {} as {label}.", dir.display()));
    Ok(ExitStatus::Success)
}
