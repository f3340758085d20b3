//! The commands. Each file parses its arguments, calls the library and prints.

mod action;
mod bench;
mod calibrate;
mod demo;
mod doctor;
mod flags;
mod judge;
mod label;
mod report;
mod run;
mod runs;

use std::{io::Write, path::PathBuf};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use nix::sys::signal::{SigHandler, Signal};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::logging;
use crate::{
    error::SetupError, model::Outcome, process::reaper, settings::Variables, text::escape,
    timeline::Timeline,
};

const FAILED: u8 = 1;
const BAD_SETUP: u8 = 2;
const ESCALATED: u8 = 3;
const CANCELLED: u8 = 130;

/// Runs a coding agent while nobody watches, and ends in FINISH with evidence, or in ESCALATE
/// with the work saved and a question.
#[derive(Parser)]
#[command(name = "foreman", version, max_term_width = 110)]
#[command(
    after_help = "Exit status: 0 FINISH, 3 ESCALATE, 130 cancelled, 2 bad settings or set-up, 1 Foreman's own failure."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Supervise one job in a checkout. Commits and pushes nothing itself
    Run(run::Args),
    /// Watch scripted runs on a scratch repository. Needs no key and no network
    Demo(demo::Args),
    /// Check the repository, the settings, the worker and the judge
    Doctor(doctor::Args),
    /// Score the checkout as it is, with one call to the judge
    Judge(judge::Args),
    /// List the runs of a repository
    Runs(runs::Args),
    /// Render a run, a crashed one too
    Report(report::Args),
    /// Record whether a run's warning was right
    Label(label::Args),
    /// Replay labelled runs at each threshold
    Calibrate(calibrate::Args),
    /// Measure Back to Work or the loop rules on recorded cases
    #[command(subcommand)]
    Bench(bench::Args),
    /// The GitHub Action's entrypoint, which takes its inputs from the environment
    Action(action::Args),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct InRepo {
    /// The git checkout
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
}

/// Returns the exit status.
pub fn main() -> u8 {
    let command = Cli::parse().command;
    logging::init(Variables::of_process().redactor());
    let result = match command {
        Command::Run(args) => until_done(|cancel| run::main(args, cancel)),
        Command::Demo(args) => until_done(|cancel| demo::main(args, cancel)),
        Command::Action(args) => until_done(|cancel| action::main(args, cancel)),
        Command::Doctor(args) => until_cancelled(doctor::main(args)),
        Command::Judge(args) => until_cancelled(judge::main(args)),
        Command::Bench(bench::Args::Replies(args)) => until_cancelled(bench::replies(args)),
        Command::Bench(bench::Args::Runs(args)) => bench::runs(&args),
        Command::Runs(args) => runs::main(&args),
        Command::Report(args) => report::main(&args),
        Command::Label(args) => label::main(&args),
        Command::Calibrate(args) => calibrate::main(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "foreman", &mut script);
            print(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
    };
    result.unwrap_or_else(|error| {
        eprint(&escape::log(&format!(
            "error: {}",
            Variables::of_process()
                .redactor()
                .clean(&format!("{error:#}"))
        )));
        status_of(&error)
    })
}

fn status_of(error: &anyhow::Error) -> u8 {
    if error.is::<SetupError>() {
        BAD_SETUP
    } else {
        FAILED
    }
}

fn exit_status(timeline: &Timeline) -> u8 {
    match timeline.ending().map(|ending| ending.outcome) {
        Some(Outcome::Finish) => 0,
        Some(Outcome::Escalate) => ESCALATED,
        Some(Outcome::Cancelled) => CANCELLED,
        Some(Outcome::Error) | None => FAILED,
    }
}

/// For a command that has work to save when a signal comes.
fn until_done<F: Future<Output = Result<u8>>>(
    command: impl FnOnce(CancellationToken) -> F,
) -> Result<u8> {
    // One thread: a child's parent-death signal follows the thread that started it.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        reaper::adopt_orphans()?;
        let cancel = CancellationToken::new();
        // Under `nohup` a hang-up is ignored, and must stay so.
        // SAFETY: this installs no handler of its own.
        let before = unsafe { nix::sys::signal::signal(Signal::SIGHUP, SigHandler::SigIgn)? };
        let hang_up = (!matches!(before, SigHandler::SigIgn)).then_some(SignalKind::hangup());
        for kind in [SignalKind::interrupt(), SignalKind::terminate()]
            .into_iter()
            .chain(hang_up)
        {
            let (mut signals, cancel) = (signal(kind)?, cancel.clone());
            tokio::spawn(async move { signals.recv().await.inspect(|()| cancel.cancel()) });
        }
        let result = command(cancel).await;
        reaper::kill_all().await;
        result
    });
    runtime.shutdown_background();
    result
}

fn until_cancelled(command: impl Future<Output = Result<u8>>) -> Result<u8> {
    until_done(async |cancel| {
        cancel
            .run_until_cancelled(command)
            .await
            .unwrap_or(Ok(CANCELLED))
    })
}

/// A command's result, on stdout. A reader that has had enough is no failure.
fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Progress and advice, on stderr.
fn eprint(text: &str) {
    writeln!(std::io::stderr(), "{text}").ok();
}
