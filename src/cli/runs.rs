//! `foreman runs`, and finding one run by its name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{InRepo, eprint, print};
use crate::{
    calibrate::Label,
    error::SetupError,
    repo::Checkout,
    report::DisplayStatus,
    text::{self, escape},
    timeline::{self, Timeline},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: InRepo,
}

pub fn main(args: &Args) -> Result<u8> {
    let dirs = all(&args.place.repo).map_err(SetupError::from)?;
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

/// Oldest first.
fn all(repo: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(Checkout::find(repo)?.runs_dir())
        .into_iter()
        .flatten()
        .flatten();
    let mut dirs: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|dir| dir.join(timeline::FILE).exists())
        .collect();
    dirs.sort();
    Ok(dirs)
}

/// The directory of a run that is given by its path, by its id or a part of it, or else of the latest.
pub fn find(repo: &Path, run: Option<&str>) -> Result<PathBuf> {
    match run.map(Path::new) {
        Some(path) if path.is_dir() => return Ok(std::path::absolute(path)?),
        Some(path) if path.is_file() && path.ends_with(timeline::FILE) => {
            return Ok(std::path::absolute(path)?.with_file_name(""));
        }
        _ => {}
    }
    let mut dirs = all(repo)?;
    let Some(run) = run else {
        return dirs
            .pop()
            .context("there is no run yet: start one with `foreman run --job TEXT`");
    };
    dirs.retain(|dir| {
        dir.file_name()
            .is_some_and(|name| name.to_string_lossy().contains(run))
    });
    match dirs.len() {
        0 => bail!("there is no run `{run}`: `foreman runs` lists them"),
        1 => Ok(dirs.remove(0)),
        many => bail!("{many} runs match `{run}`: give more of the id"),
    }
}
