//! `foreman calibrate`: finds the thresholds that suit a judge, from past runs.
//!
//! A person labels runs true, if they deserved a warning (such as that the agent is stuck), or else
//! false. `crate::calibrate` replays them at each threshold, the probability from which a warning
//! counts, and counts the runs in which a warning would fire. This file prints the counts and the
//! recommended settings. The judge is usually a small model, which answers yes/no questions about a
//! run with probabilities.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{ExitStatus, print};
use crate::{
    calibrate::{self, GivenLabels},
    error::SetupError,
    logging::terminal::eprint,
    text::escape,
};

/// The arguments of `foreman calibrate`.
#[derive(clap::Args)]
pub struct CalibrateArgs {
    /// Repositories, run directories, or downloaded artifacts, zipped or not
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// A run whose warning was right, whatever its label
    #[arg(long, value_name = "ID")]
    true_run: Vec<String>,
    /// A healthy run, whatever its label
    #[arg(long, value_name = "ID")]
    false_run: Vec<String>,
    /// Write an SVG plot of true against false fires
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &CalibrateArgs) -> Result<ExitStatus> {
    let given = GivenLabels {
        true_runs: &args.true_run,
        false_runs: &args.false_run,
    };
    let calibration = calibrate::calibrate(&args.paths, &given).map_err(SetupError::from)?;
    if args.json {
        print(&calibrate::json(&calibration).to_string())?;
    } else {
        print(&escape::log(&calibrate::text(&calibration)))?;
    }
    if let Some(path) = &args.plot {
        fs_err::write(path, calibrate::plot(&calibration)?)?;
        eprint(&format!("Plot: {}", path.display()));
    }
    Ok(ExitStatus::Success)
}
