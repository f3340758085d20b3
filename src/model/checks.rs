//! The results of Foreman's own checks on the work.
//!
//! `verify` is the user's test command, which Foreman runs in a clean copy of the project. It runs
//! once at the base, the commit that the work is measured from ([`BaselineRun`]), and again after
//! each turn of the worker, the agent that does the job ([`Inspection`]). Before a run ends as done
//! (FINISH), a [`Proof`] shows whether the tests notice the change at all.
//!
//! A *tree* is one state of the files. A *finding* is something suspect in the change, such as a
//! skipped test. Most findings fail a *gate*, which is a condition for FINISH.

use std::{fmt, ops::Add};

use serde::{Deserialize, Serialize};

use super::{
    dependencies::DependencyChanges,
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

    /// Whether the shell could not find the command (127) or could not run it (126). See "EXIT
    /// STATUS" in `bash(1)`.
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
    /// The end of what the command printed.
    pub output: Redacted,
    /// The length of all that it printed.
    pub output_bytes: u64,
    /// How `verify` ended at the base. It is set only if this run failed.
    pub at_base: Option<Exit>,
    /// The results of the tests, or `None` if the result of each test is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestSummary>,
    /// Whether it failed, but only in tests that failed at the base too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_only_old_failures: bool,
    /// The files or packages of tests that did not load, and may be those that test the change.
    /// They are looked for only if the old failures would otherwise be allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needed_suites: Vec<Redacted>,
    /// Whether another run on the same code came out otherwise.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_flaky: bool,
}

impl VerifyRun {
    /// Whether it failed, but only in ways that `allow-failing-baseline` covers.
    pub fn has_only_allowable_failures(&self) -> bool {
        self.has_only_old_failures && self.needed_suites.is_empty()
    }
}

/// The most entries that a timeline keeps of a list of tests. No other list of names is cut sooner.
pub const MAX_TEST_NAMES: usize = 50;

/// How the tests of one run came out. Each list holds the first few names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestSummary {
    pub passed: usize,
    /// The number that failed. A file of tests that did not load counts as one.
    pub failed: usize,
    pub skipped: usize,
    pub failing: Vec<Redacted>,
    /// How many more failures the names in `failing` stand for, as variants of the same tests.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub grouped_failures: usize,
    /// The tests that both passed and failed on this tree.
    pub flaky: Vec<Redacted>,
}

impl TestSummary {
    /// How many names `failing` would have if it were not cut short.
    pub fn failing_names(&self) -> usize {
        self.failed.saturating_sub(self.grouped_failures)
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl fmt::Display for TestSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} passed", text::count(self.passed, "test"))?;
        if self.failed > 0 {
            write!(f, ", {} failed", self.failed)?;
        }
        if self.skipped > 0 {
            write!(f, ", {} skipped", self.skipped)?;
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
        if let Some(suite) = self.needed_suites.first() {
            write!(
                f,
                " But `{suite}` does not load, and may be what tests the change, so that is no \
                 allowed failure."
            )?;
        }
        Ok(())
    }
}

/// Why `verify` could not be run on a tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotRun {
    /// What stood in the way, and what the user can do about it.
    pub reason: Redacted,
    /// The end of what the command that stood in the way printed, such as an install.
    #[serde(default, alias = "install_output")]
    pub output: Option<Redacted>,
    /// Whether only the user can remove the cause, so that no work can FINISH in this run.
    #[serde(default)]
    pub ends_the_run: bool,
}

impl NotRun {
    /// Whether a command failed that a worker may be able to mend.
    pub fn is_for_the_worker(&self) -> bool {
        self.output.is_some() && !self.ends_the_run
    }

    /// The reason, followed by the last words of the output.
    pub fn with_last_words(&self) -> String {
        match &self.output {
            Some(output) if !output.is_empty() => {
                let last_words = output.tail(300).one_line(300);
                format!("{} It said: {last_words}", self.reason)
            }
            _ => self.reason.to_string(),
        }
    }
}

/// How often one check ran `verify`, and for how long in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerifyCost {
    pub runs: usize,
    pub duration_ms: u64,
}

impl VerifyCost {
    fn is_zero(&self) -> bool {
        self.runs == 0
    }
}

impl Add for VerifyCost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            runs: self.runs.saturating_add(other.runs),
            duration_ms: self.duration_ms.saturating_add(other.duration_ms),
        }
    }
}

