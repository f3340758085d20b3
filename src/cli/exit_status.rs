//! The exit statuses that `docs/commands.md` promises.

use std::process::ExitCode;

use crate::{error::SetupError, model::Outcome, timeline::Timeline};

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitStatus {
    Success = 0,
    /// Foreman's own failure, or that of a service that it needs.
    Failure = 1,
    BadSetup = 2,
    Escalated = 3,
    Cancelled = 130,
}

impl ExitStatus {
    pub fn of_run(timeline: &Timeline) -> Self {
        match timeline.ending().map(|ending| ending.outcome) {
            Some(Outcome::Finish) => Self::Success,
            Some(Outcome::Escalate) => Self::Escalated,
            Some(Outcome::Cancelled) => Self::Cancelled,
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
