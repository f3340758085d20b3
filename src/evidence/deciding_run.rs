//! Makes the *deciding run*: `verify`, the user's check command, on the agent's work as it is.
//!
//! A failure here costs the agent a turn, so it is first tried again, as a person would in CI. A
//! test is *flaky* if it both passes and fails on the same code. The *base* is the code that the
//! agent started from, and `reset` is the user's command that prepares the services for each run.

use std::time::Instant;

use super::{
    baseline,
    project::Project,
    runners::TestScope,
    verify::{Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{
    clock,
    detectors::{ChangedFile, RawFinding},
    languages::words,
    model::{Exit, FindingKind, TestId},
    text,
};

/// The runs of `verify` that the deciding one is compared with.
#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    /// The run from before the agent started.
    pub base: Option<&'a TestRun>,
    /// An earlier run on the very tree that is inspected now. A different result shows a flaky
    /// test.
    pub on_same_tree: Option<&'a TestRun>,
}

/// The run that decides on the work.
pub struct DecidingRun {
    pub run: TestRun,
    /// A sentence for the report, if `run` replaced a failure that no flaky test accounts for.
    pub unexplained_failure: Option<String>,
}

impl From<TestRun> for DecidingRun {
    fn from(run: TestRun) -> Self {
        Self {
            run,
            unexplained_failure: None,
        }
    }
}

/// The caveat on a run that is good enough, after one on the same code was not. A fresh CI job makes
/// only the first.
pub const MAY_DEPEND_ON_LEFTOVERS: &str = "`verify` did better on a later try, which may depend on \
    state that the first run left, such as in a database or the home directory. A `reset` that \
    clears that state rules this out.";

/// What it takes to run `verify` on the work.
pub struct WorkRunner<'a> {
    pub project: &'a Project,
    pub runner: &'a mut VerifyRunner,
    pub target: &'a Target,
    pub earlier: Earlier<'a>,
    /// The end of the time for further tries. The first may take all the time that Foreman has
    /// left.
    pub deadline: Instant,
}

