//! What goes into one run of `verify`, the user's check command, and what comes out.
//!
//! A [`Target`] names the tree to run on. The answer is a [`TestRun`], whether `verify` passed or
//! failed, or an [`Obstacle`] if it could not be run to its end. The *room* is the clean copy of
//! the project in which it runs, the *work* is the agent's tree, and the *base* is what that
//! started from.

use std::time::{Duration, Instant};

use crate::{
    clock,
    evidence::{checks::WorkDiff, project::Project, test_names},
    model::{CommitId, Exit, NotRun, TestStatus, TestSummary, TreeId, TreeState, VerifyRun},
    package_managers,
    repo::Repo,
    secrets::Redacted,
    test_results::TestResults,
};

/// How many bytes from the end of a command's output are recorded.
const OUTPUT_KEPT: usize = 6000;

/// One run of `verify`, with the result of every test.
#[derive(Clone, Debug)]
pub struct TestRun {
    pub exit: Exit,
    pub took: Duration,
    /// The end of what it printed, with the checkout's path in place of the room's.
    pub output: String,
    /// How much it printed in all.
    pub output_bytes: u64,
    pub results: TestResults,
    /// Another run on the same tree came out the other way.
    pub is_flaky: bool,
}

/// The work, with the run of `verify` that decided on it. Further runs are compared with that one.
#[derive(Clone, Copy)]
pub struct CheckedWork<'a> {
    pub target: &'a Target,
    /// What the work changes in the base.
    pub diff: &'a WorkDiff,
    pub run: &'a TestRun,
}

/// What kept `verify` from running to its end. It is displayed as a clause that follows "because".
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
    #[error("`reset` {exit}")]
    Reset {
        exit: Exit,
        output: String,
        /// Whether it has been seen to pass on the base, between two failures on the work.
        is_the_works_doing: bool,
    },
    #[error("`reset` did not end in the time that there was")]
    SlowReset,
    #[error("it passes on the base in the checkout, but {exit} in Foreman's clean copy")]
    OnlyInForeman {
        exit: Exit,
        output: String,
        /// Whether the checks have an account and a network of their own, as in the GitHub Action.
        is_in_a_sandbox: bool,
    },
    #[error("too little time was left")]
    OutOfTime,
    /// Unlike a run that is out of time, this one was never started, and so did not hang.
    #[error("too little time was left")]
    WouldNotFit,
    #[error("it took too much memory")]
    OutOfMemory,
}

impl From<anyhow::Error> for Obstacle {
    fn from(error: anyhow::Error) -> Self {
        Self::Room(format!("{error:#}"))
    }
}

impl Obstacle {
    /// The reason without any text from elsewhere, which would have to be redacted.
    pub fn in_own_words(&self) -> &'static str {
        match self {
            Self::Room(_) => "the clean copy could not be prepared",
            Self::Install { .. } => "the dependencies could not be installed",
            Self::Reset { .. } => "`reset` failed",
            Self::SlowReset => "`reset` took too long",
            Self::OnlyInForeman { .. } => "`verify` fails only in the clean copy",
            Self::OutOfTime | Self::WouldNotFit => "too little time was left",
            Self::OutOfMemory => "it took too much memory",
        }
    }

    /// What the command that stood in the way printed.
    pub fn output(&self) -> Option<&str> {
        match self {
            Self::Install { output, .. }
            | Self::Reset { output, .. }
            | Self::OnlyInForeman { output, .. } => Some(output),
            _ => None,
        }
    }

    /// What the user can do about it, as a sentence. `None` if it is for the agent to mend, or may
    /// be gone by the next run of `verify`.
    fn cure(&self) -> Option<&'static str> {
        match self {
            Self::Room(_) => Some(
                "Set `TMPDIR` to a directory that has free space, and from which programs may run.",
            ),
            Self::OnlyInForeman { output, .. } if output.contains("No space left on device") => {
                Some("Set `TMPDIR` to a directory that has more free space.")
            }
            Self::OnlyInForeman {
                is_in_a_sandbox: true,
                ..
            } => Some(
                "If it needs the network, set `allowed-hosts` or `network: open`. If it needs root \
                 or Docker, do that part in `setup`. To finish with those tests failing, set \
                 `allow-failing-baseline`.",
            ),
            Self::OnlyInForeman { .. } => Some(
                "If it needs something that a fresh clone lacks, set `install` to the command that \
                 makes that. If an old build hides a real failure in the checkout, delete the \
                 build. To finish with those tests failing, set `allow-failing-baseline`.",
            ),
            Self::Install { exit, .. } if exit.is_missing_command() => {
                Some("Install that program, or set `install`.")
            }
            Self::Reset {
                is_the_works_doing: false,
                ..
            } => Some("Start the services that it needs, or correct `reset`."),
            _ => None,
        }
    }

    /// The obstacle as the timeline (the run's log of events) records it. One that only the user
    /// can remove ends the run.
    pub fn to_record(&self, project: &Project) -> NotRun {
        let cure = self.cure();
        let cause = project.sentence(&match self {
            Self::OnlyInForeman { .. } => {
                format!("`verify` cannot judge the work, because {self}.")
            }
            _ if project.settings.verify.is_none() => {
                format!("No verifier can be started, because {self}.")
            }
            _ => format!("`verify` was not run, because {self}."),
        });
        NotRun {
            reason: match cure {
                Some(cure) => project.redactor.clean(&format!("{cause} {cure}")),
                None => cause,
            },
            output: self.output().map(|output| kept(project, output)),
            ends_the_run: cure.is_some(),
        }
    }

    /// As [`Self::to_record`], for an obstacle on the base.
    ///
    /// An install that fails there fails for any work that leaves it so. That ends the run too,
    /// unless the job may be to mend it, or earlier work may have done so.
    pub fn to_record_for_the_base(&self, project: &Project) -> NotRun {
        let record = self.to_record(project);
        let Self::Install { script, exit, .. } = self else {
            return record;
        };
        let may_be_mended = is_about_dependencies(&project.settings.job)
            || project.repo.opened.tree != project.repo.old_tree();
        if record.ends_the_run || may_be_mended {
            return record;
        }
        let cause = project.sentence(&format!(
            "`verify` was not run, because the base's dependencies cannot be installed: \
             `{script}` {exit}."
        ));
        let cure = "Mend the lockfile or `install`, or say in the job that the worker is to mend \
                    the lockfile.";
        NotRun {
            reason: project.redactor.clean(&format!("{cause} {cure}")),
            ends_the_run: true,
            ..record
        }
    }
}

