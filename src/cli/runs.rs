//! `foreman runs`: lists the local runs of a repository, with a row for each.
//!
//! A row has the run's id, outcome, duration and job, and its label: whether it deserved a warning,
//! as a person said with `foreman label`. The rest comes from its timeline (its record of events).

use std::path::Path;

use anyhow::Result;

use super::{
    flags::InRepo,
    output::{ExitStatus, print},
};
use crate::{
    calibrate::RunLabel,
    error::SetupError,
    logging::terminal::eprint,
    report::DisplayStatus,
    session::lookup,
    text::{self, escape},
    timeline::Timeline,
};

/// The arguments of `foreman runs`.
#[derive(clap::Args)]
pub struct RunsArgs {
    #[command(flatten)]
    place: InRepo,
}

pub fn main(args: &RunsArgs) -> Result<ExitStatus> {
    let dirs = lookup::all(&args.place.repo).map_err(SetupError::from)?;
    let mut rows = Vec::new();
    for dir in &dirs {
        match describe(dir) {
            Ok(row) => rows.push(row),
            // One damaged run must not hide the others.
            Err(error) => eprint(&escape::log(&format!("skipped: {error:#}"))),
        }
    }
    if rows.len() < dirs.len() {
        eprint(&format!(
            "Skipped {}.",
            text::count(dirs.len() - rows.len(), "run")
        ));
    }
    if rows.is_empty() {
        eprint("There is no run yet: start one with `foreman run --job TEXT`.");
    } else {
        rows.insert(0, row("RUN", "OUTCOME", "TIME", "LABEL", "JOB"));
        print(&escape::log(&rows.join("\n")))?;
    }
    Ok(ExitStatus::Success)
}

/// The row for the run in `dir`.
fn describe(dir: &Path) -> Result<String> {
    let timeline = Timeline::open(dir)?;
    let label = RunLabel::read(dir)?.map_or("-".into(), |label| label.to_string());
    Ok(row(
        &dir.file_name().unwrap_or_default().to_string_lossy(),
        DisplayStatus::of(&timeline).word(),
        &text::duration(timeline.duration_ms()),
        &label,
        &timeline.start.settings.job.one_line(60),
    ))
}

fn row(run: &str, outcome: &str, time: &str, label: &str, job: &str) -> String {
    format!("{run:<21} {outcome:<11} {time:>12}  {label:<6} {job}")
}