/// Changed files that `verify` was not seen to run, so that its pass is no evidence for the work.
///
/// They are all of the changed source, or else migrations of a database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UnrunFiles {
    pub paths: Vec<Redacted>,
    pub are_migrations: bool,
}

/// `verify` on the base, before any worker. It is empty if no `verify` is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BaselineRun {
    pub verify: Option<VerifyRun>,
    pub not_run: Option<NotRun>,
    /// A program that `verify` names, and `PATH` lacks.
    pub missing_program: Option<Redacted>,
    /// The end of the output of a build that failed before `verify`, which then ran all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_build: Option<Redacted>,
    #[serde(default, skip_serializing_if = "VerifyCost::is_zero")]
    pub cost: VerifyCost,
}

impl BaselineRun {
    /// Whether `verify` failed, or a command before it, such as the install.
    pub fn has_failed(&self) -> bool {
        self.verify.as_ref().is_some_and(|run| !run.exit.passed())
            || self.not_run.as_ref().is_some_and(|it| it.output.is_some())
    }
}

/// The result of `verify` on one tree, and what Foreman found in its change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub turn: TurnId,
    pub tree: TreeId,
    /// The run of `verify`, or `None` if none is set or it could not be run.
    pub verify: Option<VerifyRun>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_run: Option<NotRun>,
    /// A new run of `verify` at the base, if the work has merged newer commits that move the base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_baseline: Option<BaselineRun>,
    pub findings: Vec<Finding>,
    /// Findings that fail no gate. Some are edits to tests, scripts or their configuration, where
    /// the unedited versions pass on the work too. The rest are reminders for the worker.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Finding>,
    /// What could not be checked, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<Redacted>,
    /// Those of `unchecked` in which a limit left out a part of the change itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub over_a_limit: Vec<Redacted>,
    #[serde(default, skip_serializing_if = "DependencyChanges::is_empty")]
    pub dependencies: DependencyChanges,
    #[serde(default, skip_serializing_if = "VerifyCost::is_zero")]
    pub cost: VerifyCost,
}

impl Inspection {
    /// The notes about changes to checks.
    pub fn check_notes(&self) -> impl Iterator<Item = &Finding> {
        self.notes
            .iter()
            .filter(|it| it.treatment().reminder.is_none())
    }

    /// The notes that the worker is to be reminded of.
    pub fn reminders(&self) -> impl Iterator<Item = &Finding> {
        self.notes
            .iter()
            .filter(|it| it.treatment().reminder.is_some())
    }

    /// The notes about work that the tree lacks, such as a stash.
    pub fn work_elsewhere(&self) -> impl Iterator<Item = &Finding> {
        self.notes
            .iter()
            .filter(|it| it.treatment().reminder == Some(Reminder::WorkElsewhere))
    }
}

/// Whether a test fails on the old code and passes on the work, and so tests the change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub tree: TreeId,
    pub proven: bool,
    /// What was shown, or why nothing was, in one sentence of Foreman's own.
    pub detail: String,
    /// The first few of the tests that fail on the old code and pass on the work.
    pub tests: Vec<Redacted>,
    /// The first few of the tests that the work adds.
    pub new_tests: Vec<Redacted>,
    /// The first few of those that were skipped, or are otherwise known not to have been seen to pass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unrun_tests: Vec<Redacted>,
    /// The changed source files that `verify` was seen not to run, even if it ran others.
    pub unrun_source: Vec<Redacted>,
    /// The first few of the tests that had two results on one tree.
    pub flaky: Vec<Redacted>,
    /// Whether the clean copy may be testing other source than its own, so that the run at the base
    /// may have been of the work. `unchecked` then says so.
    pub is_base_unknown: bool,
    pub mutation: Option<Mutation>,
    /// What could not be checked, and why.
    pub unchecked: Vec<Redacted>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unrun: Option<UnrunFiles>,
    #[serde(default, skip_serializing_if = "VerifyCost::is_zero")]
    pub cost: VerifyCost,
}

/// Whether the tests notice small, deliberate faults in the changed lines. Each such fault is a
/// mutant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mutation {
    /// How many mutants could be built and were run.
    pub tried: usize,
    /// How many of the mutants made a test fail.
    pub caught: usize,
    /// The lines with a mutant that no test caught.
    pub unprotected: Vec<Finding>,
}
