//! `foreman label`.

use anyhow::Result;

use super::{InRepo, eprint};
use crate::session::lookup;
use crate::{calibrate::Label, error::SetupError, timeline::Timeline};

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

pub fn main(args: &Args) -> Result<u8> {
    let dir = lookup::find(&args.place.repo, &args.run).map_err(SetupError::from)?;
    Timeline::open(&dir).map_err(SetupError::from)?;
    let label = args.label.eq_ignore_ascii_case("true");
    Label::write(&dir, label)?;
    eprint(&format!("Labelled {} as {label}.", dir.display()));
    Ok(0)
}
