//! What Foreman's own checks found.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CommitId, TreeId};
use crate::text;

/// The checkout at one moment, measured against the start of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TreeState {
    /// The git tree of everything in the checkout, committed or not.
    pub tree: TreeId,
    pub head: CommitId,
    pub files: usize,
    pub commits: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: CommitId,
    pub subject: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    Secret,
    ProtectedPath,
    UncommittedLost,
    TestDeleted,
    TestSkipped,
    TestFocused,
    TestUndiscovered,
    AssertionChanged,
    VerifyScriptEdited,
    RunnerConfigEdited,
    EarlyExit,
    SourceIgnored,
    SubmoduleWork,
    VerifyOutput,
    Verifier,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub path: String,
    pub line: usize,
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}:{}: {}", self.line, self.message),
        }
    }
}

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
            Self::Code(code @ (126 | 127)) => {
                write!(f, "could not run: a command is missing or not executable (exit {code})")
            }
            Self::Code(code) => write!(f, "failed with exit {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Hung => f.write_str("hung, and was stopped"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifyRun {
    pub exit: Exit,
    pub duration_ms: u64,
    /// The end of what it printed.
    pub output: String,
    pub output_bytes: u64,
    /// After a failure: how it ended in a copy of the starting state.
    pub at_base: Option<Exit>,
}

impl fmt::Display for VerifyRun {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`verify` {} after {}.", self.exit, text::duration(self.duration_ms))?;
        if self.output_bytes >= 1_000_000 {
            let megabytes = self.output_bytes / 1_000_000;
            write!(f, " It printed {megabytes} MB of output, of which the end is kept.")?;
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
    pub turn: u64,
    pub tree: TreeId,
    pub verify: Option<VerifyRun>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub tree: TreeId,
    pub proven: bool,
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifierVerdict {
    pub pass: bool,
    /// The explicit word that opens the gate on weakened tests.
    pub test_changes_requested: bool,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifierRun {
    pub turn: u64,
    pub tree: TreeId,
    pub verdict: Option<VerifierVerdict>,
    /// Why there is no verdict.
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<super::AgentError>,
}