/// Whether the `job` may be to mend an install, by the files or the words that it names.
fn is_about_dependencies(job: &str) -> bool {
    let job = job.to_lowercase();
    let lockfiles = package_managers::all().flat_map(|manager| manager.lockfiles);
    let words = [
        "dependenc",
        "install",
        "lockfile",
        "lock file",
        "requirements",
    ];
    let mut signs = lockfiles.map(|file| file.name).chain(words);
    signs.any(|sign| job.contains(&sign.to_lowercase()))
}

impl TestRun {
    /// When to give up on a run that starts now on similar code, which may loop for ever.
    ///
    /// That is after three times as long as this run took, plus a minute, and never after
    /// `deadline`.
    pub fn limit_before(&self, deadline: Instant) -> Instant {
        deadline.min(clock::now() + self.took * 3 + Duration::from_secs(60))
    }

    /// Whether the result of each test is known, and at least one has failed.
    pub fn has_named_failures(&self) -> bool {
        self.results.are_known() && self.results.failing().next().is_some()
    }

    /// Whether this run failed, and in nothing but tests that failed in `other` too.
    pub fn fails_only_as(&self, other: &Self) -> bool {
        // If no test failed, something else did, such as a linter. If the run was cut short, a new
        // failure may be hidden behind an old one.
        let mut failing = self.results.failing().peekable();
        !self.exit.passed()
            && self.exit == other.exit
            && self.results.are_known()
            && !self.results.is_cut_short
            && failing.peek().is_some()
            && failing.all(|id| other.results.is_failing(id))
    }

    /// The run as the timeline records it. The comparison with the base is left for the caller to
    /// fill in.
    pub fn to_record(&self, project: &Project) -> VerifyRun {
        let results = &self.results;
        let tests = results.are_known().then(|| TestSummary {
            passed: results.with_status(TestStatus::Passed).count(),
            failed: results.failing().count(),
            skipped: results.with_status(TestStatus::Skipped).count(),
            failing: project.names(results.failing()),
            grouped_failures: test_names::listed(results.failing())
                .iter()
                .map(|it| it.more_variants)
                .sum(),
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
            needed_suites: Vec::new(),
            is_flaky: self.is_flaky,
        }
    }
}

/// The end of `output`, redacted.
pub(super) fn kept(project: &Project, output: &str) -> Redacted {
    project.redactor.clean(output).trimmed().tail(OUTPUT_KEPT)
}

/// A tree to run `verify` on, which the room is then made to hold.
#[derive(Clone, Debug)]
pub struct Target {
    pub tree: TreeId,
    /// The tree whose manifests say which dependencies it needs.
    pub(super) dependencies: TreeId,
    /// The commit on top of which the room's git repository shows the tree.
    pub(super) parent: CommitId,
}

impl Target {
    /// The code that the work is compared with.
    pub fn base(repo: &Repo) -> Self {
        Self {
            tree: repo.old_tree(),
            dependencies: repo.old_tree(),
            parent: repo.base.clone(),
        }
    }

    /// The agent's work.
    pub fn work(work: &TreeState) -> Self {
        Self {
            tree: work.tree.clone(),
            dependencies: work.tree.clone(),
            parent: work.head.clone(),
        }
    }

    /// Whether this is the base or the work, and no mix or fault of Foreman's making.
    pub(super) fn is_delivered(&self) -> bool {
        self.tree == self.dependencies
    }

    /// The checkout as this run found it, with the work of any earlier run.
    pub fn opened(repo: &Repo) -> Self {
        Self {
            tree: repo.opened.tree.clone(),
            dependencies: repo.opened.tree.clone(),
            parent: repo.opened.head.clone(),
        }
    }

    /// This target with other files, but the same dependencies, so that nothing is installed again.
    #[must_use]
    pub fn with_tree(&self, tree: &TreeId) -> Self {
        Self {
            tree: tree.clone(),
            ..self.clone()
        }
    }
}
