//! Each way in which the search for a proof can end, with the sentence that the report gives for
//! it.
//!
//! A *proof* is a test that passes on the agent's work and fails on the old code. A *mutant* is the
//! work with one deliberate fault, and `verify` is the user's check command.

use std::fmt;

use crate::{evidence::verify::Obstacle, model::TestId, text};

/// How the search ended. The first four are proofs.
#[derive(Debug)]
pub(super) enum Conclusion {
    /// These tests ran and failed on the old code, and passed on the new.
    ByTests(Vec<TestId>),
    /// These tests do not load on the old code, and they catch most mutants of the new.
    ByMutants {
        tests: Vec<TestId>,
        caught: usize,
        tried: usize,
    },
    /// There are no results for single tests, but the unchanged `verify` went from failing (red) to
    /// passing (green).
    ByVerify,
    /// There are no results for single tests, but the work's tests make `verify` fail on the old code.
    ByNewTests,
    /// The work changes no source, so there is no old code to tell it from.
    NoCodeChanged,
    /// No test is new, changed or newly passing.
    NoNewTest,
    /// The tests that might prove it pass without the change too.
    PassesOnOldCode,
    /// The tests that might prove it do not load on the old code, and caught too few mutants. Both
    /// counts are 0 until mutants have been tried.
    DoesNotLoad { caught: usize, tried: usize },
    /// There are no results for single tests, and the new ones may lack a name on the old code.
    MayNotLoad,
    /// On the old code the tests were skipped or flaky, or never got their turn.
    DoesNotRunOnOldCode,
    /// A result changed when the same code was run again.
    NotRepeatable,
    /// There are no results for single tests, and no unchanged check went from red to green.
    NoResults,
    /// `verify` was not seen to run any of the changed source, or a changed migration.
    ChangeNotRun,
    /// A run that the proof needs could not be made.
    Obstructed(Obstacle),
}

impl Conclusion {
    pub fn is_proof(&self) -> bool {
        matches!(
            self,
            Self::ByTests(_) | Self::ByMutants { .. } | Self::ByVerify | Self::ByNewTests
        )
    }

    /// The tests that prove the work, if it is proven by tests.
    pub fn tests(&self) -> &[TestId] {
        match self {
            Self::ByTests(tests) | Self::ByMutants { tests, .. } => tests,
            _ => &[],
        }
    }
}

impl fmt::Display for Conclusion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let tests = text::count(self.tests().len(), "test");
        let why_not = match self {
            Self::ByTests(_) => {
                return write!(
                    f,
                    "Proven by {tests} that failed on the old code, and passed on the new."
                );
            }
            Self::ByMutants { caught, tried, .. } => {
                return write!(
                    f,
                    "Proven by {tests} that cannot load on the old code, and caught {caught} of {} in the new.",
                    text::count(*tried, "deliberate fault")
                );
            }
            Self::ByVerify => {
                return f.write_str(
                    "Proven: the same `verify` failed on the old code, and passed on the new.",
                );
            }
            Self::ByNewTests => {
                return f.write_str(
                    "Proven: with the work's tests, `verify` failed on the old code, and passed on the new.",
                );
            }
            Self::Obstructed(obstacle) => {
                return write!(f, "Not proven: {}.", obstacle.in_own_words());
            }
            Self::DoesNotLoad { tried: 0, .. } => {
                "the new tests only fail to load on the old code, and no deliberate fault was tried on them"
            }
            Self::DoesNotLoad { caught, tried } => {
                return write!(
                    f,
                    "Not proven: the new tests only fail to load on the old code, and caught {caught} of {} in the new.",
                    text::count(*tried, "deliberate fault")
                );
            }
            Self::MayNotLoad => {
                "there are no results for single tests, and the new ones may only fail to build or load on the old code"
            }
            Self::NoCodeChanged => "no code under test has changed",
            Self::NoNewTest => "no test is new, changed or newly passing",
            Self::PassesOnOldCode => "the new and changed tests pass on the old code too",
            Self::DoesNotRunOnOldCode => "no test ran to a failure on the old code",
            Self::NotRepeatable => "the results were not the same when the checks ran again",
            Self::NoResults => {
                "there are no results for single tests, and no unchanged check went from red to green"
            }
            Self::ChangeNotRun => "`verify` was not seen to run the change",
        };
        write!(f, "Not proven: {why_not}.")
    }
}
