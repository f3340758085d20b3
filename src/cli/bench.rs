//! `foreman bench`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use serde_json::json;

use super::{FAILED, eprint, flags::Flags, judge, print};
use crate::{
    calibrate::{loops, replies},
    error::SetupError,
    model::RunId,
    repo::Checkout,
    settings::Variables,
    text::escape,
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Run Back to Work's cases against the chosen judge. Exits with 1 on a miss
    Replies(Replies),
    /// Run the loop rules over recorded runs
    Runs(Runs),
}

#[derive(clap::Args)]
pub struct Replies {
    /// Cases as JSON Lines [default: the built-in ones]
    file: Option<PathBuf>,
    /// Ask about each case this many times
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Only the cases of this group
    #[arg(long, value_name = "G")]
    group: Option<String>,
    /// Only the cases whose id starts with this
    #[arg(long, value_name = "C")]
    case: Option<String>,
    /// In place of `back-to-work-threshold`
    #[arg(long, value_name = "T")]
    threshold: Option<f64>,
    /// Where the full result is saved [default: bench-replies-TIME.json]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
pub struct Runs {
    /// Runs as JSON Lines, gzipped if the name ends in .gz
    file: PathBuf,
    /// Print the step at which each run is flagged, in place of the rates
    #[arg(long)]
    json: bool,
}

pub async fn replies(args: Replies) -> Result<u8> {
    let prepare = || -> Result<_> {
        let dir = Checkout::find(".".as_ref())
            .map_or_else(|_| std::env::current_dir(), |checkout| Ok(checkout.root))?;
        let settings = args.flags.settings(&dir)?;
        let threshold = args.threshold.unwrap_or(settings.back_to_work_threshold);
        ensure!(
            (0.0..=1.0).contains(&threshold),
            "`--threshold` must be from 0 to 1"
        );
        let judge = judge::local(&settings, &dir)?;
        ensure!(
            judge.info.reads_the_job(),
            "the `rules` judge cannot read a reply: set a key, or choose another `judge`"
        );
        Ok((
            judge,
            threshold,
            replies::cases(
                &Variables::of_process().redactor(),
                args.file.as_deref(),
                args.group.as_deref(),
                args.case.as_deref(),
            )?,
        ))
    };
    let (judge, threshold, cases) = prepare().map_err(SetupError::from)?;
    eprint(&format!("Judge: {}", judge.info));
    let progress = ProgressBar::new(cases.len() as u64 * u64::from(args.repeat));
    let mut trials = Vec::new();
    for case in cases
        .iter()
        .flat_map(|case| (0..args.repeat).map(move |_| case))
    {
        trials.push(replies::try_case(&judge, case, threshold).await?);
        progress.inc(1);
    }
    progress.finish_and_clear();
    let out = args
        .out
        .unwrap_or_else(|| format!("bench-replies-{}.json", RunId::generate()).into());
    let result =
        json!({"format": 1, "judge": judge.info, "threshold": threshold, "trials": trials});
    print(&escape::log(&replies::summary(&trials)))?;
    fs::write(&out, format!("{result:#}\n"))
        .with_context(|| format!("cannot write {}: choose another `--out`", out.display()))?;
    eprint(&format!("Full result: {}", out.display()));
    Ok(if trials.iter().all(|trial| trial.right) {
        0
    } else {
        FAILED
    })
}

pub fn runs(args: &Runs) -> Result<u8> {
    let runs = loops::flag(&args.file).map_err(SetupError::from)?;
    print(&if args.json {
        json!({"runs": runs}).to_string()
    } else {
        loops::rates(&runs)
    })
    .map(|()| 0)
}