impl WorkRunner<'_> {
    /// Runs `verify` exactly as the user wrote it, and again if it may have failed by chance.
    pub async fn decide(mut self) -> Result<DecidingRun, Obstacle> {
        let mut run = self.first_try().await?;
        let on_same_tree = self.earlier.on_same_tree;
        if let Some(earlier) = on_same_tree {
            run.results.compare_with(&earlier.results);
            run.is_flaky = earlier.is_flaky || earlier.exit.passed() != run.exit.passed();
        }
        if run.exit.passed() || run.exit == Exit::Hung {
            return Ok(run.into());
        }
        // The agent was given another turn and has changed nothing since. It found nothing to mend,
        // so the fault may be in the hooks that record each test's result.
        let has_failed_before = on_same_tree.is_some_and(|it| !it.exit.passed() && !it.is_flaky);
        if has_failed_before
            && self.target.tree != self.project.repo.old_tree()
            && let Some(plain) =
                baseline::without_hooks(self.runner, self.target, &mut run, self.deadline).await
        {
            return Ok(plain.into());
        }
        self.uncover_failures(&mut run).await;
        if has_failed_before && !run.is_flaky {
            return Ok(run.into());
        }
        Ok(match self.try_again(&mut run).await {
            Some(better) => self.in_place_of(&run, better),
            None => run.into(),
        })
    }

    /// Runs `verify`. If `reset` fails, this finds out whose fault that is.
    ///
    /// If it fails on the base too, the services are at fault. If it then fails on the work again,
    /// the work is, since `reset` may run the project's own code, such as its migrations.
    async fn first_try(&mut self) -> Result<TestRun, Obstacle> {
        let (runner, target, repo) = (&mut *self.runner, self.target, &self.project.repo);
        match runner.run_to_the_end(target, TestScope::AsWritten).await {
            Err(Obstacle::Reset { .. }) => runner.reset_on(&Target::base(repo)).await?,
            result => return result,
        }
        let mut result = runner.run_to_the_end(target, TestScope::AsWritten).await;
        if let Err(Obstacle::Reset {
            is_the_works_doing, ..
        }) = &mut result
        {
            *is_the_works_doing = target.tree != repo.old_tree();
        }
        result
    }

    /// If the work may finish with old failures, a new one must not stay hidden behind them.
    async fn uncover_failures(&mut self, run: &mut TestRun) {
        if self.project.settings.allow_failing_baseline && run.has_named_failures() {
            let limit = run.limit_before(self.deadline);
            self.runner.complete_results(self.target, run, limit).await;
        }
    }

    /// Looks for a whole run of `verify` that is good enough where `failed` was not, and marks the
    /// tests of `failed` that turn out to be flaky. A real failure costs one more run.
    async fn try_again(&mut self, failed: &mut TestRun) -> Option<TestRun> {
        let whole_tries = if failed.exit.is_missing_command() {
            0
        } else if !failed.has_named_failures() {
            1
        } else if self.new_failures_pass_alone(failed).await {
            // After that pass, a test that fails every other time is due to fail.
            2
        } else {
            0
        };
        for _ in 0..whole_tries {
            if failed.took > clock::until(self.deadline) {
                break;
            }
            // A build may succeed only on top of what the failed one has made.
            self.runner.set_up.discard_builds();
            let mut again = self.another_run(TestScope::AsWritten, failed).await?;
            self.uncover_failures(&mut again).await;
            failed.results.compare_with(&again.results);
            if again.exit.passed() || self.fails_only_where_allowed(&again, failed) {
                return Some(again);
            }
        }
        None
    }

    /// Whether `failed` has failures that the base does not steadily have, and none of them recurs
    /// when they are run alone.
    ///
    /// That is quick, and settles most real failures. But a test that passes alone may only suffer
    /// from the others, so it is not yet flaky.
    async fn new_failures_pass_alone(&mut self, failed: &TestRun) -> bool {
        let failing = failed.results.failing();
        let new = failing.filter(|id| !fails_steadily(self.earlier.base, id));
        let new: Vec<TestId> = new.cloned().collect();
        if new.is_empty() {
            return false;
        }
        let alone = self.another_run(TestScope::Only(&new), failed).await;
        alone.is_some_and(|alone| !new.iter().any(|id| alone.results.is_failing(id)))
    }

    /// One more run after `failed`. `None` if it could not be made.
    async fn another_run(&mut self, scope: TestScope<'_>, failed: &TestRun) -> Option<TestRun> {
        let limit = failed.limit_before(self.deadline);
        self.runner.try_run(self.target, scope, limit).await
    }

    /// Whether `again` has only the base's failures, which the settings allow, and `failed` had
    /// others.
    fn fails_only_where_allowed(&self, again: &TestRun, failed: &TestRun) -> bool {
        let is_better = |base| again.fails_only_as(base) && !failed.fails_only_as(base);
        self.project.settings.allow_failing_baseline && self.earlier.base.is_some_and(is_better)
    }

    /// Makes `better` the deciding run, and keeps what `failed` showed.
    fn in_place_of(&self, failed: &TestRun, mut better: TestRun) -> DecidingRun {
        better.results.compare_with(&failed.results);
        better.is_flaky = true;
        let is_explained = failed.results.flaky().next().is_some();
        let unexplained_failure = (!is_explained).then(|| {
            let output = self.project.redactor.clean(&failed.output).trimmed();
            format!(
                "Why `verify` is flaky: it {}, and then passed on the same code. It had said: {}",
                failed.exit,
                output.tail(300).one_line(300)
            )
        });
        DecidingRun {
            run: better,
            unexplained_failure,
        }
    }
}

/// Whether `test` failed at the `base`, and was never seen to pass there.
fn fails_steadily(base: Option<&TestRun>, test: &TestId) -> bool {
    base.is_some_and(|base| {
        base.results.is_failing(test) && base.results.get(test).is_some_and(|it| !it.is_flaky)
    })
}

/// A finding for each flaky test of `run` that the work has brought: one that it adds to the
/// `changed` files, or one that it has mended only for some of the time.
///
/// Any other may have been flaky all along, and is only named in the report.
pub fn flaky_tests_of_the_work(
    run: &TestRun,
    base: Option<&TestRun>,
    changed: &[ChangedFile],
) -> Vec<RawFinding> {
    let mut findings = Vec::new();
    for test in run.results.flaky() {
        let is_old = base.is_some_and(|base| base.results.get(test).is_some());
        let (path, history) = if fails_steadily(base, test) {
            (String::new(), "always failed before the work")
        } else if !is_old && let Some(file) = changed.iter().find(|file| adds(file, test)) {
            (file.path.clone(), "is new")
        } else {
            continue;
        };
        let name = text::shorten(&test.to_string(), 300);
        findings.push(RawFinding {
            kind: FindingKind::TestFlaky,
            path,
            line: 1,
            message: format!(
                "`{name}` {history}, and both passed and failed on the same code. It has to pass \
                 every time."
            ),
        });
    }
    findings
}

/// Whether the change to `file` may be what adds `test`.
fn adds(file: &ChangedFile, test: &TestId) -> bool {
    let name = test.function_name();
    // A test may be named by a sentence, which is no single word of the source.
    let is_named_in = |source: &Option<String>| {
        source.as_deref().is_some_and(|source| {
            words(source).any(|word| word == name) || (name.contains(' ') && source.contains(name))
        })
    };
    (file.old.is_none() && file.path.ends_with(test.file()))
        || (is_named_in(&file.new) && !is_named_in(&file.old))
}
