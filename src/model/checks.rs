//! The results of running `verify` on a tree.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    finding::{Finding, Reminder},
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
    /// After a failure: how it ended at the base.
    pub at_base: Option<Exit>,
    /// `None` if the result of each test is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestSummary>,
    /// It failed, but only in tests that failed at the base too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_only_old_failures: bool,
}

/// How the tests of one run came out. Each list holds the first few names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestSummary {
    pub passed: usize,
    /// A file of tests that did not load counts as one.
    pub failed: usize,
    pub skipped: usize,
    pub failing: Vec<Redacted>,
    /// Those that both passed and failed on this tree.
    pub flaky: Vec<Redacted>,
}

impl fmt::Display for TestSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} passed", text::count(self.passed, "test"))?;
        for (count, word) in [(self.failed, "failed"), (self.skipped, "skipped")] {
            if count > 0 {
                write!(f, ", {count} {word}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for VerifyRun {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let took = text::duration(self.duration_ms);
        write!(f, "`verify` {} after {took}", self.exit)?;
        match &self.tests {
            Some(tests) => write!(f, ": {tests}.")?,
            None => f.write_str(".")?,
        }
        let megabytes = self.output_bytes / 1_000_000;
        if megabytes > 0 {
            write!(
                f,
                " It printed {megabytes} MB of output, of which the end is kept."
            )?;
        }
        if self.has_only_old_failures {
            f.write_str(" Every failing test also failed at the base.")?;
        } else if self.at_base == Some(self.exit) {
            f.write_str(" It was already failing at the base, in a copy without the work.")?;
        }
        Ok(())
    }
}

/// Why `verify` could not be run on a tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotRun {
    /// One sentence.
    pub reason: Redacted,
    /// Set if the install of the tree's dependencies failed, which a worker may be able to mend.
    pub install_output: Option<Redacted>,
}

/// `verify` on the base, before any worker. It is empty if no `verify` is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BaselineRun {
    pub verify: Option<VerifyRun>,
    pub not_run: Option<NotRun>,
    /// A program that `verify` names, and `PATH` lacks.
    pub missing_program: Option<Redacted>,
}

/// `verify` and the findings, for one tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub turn: TurnId,
    pub tree: TreeId,
    /// `None` if no `verify` is set, or it could not be run.
    pub verify: Option<VerifyRun>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_run: Option<NotRun>,
    /// Set if the work has merged newer commits of its base: `verify` on the base with those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_baseline: Option<BaselineRun>,
    pub findings: Vec<Finding>,
    /// Changes to checks whose old versions pass too, and reminders for the worker. They stand in no gate's way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Finding>,
    /// What could not be checked, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<Redacted>,
}

impl Inspection {
    /// The notes about changes to checks.
    pub fn check_notes(&self) -> impl Iterator<Item = &Finding> {
        self.notes
            .iter()
            .filter(|it| it.treatment().reminder.is_none())
    }

    pub fn reminders(&self) -> impl Iterator<Item = &Finding> {
        self.notes
            .iter()
            .filter(|it| it.treatment().reminder.is_some())
    }

    /// The notes about work that the tree lacks.
    pub fn work_elsewhere(&self) -> impl Iterator<Item = &Finding> {
        self.notes
            .iter()
            .filter(|it| it.treatment().reminder == Some(Reminder::WorkElsewhere))
    }
}
