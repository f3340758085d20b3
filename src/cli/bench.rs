//! `foreman bench`: measures two of Foreman's checks on a worker (the supervised agent), on cases
//! whose right answer is known.
//!
//! `replies` tests Back to Work, in which a model, the judge, reads a worker's final reply for work
//! left undone. `runs` tests the rules that detect a looping worker, and calls nothing. The
//! measuring itself is in `crate::calibrate`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use serde_json::json;

use super::{
    flags::Flags,
    local,
    output::{ExitStatus, print},
};
use crate::{
    calibrate::{
        loops,
        replies::{self, Case},
    },
    error::SetupError,
    judge::Judge,
    logging::terminal::eprint,
    model::RunId,
    repo::Checkout,
    settings::Variables,
    text::escape,
};

/// The two benches.
#[derive(clap::Subcommand)]
pub enum BenchCommand {
    /// Run Back to Work's cases against the chosen judge. Exits with 1 on a miss
    Replies(Replies),
    /// Run the loop rules over recorded runs
    Runs(Runs),
}

/// The arguments of `foreman bench replies`.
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

/// The arguments of `foreman bench runs`.
#[derive(clap::Args)]
pub struct Runs {
    /// Runs as JSON Lines, gzipped if the name ends in .gz
    file: PathBuf,
    /// Print the step at which each run is flagged, in place of the rates
    #[arg(long)]
    json: bool,
}

/// What `foreman bench replies` runs, and with which judge.
struct ReplyBench {
    judge: Judge,
    /// The probability from which a sign of work left counts.
    threshold: f64,
    cases: Vec<Case>,
}

/// Runs `foreman bench replies`, and fails if any case is decided wrongly, or not at all.
pub async fn replies(args: Replies) -> Result<ExitStatus> {
    let ReplyBench {
        judge,
        threshold,
        cases,
    } = prepare(&args).map_err(SetupError::from)?;
    eprint(&format!("Judge: {}", judge.info));
    let progress = ProgressBar::new(cases.len() as u64 * u64::from(args.repeat));
    let mut trials = Vec::new();
    for case in &cases {
        for _ in 0..args.repeat {
            trials.push(replies::try_case(&judge, case, threshold).await?);
            progress.inc(1);
        }
    }
    progress.finish_and_clear();
    print(&escape::log(&replies::summary(&trials)))?;

    // A run's id serves as the `TIME` in the name: it is the time with a random suffix.
    let out = args
        .out
        .unwrap_or_else(|| format!("bench-replies-{}.json", RunId::generate()).into());
    let result =
        json!({"format": 1, "judge": judge.info, "threshold": threshold, "trials": trials});
    fs_err::write(&out, format!("{result:#}\n")).context("choose another `--out`")?;
    eprint(&format!("Full result: {}", out.display()));
    if trials.iter().all(|trial| trial.right) {
        Ok(ExitStatus::Success)
    } else {
        Ok(ExitStatus::Failure)
    }
}

fn prepare(args: &Replies) -> Result<ReplyBench> {
    // The bench needs no repository, but uses the settings of one that it is started in.
    let dir = match Checkout::find(".".as_ref()) {
        Ok(checkout) => checkout.root,
        Err(_) => std::env::current_dir()?,
    };
    let settings = args.flags.settings(&dir)?;
    let threshold = args.threshold.unwrap_or(settings.back_to_work_threshold);
    ensure!(
        (0.0..=1.0).contains(&threshold),
        "`--threshold` must be from 0 to 1"
    );
    let judge = local::judge(&settings, &dir)?;
    ensure!(
        judge.info.reads_the_job(),
        "the `rules` judge cannot read a reply: set a key, or choose another `judge`"
    );
    let all = replies::read_cases(args.file.as_deref(), &Variables::of_process().redactor())?;
    let cases = replies::select(all, args.group.as_deref(), args.case.as_deref())?;
    Ok(ReplyBench {
        judge,
        threshold,
        cases,
    })
}

/// Runs `foreman bench runs`.
pub fn runs(args: &Runs) -> Result<ExitStatus> {
    let runs = loops::flag(&args.file).map_err(SetupError::from)?;
    if args.json {
        print(&json!({"runs": runs}).to_string())?;
    } else {
        print(&loops::rates(&runs))?;
    }
    Ok(ExitStatus::Success)
}
