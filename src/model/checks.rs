//! The results of checking a tree: `verify`, the proof and the verifier.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    agent::AgentError,
    finding::Finding,
    ids::{TreeId, TurnId},
};
use crate::{secrets::Redacted, text};

/// How a program ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// Stopped by Foreman after too long a silence.
    Hung,
}

impl Exit {
    pub fn passed(self) -> bool {
        self == Self::Code(0)
    }

    /// The shell's statuses for a command that it could not find or run.
    pub fn is_missing_command(self) -> bool {
        matches!(self, Self::Code(126 | 127))
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(0) => f.write_str("passed"),
            Self::Code(code) if self.is_missing_command() => {
                write!(
                    f,
                    "could not run: a command is missing or not executable (exit {code})"
                )
            }
            Self::Code(code) => write!(f, "failed with exit {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Hung => f.write_str("hung, and was stopped"),
        }
    }
}

/// One run of the user's `verify` command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifyRun {
    pub exit: Exit,
    pub duration_ms: u64,
    /// The end of what it printed.
    pub output: Redacted,
    pub output_bytes: u64,
    /// After a failure: how it ended in a copy of the starting state.
    pub at_base: Option<Exit>,
}

impl fmt::Display for VerifyRun {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "`verify` {} after {}.",
            self.exit,
            text::duration(self.duration_ms)
        )?;
        let megabytes = self.output_bytes / 1_000_000;
        if megabytes > 0 {
            write!(
                f,
                " It printed {megabytes} MB of output, of which the end is kept."
            )?;
        }
        if self.at_base == Some(self.exit) {
            f.write_str(" It was already failing at the base, in a copy without the work.")?;
        }
        Ok(())
    }
}

/// `verify` and the findings, for one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub turn: TurnId,
    pub tree: TreeId,
    /// `None` if no `verify` is set, or there was nothing to run it on.
    pub verify: Option<VerifyRun>,
    pub findings: Vec<Finding>,
}

/// Whether `verify` fails on the old code with the new tests, and so tests the change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub tree: TreeId,
    pub proven: bool,
    /// One sentence, in Foreman's own words.
    pub detail: String,
}

/// What the verifier, a model that reads the work, concluded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifierVerdict {
    pub pass: bool,
    /// It says that the job called for the changes to the tests.
    pub test_changes_requested: bool,
    pub findings: Vec<Finding>,
}

/// One turn of the verifier, with its verdict or the reason that it gave none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifierRun {
    pub turn: TurnId,
    pub tree: TreeId,
    pub verdict: Option<VerifierVerdict>,
    pub error: Option<Redacted>,
    /// Set if the agent itself failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<AgentError>,
}
