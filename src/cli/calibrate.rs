//! `foreman calibrate`.

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::{Context, Result};
use indicatif::ProgressIterator;

use super::{eprint, print};
use crate::{
    calibrate::{Calibration, sources},
    error::SetupError,
    text,
    text::escape,
};

#[derive(clap::Args)]
pub struct Args {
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

pub fn main(args: &Args) -> Result<u8> {
    let mut calibration = Calibration::default();
    let mut unused: BTreeSet<_> = args.true_run.iter().chain(&args.false_run).collect();
    let mut seen = BTreeSet::new();
    for source in sources::find(&args.paths)
        .map_err(SetupError::from)?
        .into_iter()
        .progress()
    {
        let (timeline, stored) = match sources::open(&source) {
            Ok(run) => run,
            Err(error) => {
                calibration.skipped.push(format!("{error:#}"));
                continue;
            }
        };
        let is_named = |id: &&String| {
            *id == timeline.start.run.as_str()
                || timeline.start.run.as_str().ends_with(&format!("-{id}"))
                || source.file_stem().is_some_and(|name| name == id.as_str())
        };
        unused.retain(|id| !is_named(id));
        let given = [(&args.true_run, true), (&args.false_run, false)]
            .into_iter()
            .find(|(ids, _)| ids.iter().any(|id| is_named(&id)));
        if seen.insert((timeline.start.run.clone(), timeline.start.started_at)) {
            calibration.add(&timeline, given.map(|(_, label)| label).or(stored));
        }
    }
    if let Some(id) = unused.first() {
        let skipped = text::count(calibration.skipped.len(), "unreadable run");
        return Err(SetupError::from(anyhow::anyhow!(
            "there is no run `{id}` under those paths ({skipped}): `foreman runs` lists the ids"
        ))
        .into());
    }
    print(&if args.json {
        calibration.json().to_string()
    } else {
        escape::log(&calibration.to_string())
    })?;
    if let Some(path) = &args.plot {
        fs::write(path, calibration.plot()?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        eprint(&format!("Plot: {}", path.display()));
    }
    Ok(0)
}
