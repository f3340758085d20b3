//! What a command gives back: its result on stdout, and its exit status.
//!
//! Scripts read both, so stdout has nothing but the result, and the statuses are those that
//! `docs/commands.md` promises.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::{
    error::SetupError, logging::terminal, model::Outcome, timeline::Timeline, util::blocking,
};

/// How long a reader has to take the result of a cancelled run.
const TIME_AFTER_CANCEL: Duration = Duration::from_secs(2);

/// Prints `text` on stdout, after all the progress that is queued for stderr.
///
/// A reader that has had enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    terminal::flush();
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints as [`print`] does, but gives up on a reader that blocks once the run is cancelled.
pub async fn print_until_cancelled(text: String, cancel: &CancellationToken) -> Result<()> {
    let too_late = async {
        cancel.cancelled().await;
        tokio::time::sleep(TIME_AFTER_CANCEL).await;
    };
    tokio::select! {
        printed = blocking(move || print(&text)) => printed,
        () = too_late => Ok(()),
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitStatus {
    Success = 0,
    /// Foreman's own failure, or that of a service that it needs.
    Failure = 1,
    /// Bad settings or set-up, which the user has to change.
    BadSetup = 2,
    /// The run ended with a question for a person.
    Escalated = 3,
    /// A signal ended the command. This is what a shell reports for Ctrl-C: 128 and the number of
    /// SIGINT.
    Cancelled = 130,
}

impl ExitStatus {
    /// The status for the run whose events `timeline` records.
    pub fn of_run(timeline: &Timeline) -> Self {
        match timeline.ending().map(|ending| ending.outcome) {
            Some(Outcome::Finish) => Self::Success,
            Some(Outcome::Escalate) => Self::Escalated,
            Some(Outcome::Cancelled) => Self::Cancelled,
            // `Ended` is only for a plugin's run, and does not say that the work is done.
            Some(Outcome::Error | Outcome::Ended) | None => Self::Failure,
        }
    }

    pub fn of_error(error: &anyhow::Error) -> Self {
        if error.is::<SetupError>() {
            Self::BadSetup
        } else {
            Self::Failure
        }
    }
}

impl From<ExitStatus> for ExitCode {
    fn from(status: ExitStatus) -> Self {
        Self::from(status as u8)
    }
}
