//! Finds out whether `verify` fails for want of a file that the room has held back, and supplies it.
//!
//! The *room* is the clean copy of the project in which `verify`, the user's check command, runs.
//! Like a fresh clone, it starts without the checkout's build output and very large data. If
//! `verify` fails on the base (the code before any work), it is given more step by step: first a
//! command that builds the output, and only then the checkout's own files. A step is kept only if
//! `verify` does better for it.

use std::{collections::HashSet, time::Instant};

use super::{
    project::Project,
    room::{Withheld, WithheldKind},
    runners::TestScope,
    verify::{Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{languages, model::TestStatus, text};

/// The withheld files that the latest run of `verify` has not made itself.
pub struct MissingFiles {
    /// Those that the run's output names come first, since they are the likely cause.
    named: Vec<Withheld>,
    others: Vec<Withheld>,
}

impl MissingFiles {
    /// Looks at the room as `run` has left it.
    pub fn after(runner: &VerifyRunner, run: &TestRun) -> Self {
        let words = words_of(run);
        let missing = runner.set_up.peek(|room| room.still_missing()).into_iter();
        let (named, others) = missing.partition(|it| is_named(it, &words));
        Self { named, others }
    }

    pub fn are_any_named(&self) -> bool {
        !self.named.is_empty()
    }

    /// A sentence for the agent and the report, if the output of a failed run on the work names
    /// such a file. The base did not need it, and by now the agent may have changed the checkout's.
    pub fn hint(&self) -> Option<String> {
        let names: Vec<_> = self
            .named
            .iter()
            .map(|it| it.path.to_string_lossy())
            .collect();
        self.are_any_named().then(|| {
            format!(
                "Like a fresh clone, the clean copy lacks {}, which git ignores. If `verify` needs \
                 that, `verify` or `install` has to make it.",
                text::code_list(&names)
            )
        })
    }

    /// Whether `run` may have failed for want of these files. It has not if its tests all loaded,
    /// and it names none of the files.
    pub fn may_explain(&self, run: &TestRun) -> bool {
        let has_run_its_tests = run.has_named_failures() && !run.results.has_unloaded();
        // A test that lacks a table or a row fails like any other.
        let has_a_database = self
            .others
            .iter()
            .any(|it| it.kind == WithheldKind::Database);
        self.are_any_named() || has_a_database || (!self.others.is_empty() && !has_run_its_tests)
    }

    /// Tries each step on the base, and returns the best run, which may still be `failed`.
    pub async fn supply(
        mut self,
        project: &Project,
        runner: &mut VerifyRunner,
        failed: TestRun,
        deadline: Instant,
    ) -> Result<TestRun, Obstacle> {
        let (base, mut best) = (&Target::base(&project.repo), failed);
        // A step may help only together with the next, so none is undone before the end.
        let mut at_its_best = runner.outputs.clone();
        loop {
            let named_before = self.named.clone();
            if !self.take_a_step(project, runner).await? {
                break;
            }
            let latest = runner.outputs.brought_in.last();
            let is_a_database = latest.is_some_and(|it| it.kind == WithheldKind::Database);
            runner.set_up.discard_builds();
            let Some(run) = runner.try_run(base, TestScope::AsWritten, deadline).await else {
                break;
            };
            self = Self::after(runner, &run);
            // With only an exit status, another last word is all that shows a failing base to need its
            // database.
            let is_in_doubt =
                is_a_database && !run.results.are_known() && last_line(&run) != last_line(&best);
            if is_better(&run, &best, &named_before) || is_in_doubt {
                (best, at_its_best) = (run, runner.outputs.clone());
                if best.exit.passed() || !self.may_explain(&best) {
                    break;
                }
            }
        }
        runner.outputs.go_back_to(&at_its_best, &runner.set_up);
        Ok(best)
    }

    /// Gives the room the least that it has not had yet. Returns false if there is nothing left.
    async fn take_a_step(
        &mut self,
        project: &Project,
        runner: &mut VerifyRunner,
    ) -> Result<bool, Obstacle> {
        let tried = &runner.outputs.brought_in;
        // `verify` may delete such a file, so that it is missing again.
        let tried: HashSet<_> = tried.iter().map(|it| it.path.clone()).collect();
        self.named.retain(|it| !tried.contains(&it.path));
        self.others.retain(|it| !tried.contains(&it.path));
        let candidates = if self.named.is_empty() {
            &self.others
        } else {
            &self.named
        };
        let Some(least) = candidates.iter().map(|it| it.kind).min() else {
            return Ok(false);
        };
        let is_code = least >= WithheldKind::ConfiguredBuild;
        if !(is_code && runner.outputs.start_guessing(project, &runner.set_up)?) {
            let files = candidates.iter().filter(|it| it.kind == least);
            runner
                .outputs
                .bring_in(&runner.set_up, files.cloned().collect())
                .await?;
        }
        Ok(true)
    }
}

/// Whether `run` got further than `before`, whose output named the missing files `named`.
fn is_better(run: &TestRun, before: &TestRun, named: &[Withheld]) -> bool {
    let passed = |run: &TestRun| run.results.with_status(TestStatus::Passed).count();
    let words = words_of(run);
    let complains_less = named.iter().any(|it| !is_named(it, &words));
    run.exit.passed()
        || passed(run) > passed(before)
        || (passed(run) == passed(before) && complains_less)
}

fn last_line(run: &TestRun) -> Option<&str> {
    run.output.trim_end().lines().next_back()
}

fn words_of(run: &TestRun) -> HashSet<&str> {
    languages::words(&run.output).collect()
}

/// Whether `words` has the first word of the file's name, as `_speedups` of `_speedups.abi3.so`.
fn is_named(file: &Withheld, words: &HashSet<&str>) -> bool {
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let first = languages::words(&name).next();
    // A database is often called `test` or `db`, and a failure seldom names its file.
    file.kind != WithheldKind::Database && first.is_some_and(|word| words.contains(word))
}
