//! The list of commands, and the program's entry point.
//!
//! [`main`] parses the arguments, starts the log, runs the command, and turns an error into a
//! message and an exit status. The work of each command is in the file of its name.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::{
    action, bench, calibrate, check, demo, doctor, hook, init, judge, label,
    output::{ExitStatus, print},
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
    command: CliCommand,
}

/// The commands. The comment on each is its line in `--help`.
#[derive(Subcommand)]
#[command(about = None, long_about = None)]
enum CliCommand {
    /// Put the change in a checkout through the gates, whoever made it. Needs no key
    Check(check::CheckArgs),
    /// Supervise one job in a checkout. Commits and pushes nothing itself
    Run(run::RunArgs),
    /// Go on with a run that did not finish: answer its question, or approve its work
    Resume(resume::ResumeArgs),
    /// Write a GitHub workflow for this repository
    Init(init::InitArgs),
    /// Let the plugins use this repository's settings, and run its tests
    Trust(trust::TrustArgs),
    /// Watch scripted runs on a scratch repository. Needs no key and no network
    Demo(demo::DemoArgs),
    /// Check the repository, the settings, the worker and the judge
    Doctor(doctor::DoctorArgs),
    /// Score the checkout as it is, with one call to the judge
    Judge(judge::JudgeArgs),
    /// List the runs of a repository
    Runs(runs::RunsArgs),
    /// Render a run, a crashed one too
    Report(report::ReportArgs),
    /// Record whether a run's warning was right
    Label(label::LabelArgs),
    /// Replay labelled runs at each threshold
    Calibrate(calibrate::CalibrateArgs),
    /// Measure Back to Work or the loop rules on recorded cases
    #[command(subcommand)]
    Bench(bench::BenchCommand),
    /// The GitHub Action's entrypoint, which takes its inputs from the environment
    Action(action::ActionArgs),
    /// Answer one event of your own agent. Foreman's plugins call it
    Hook(hook::HookArgs),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    // The watchdog, which ends Foreman's programs if Foreman is killed, is not among clap's
    // commands, which keeps it out of the help and the completions.
    if let Some(status) = watchdog::run_if_asked() {
        return status;
    }
    let command = Cli::parse().command;
    // With `--host`, the GitHub Action runs on the runner itself. To adopt the workflow's job is to
    // read it from stdin, and take on its environment variables.
    let host = match &command {
        // A plugin calls this on each event of a person's own coding agent, so it has to be quick.
        // It sets up a log only when it checks one of the agent's replies.
        CliCommand::Hook(args) => return hook::main(args),
        // SAFETY: no other thread has started yet.
        CliCommand::Action(args) if args.host => unsafe { HostJob::adopt() }.map(Some),
        _ => Ok(None),
    };
    let redactor = Variables::of_process().redactor();
    logging::init(redactor.clone());
    // A failure to adopt the host's job is reported only now, when its secrets can be masked.
    let result = match host {
        Ok(host) => dispatch(command, host),
        Err(error) => Err(SetupError::from(error).into()),
    };
    let status = result.unwrap_or_else(|error| {
        eprint(&escape::log(&format!(
            "error: {}",
            redactor.clean_error(&error)
        )));
        ExitStatus::of_error(&error)
    });
    // Stderr is written by another thread, which ends with the process.
    logging::terminal::flush();
    status.into()
}

/// Runs `command`. `host` is the workflow's job, if this is the action that runs on the runner
/// itself.
fn dispatch(command: CliCommand, host: Option<HostJob>) -> Result<ExitStatus> {
    match command {
        CliCommand::Check(args) => until_done(async |cancel| check::main(args, cancel).await),
        CliCommand::Run(args) => until_done(async |cancel| run::main(args, cancel).await),
        CliCommand::Resume(args) => until_done(async |cancel| resume::main(args, cancel).await),
        CliCommand::Demo(args) => until_done(async |cancel| demo::main(args, cancel).await),
        CliCommand::Action(args) => action::main(&args, host),
        CliCommand::Doctor(args) => until_cancelled(doctor::main(args)),
        CliCommand::Judge(args) => until_cancelled(judge::main(args)),
        CliCommand::Bench(bench::BenchCommand::Replies(args)) => {
            until_cancelled(bench::replies(args))
        }
        CliCommand::Bench(bench::BenchCommand::Runs(args)) => bench::runs(&args),
        // `main` has handled this one already.
        CliCommand::Hook(_) => Ok(ExitStatus::Success),
        CliCommand::Trust(args) => trust::main(&args),
        CliCommand::Init(args) => init::main(&args),
        CliCommand::Runs(args) => runs::main(&args),
        CliCommand::Report(args) => report::main(&args),
        CliCommand::Label(args) => label::main(&args),
        CliCommand::Calibrate(args) => calibrate::main(&args),
        CliCommand::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<ExitStatus> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "foreman", &mut script);
    print(&String::from_utf8_lossy(&script))?;
    Ok(ExitStatus::Success)
}
