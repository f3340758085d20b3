//! Each way in which the search for a proof can end, with the sentence that the report gives for
//! it.
//!
//! A *proof* is a test that passes on the agent's work and fails on the old code. A *mutant* is the
//! work with one deliberate fault, and `verify` is the user's check command.

use std::fmt;

use crate::{evidence::verify::Obstacle, model::TestId, text};

/// How the search ended. The first five are proofs.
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
    /// An unchanged step of `verify` that is no test, such as a linter, went from red to green.
    ByStep,
    /// There are no results for single tests, but the work's tests make `verify` fail on the old code.
    ByNewTests,
    /// The work changes no source, so there is no old code to tell it from.
    NoCodeChanged,
    /// The source only moves or is renamed, so the old code can fail a test only by its names.
    OnlyAMove,
    /// The tests pass as they did, and were edited only to follow a rename or a move.
    TestsOnlyFollow,
    /// No test is new, changed or newly passing.
    NoNewTest,
    /// A file of tests has changed, but no test of it passed reliably.
    ChangedTestsNotSeen,
    /// The new and changed tests pass without the change too.
    PassesOnOldCode,
    /// The tests that were tried pass without the change too, and none is known to be new or changed.
    OldTestsPassOnOldCode,
    /// The tests would be a proof, but they also pass if the function that they test does nothing.
    PassesWhenEmptied,
    /// The tests that might prove it do not load on the old code, and caught too few mutants. Both
    /// counts are 0 until mutants have been tried.
    DoesNotLoad { caught: usize, tried: usize },
    /// There are no results for single tests, and the new ones may lack a name on the old code.
    MayNotLoad,
    /// On the old code the tests were skipped or flaky, or never got their turn.
    DoesNotRunOnOldCode,
    /// On the old code, an earlier step of `verify` failed.
    StopsBeforeTheTests,
    /// The source differs only in comments and layout, so a test that differs does so by chance.
    OnlyComments,
    /// `verify` went from red to green, but the work turns a check off for some code.
    Suppressed,
    /// `verify` went from red to green, but stays red with the base's checks.
    NeedsItsOwnChecks,
    /// A result changed when the same code was run again.
    NotRepeatable,
    /// There are no results for single tests, and no unchanged check went from red to green.
    NoResults,
    /// There are results for single tests, but those of the work are missing or incomplete.
    LostResults,
    /// `verify` was not seen to run any of the changed source, or a changed migration.
    ChangeNotRun,
    /// A run that the proof needs could not be made.
    Obstructed(Obstacle),
}

impl Conclusion {
    pub fn is_proof(&self) -> bool {
        matches!(
            self,
            Self::ByTests(_)
                | Self::ByMutants { .. }
                | Self::ByVerify
                | Self::ByStep
                | Self::ByNewTests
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
        let faults = |count: &usize| text::count(*count, "deliberate fault");
        let clause = match self {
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
                    faults(tried)
                );
            }
            Self::ByVerify => "the same `verify` failed on the old code, and passed on the new",
            Self::ByStep => {
                "an unchanged step of `verify` failed on the old code, and passed on the new"
            }
            Self::ByNewTests => {
                "with the work's tests, `verify` failed on the old code, and passed on the new"
            }
            Self::Obstructed(obstacle) => obstacle.in_own_words(),
            Self::DoesNotLoad { tried: 0, .. } => {
                "the tests only fail to load on the old code, and no deliberate fault was tried on them"
            }
            Self::DoesNotLoad { caught, tried } => &format!(
                "the tests only fail to load on the old code, and caught {caught} of {} in the new",
                faults(tried)
            ),
            Self::MayNotLoad => {
                "there are no results for single tests, and the tests may only fail to build or load on the old code"
            }
            Self::NoCodeChanged => "no code under test has changed",
            Self::OnlyAMove => "the code was only moved or renamed",
            Self::TestsOnlyFollow => {
                "the tests only follow a rename or a move, and check what they did before"
            }
            Self::NoNewTest => "no test is new, changed or newly passing",
            Self::ChangedTestsNotSeen => "no new or changed test was seen to pass reliably",
            Self::PassesOnOldCode => "the new and changed tests pass on the old code too",
            Self::OldTestsPassOnOldCode => "the tests that were tried pass on the old code too",
            Self::PassesWhenEmptied => "the tests still pass when a changed function is emptied",
            Self::DoesNotRunOnOldCode => "no test ran to a failure on the old code",
            Self::StopsBeforeTheTests => "on the old code, `verify` failed before any test ran",
            Self::OnlyComments => "only the comments and the layout of the source have changed",
            Self::Suppressed => "`verify` passes now, but the work suppresses a check",
            Self::NeedsItsOwnChecks => "`verify` passes only with the work's changes to the checks",
            Self::NotRepeatable => "the results were not the same when the checks ran again",
            Self::NoResults => {
                "there are no results for single tests, and no unchanged check was seen to go from red to green"
            }
            Self::LostResults => "the result of each test on the work is not known",
            Self::ChangeNotRun => "`verify` was not seen to run the change",
        };
        let verdict = if self.is_proof() {
            "Proven"
        } else {
            "Not proven by `verify`"
        };
        write!(f, "{verdict}: {clause}.")
    }
}
