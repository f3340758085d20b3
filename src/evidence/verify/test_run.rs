//! The result of an attempt to run `verify`.

use std::time::{Duration, Instant};

use crate::{
    clock,
    evidence::project::Project,
    model::{Exit, NotRun, TestStatus, TestSummary, VerifyRun},
    secrets::Redacted,
    test_results::TestResults,
};

const OUTPUT_KEPT: usize = 6000;

/// One run of `verify`, with the result of every test.
#[derive(Clone, Debug)]
pub struct TestRun {
    pub exit: Exit,
    pub took: Duration,
    /// The end of what it printed, with the checkout's path in place of the room's.
    pub output: String,
    pub output_bytes: u64,
    pub results: TestResults,
    /// Another run on the same tree came out the other way.
    pub is_flaky: bool,
}

/// What kept `verify` from running to its end. It reads on from "because".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("the clean copy could not be prepared: {0}")]
    Room(String),
    #[error("the dependencies have changed, and `{script}` {exit}")]
    Install {
        script: String,
        exit: Exit,
        output: String,
    },
    #[error("too little time was left")]
    OutOfTime,
}

impl From<anyhow::Error> for Obstacle {
    fn from(error: anyhow::Error) -> Self {
        Self::Room(format!("{error:#}"))
    }
}

impl Obstacle {
    /// Without any text from elsewhere, which would have to be redacted.
    pub fn in_own_words(&self) -> &'static str {
        match self {
            Self::Room(_) => "the clean copy could not be prepared",
            Self::Install { .. } => "the dependencies could not be installed",
            Self::OutOfTime => "too little time was left",
        }
    }

    pub fn to_record(&self, project: &Project) -> NotRun {
        let advice = match self {
            Self::Room(_) => " Check the free space in the temporary directory, or set `TMPDIR`.",
            Self::Install { exit, .. } if exit.is_missing_command() => {
                " Install that program, or set `install`."
            }
            Self::Install { .. } | Self::OutOfTime => "",
        };
        let install_output = match self {
            Self::Install { exit, output, .. } if !exit.is_missing_command() => {
                Some(kept(project, output))
            }
            _ => None,
        };
        NotRun {
            reason: project.sentence(&format!("`verify` was not run, because {self}.{advice}")),
            install_output,
        }
    }
}

impl TestRun {
    /// When to give up on a run that starts now on similar code, which may loop for ever.
    pub fn limit_before(&self, deadline: Instant) -> Instant {
        deadline.min(clock::now() + self.took * 3 + Duration::from_secs(60))
    }

    /// Whether it failed, in nothing but tests that failed in `other` too.
    pub fn fails_only_as(&self, other: &Self) -> bool {
        let mut failing = self.results.failing().peekable();
        !self.exit.passed()
            && self.exit == other.exit
            && self.results.are_known()
            && !self.results.is_cut_short
            && failing.peek().is_some()
            && failing.all(|id| other.results.is_failing(id))
    }

    pub fn to_record(&self, project: &Project) -> VerifyRun {
        let results = &self.results;
        let tests = results.are_known().then(|| TestSummary {
            passed: results.with_status(TestStatus::Passed).count(),
            failed: results.failing().count(),
            skipped: results.with_status(TestStatus::Skipped).count(),
            failing: project.names(results.failing()),
            flaky: project.names(results.flaky()),
        });
        VerifyRun {
            exit: self.exit,
            duration_ms: self.took.as_millis() as u64,
            output: kept(project, &self.output),
            output_bytes: self.output_bytes,
            at_base: None,
            tests,
            has_only_old_failures: false,
        }
    }
}

fn kept(project: &Project, output: &str) -> Redacted {
    project.redactor.clean(output).trimmed().tail(OUTPUT_KEPT)
}
