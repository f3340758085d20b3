//! `foreman runs`.

use anyhow::Result;

use super::{InRepo, eprint, print};
use crate::{
    calibrate::Label,
    error::SetupError,
    report::DisplayStatus,
    session::lookup,
    text::{self, escape},
    timeline::Timeline,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: InRepo,
}

pub fn main(args: &Args) -> Result<u8> {
    let dirs = lookup::all(&args.place.repo).map_err(SetupError::from)?;
    let (mut rows, mut skipped) = (Vec::new(), 0);
    for dir in &dirs {
        match Timeline::open(dir).and_then(|timeline| Ok((timeline, Label::read(dir)?))) {
            Ok((timeline, label)) => rows.push(format!(
                "{:<21} {:<11} {:>12}  {:<6} {}",
                dir.file_name().unwrap_or_default().display(),
                DisplayStatus::of(&timeline).word(),
                text::duration(timeline.duration_ms()),
                label.map_or("-".into(), |label| label.to_string()),
                text::one_line(&timeline.start.settings.job, 60)
            )),
            Err(error) => {
                skipped += 1;
                eprint(&escape::log(&format!("skipped: {error:#}")));
            }
        }
    }
    if skipped > 0 {
        eprint(&format!("Skipped {}.", text::count(skipped, "run")));
    }
    if rows.is_empty() {
        eprint("There is no run yet: start one with `foreman run --job TEXT`.");
        return Ok(0);
    }
    let heading = format!(
        "{:<21} {:<11} {:>12}  {:<6} JOB",
        "RUN", "OUTCOME", "TIME", "LABEL"
    );
    print(&escape::log(&format!("{heading}\n{}", rows.join("\n")))).map(|()| 0)
}
