//! What the attempt at a proof can come to, and the sentence for each.

use std::fmt;

use crate::{evidence::verify::Obstacle, model::TestId, text};

/// The result of the attempt.
#[derive(Debug)]
pub(super) enum Conclusion {
    /// These tests ran and failed on the old code.
    ByTests(Vec<TestId>),
    /// These tests do not load on the old code, and they catch most mutants of the new.
    ByMutants {
        tests: Vec<TestId>,
        caught: usize,
        tried: usize,
    },
    /// There are no results for single tests, but the unchanged `verify` went from red to green.
    ByVerify,
    NoCodeChanged,
    NoNewTest,
    PassesOnOldCode,
    /// The tests that might prove it do not load on the old code. With how their mutants came out.
    DoesNotLoad {
        caught: usize,
        tried: usize,
    },
    DoesNotRunOnOldCode,
    NotRepeatable,
    /// There are no results for single tests, and no unchanged check went from red to green.
    NoResults,
    /// `verify` does not notice when the changed source is broken.
    SourceNotTested,
    Obstructed(Obstacle),
}

impl Conclusion {
    pub fn is_proof(&self) -> bool {
        matches!(
            self,
            Self::ByTests(_) | Self::ByMutants { .. } | Self::ByVerify
        )
    }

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
            Self::NoCodeChanged => "no code under test has changed",
            Self::NoNewTest => "no test is new, changed or newly passing",
            Self::PassesOnOldCode => "the new and changed tests pass on the old code too",
            Self::DoesNotRunOnOldCode => "no test ran to a failure on the old code",
            Self::NotRepeatable => "the results were not the same when the checks ran again",
            Self::NoResults => {
                "there are no results for single tests, and no unchanged check went from red to green"
            }
            Self::SourceNotTested => "`verify` does not notice when the changed source is broken",
        };
        write!(f, "Not proven: {why_not}.")
    }
}
