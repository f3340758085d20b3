//! `foreman label`: records whether a past run deserved a warning from the judge.
//!
//! A warning is a sign of trouble, such as that the agent is stuck. The label is stored in the
//! run's directory. `foreman calibrate` reads the labels, to find the thresholds that warn in the
//! runs that deserved it, and in no healthy one. The judge is usually a small model, which answers
//! yes/no questions about a run with probabilities.

use anyhow::Result;

use super::{flags::InRepo, output::ExitStatus};
use crate::{
    calibrate::RunLabel, error::SetupError, logging::terminal::eprint, session::lookup,
    timeline::Timeline,
};

/// The arguments of `foreman label`.
#[derive(clap::Args)]
pub struct LabelArgs {
    /// A run's id or directory
    run: String,
    /// `true` if the run deserved a warning, `false` if it was healthy
    #[arg(action = clap::ArgAction::Set, ignore_case = true, value_parser = ["true", "false"])]
    label: String,
    #[command(flatten)]
    place: InRepo,
}

pub fn main(args: &LabelArgs) -> Result<ExitStatus> {
    let dir = lookup::find(&args.place.repo, &args.run).map_err(SetupError::from)?;
    // Only a run whose timeline (its record of events) can be read is worth a label, so any other
    // directory is refused here.
    Timeline::open(&dir).map_err(SetupError::from)?;
    let label = args.label.eq_ignore_ascii_case("true");
    RunLabel::write(&dir, label)?;
    eprint(&format!("Labelled {} as {label}.", dir.display()));
    Ok(ExitStatus::Success)
}
