//! The list of commands, and the program's entry point.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::{
    action, bench, calibrate, demo, doctor,
    exit_status::ExitStatus,
    hook, init, judge, label,
    output::print,
    report, resume, run, runs,
    runtime::{until_cancelled, until_done},
    trust, watchdog,
};
use crate::{
    error::SetupError, logging, logging::terminal::eprint, sandbox::HostJob, settings::Variables,
    text::escape,
};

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

/// The commands. The comment on each is its line in `--help`.
#[derive(Subcommand)]
#[command(about = None, long_about = None)]
enum Command {
    /// Supervise one job in a checkout. Commits and pushes nothing itself
    Run(run::Args),
    /// Go on with a run that did not finish: answer its question, or approve its work
    Resume(resume::Args),
    /// Write a GitHub workflow for this repository
    Init(init::Args),
    /// Let the plugins use this repository's settings, and run its tests
    Trust(trust::Args),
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
    /// Answer one event of your own agent. Foreman's plugins call it
    Hook(hook::Args),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    if let Some(status) = watchdog::run_if_asked() {
        return status;
    }
    let command = Cli::parse().command;
    let host = match &command {
        // It has to be quick, and sets up a log only for a review.
        Command::Hook(args) => return hook::main(args),
        // SAFETY: no other thread has started yet.
        Command::Action(args) if args.host => unsafe { HostJob::adopt() }.map(Some),
        _ => Ok(None),
    };
    let redactor = Variables::of_process().redactor();
    logging::init(redactor.clone());
    let host = host.map_err(|error| SetupError::from(error).into());
    let status = host
        .and_then(|host| dispatch(command, host))
        .unwrap_or_else(|error| {
            eprint(&escape::log(&format!(
                "error: {}",
                redactor.clean_error(&error)
            )));
            ExitStatus::of_error(&error)
        });
    logging::terminal::flush();
    status.into()
}

fn dispatch(command: Command, host: Option<HostJob>) -> Result<ExitStatus> {
    match command {
        Command::Run(args) => until_done(async |cancel| run::main(args, cancel).await),
        Command::Resume(args) => until_done(async |cancel| resume::main(args, cancel).await),
        Command::Demo(args) => until_done(async |cancel| demo::main(args, cancel).await),
        Command::Action(args) => action::main(&args, host),
        Command::Doctor(args) => until_cancelled(doctor::main(args)),
        Command::Judge(args) => until_cancelled(judge::main(args)),
        Command::Bench(bench::Args::Replies(args)) => until_cancelled(bench::replies(args)),
        Command::Bench(bench::Args::Runs(args)) => bench::runs(&args),
        Command::Hook(_) => Ok(ExitStatus::Success),
        Command::Trust(args) => trust::main(&args),
        Command::Init(args) => init::main(&args),
        Command::Runs(args) => runs::main(&args),
        Command::Report(args) => report::main(&args),
        Command::Label(args) => label::main(&args),
        Command::Calibrate(args) => calibrate::main(&args),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "foreman", &mut script);
    print(&String::from_utf8_lossy(&script))?;
    Ok(ExitStatus::Success)
}
