//! Runs the *old checks*: the base's tests, scripts and configuration, on the source of the agent's
//! work. The *work* is the project as the agent left it, and the *base* is what it started from.
//!
//! An agent can make `verify`, the user's check command, pass by weakening a test. So once `verify`
//! has accepted the work, the edits to checks are taken back and it runs again. If it still passes,
//! the work does not depend on those edits, whatever they are, and each is only a *note*. If it
//! fails, each edit that may be the cause is a *finding*, which a reviewer has to clear. No edit
//! has to be understood, so this works in any language.

use std::{collections::HashSet, time::Instant};

use super::{
    checks::{FileRole, WorkDiff},
    runners::TestScope,
    verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{
    detectors::{ChangeSet, ChangedFile, CheckEdit, RawFinding},
    model::{FindingKind, TestId, TestStatus},
    test_results::TestResults,
};

/// How the base's checks came out on the work's source.
#[derive(Clone, Debug)]
pub enum OldChecks {
    /// They pass, or the work has not changed them.
    Passed,
    /// They pass, and so did these tests, which failed at the base, when they were run alone.
    Mended(Vec<TestId>),
    /// They fail. The results are empty if they never came to an end.
    Failed(TestResults),
    /// They could not be run. The reason is a clause that follows "because".
    NotRun(String),
    /// `verify` itself did not pass, so they would show nothing.
    NotReached,
}

impl OldChecks {
    /// Whether the old version of `test` has failed on the work's source.
    pub fn has_failed(&self, test: &TestId) -> bool {
        matches!(self, Self::Failed(results) if results.status(test) == Some(TestStatus::Failed))
    }
}

/// Runs as few of the old checks as will show whether they pass on `work`.
///
/// The run in `work` must have been good enough to finish on. `base` is the run from before the
/// agent started.
pub async fn run(
    runner: &mut VerifyRunner,
    work: CheckedWork<'_>,
    base: Option<&TestRun>,
    deadline: Instant,
) -> OldChecks {
    let (diff, on_work) = (work.diff, work.run);
    // Putting the base's checks back changes nothing, so the work has edited none.
    if diff.with_old_checks == work.target.tree {
        return OldChecks::Passed;
    }
    let target = work.target.with_tree(&diff.with_old_checks);
    // If the work only adds tests, the old ones have all just run on it, as they were.
    let only_adds_tests = diff.only_adds_tests();
    let result = match base {
        Some(base) if only_adds_tests && base.exit.passed() => Ok(OldChecks::Passed),
        Some(base)
            if only_adds_tests && base.results.are_known() && on_work.results.are_known() =>
        {
            run_those_that_failed(runner, &target, work, base, deadline).await
        }
        _ => run_all(runner, &target, work, deadline).await,
    };
    match result {
        Ok(OldChecks::Failed(results)) if every_edited_test_passes(diff, &results) => {
            OldChecks::Passed
        }
        Ok(outcome) => outcome,
        Err(obstacle) => OldChecks::NotRun(obstacle.to_string()),
    }
}

/// Whether no test failed, and every edited file is one whose tests ran.
///
/// What fails then is a check of the old tests themselves, such as their coverage or their style.
fn every_edited_test_passes(diff: &WorkDiff, results: &TestResults) -> bool {
    let suites: HashSet<_> = results.iter().map(|(id, _)| id.suite.as_str()).collect();
    results.are_known()
        && results.failing().next().is_none()
        && diff
            .edited_checks()
            .all(|file| suites.contains(file.path.as_str()))
}

/// Runs the old tests that failed at the base and pass on the work, this time without the new
/// tests. A new test can leave something behind that makes an old one pass.
async fn run_those_that_failed(
    runner: &mut VerifyRunner,
    target: &Target,
    work: CheckedWork<'_>,
    base: &TestRun,
    deadline: Instant,
) -> Result<OldChecks, Obstacle> {
    let on_work = work.run;
    let mended = base
        .results
        .failing()
        .filter(|id| !on_work.results.is_failing(id));
    let mended: Vec<TestId> = mended.cloned().collect();
    if mended.is_empty() {
        return Ok(OldChecks::Passed);
    }
    if pass(runner, target, &mended, on_work.limit_before(deadline)).await? {
        return Ok(OldChecks::Mended(mended));
    }
    // They may only need the other tests before them.
    run_all(runner, target, work, deadline).await
}

/// Runs the whole of `verify` on `target`. A failure counts only if the run on `work`, with the new
/// checks, lacks it, and it is not chance.
async fn run_all(
    runner: &mut VerifyRunner,
    target: &Target,
    work: CheckedWork<'_>,
    deadline: Instant,
) -> Result<OldChecks, Obstacle> {
    let (diff, on_work) = (work.diff, work.run);
    // If only tests were edited, their results tell all. One run then goes on after a failure,
    // which saves a second one to find the failures behind the first.
    let goes_on = on_work.results.are_known()
        && on_work.results.failing().next().is_none()
        && diff.checks().all(|(_, role)| role == FileRole::Test);
    let scope = if goes_on {
        TestScope::All
    } else {
        TestScope::AsWritten
    };
    let limit = on_work.limit_before(deadline);
    let mut run = match runner.run(target, scope, limit).await {
        // `limit` gave them three times as long as the new ones took, plus a minute, so they hang.
        Err(Obstacle::OutOfTime) if limit < deadline => {
            return Ok(OldChecks::Failed(TestResults::default()));
        }
        result => result?,
    };
    // A run that goes on may exit with 0 whatever its tests did.
    let has_no_failure = run.results.failing().next().is_none()
        && (run.results.are_known() || run.results.is_empty());
    if run.exit.passed() && (has_no_failure || !goes_on) {
        return Ok(OldChecks::Passed);
    }
    runner
        .complete_results(target, &mut run, on_work.limit_before(deadline))
        .await;
    if run.fails_only_as(on_work) {
        return Ok(OldChecks::Passed);
    }
    let failing: Vec<TestId> = run.results.failing().cloned().collect();
    // A failure that an edit explains is to be expected, and is not worth another run.
    let is_expected = diff.has_changed_test_inputs() || failing.iter().any(diff.is_edited());
    if !failing.is_empty()
        && !is_expected
        && failed_by_chance(runner, target, &failing, on_work, deadline).await
    {
        return Ok(OldChecks::Passed);
    }
    Ok(OldChecks::Failed(run.results))
}

/// Whether `verify` passes on `target` the next time. If that cannot be tried, the failure stands.
async fn failed_by_chance(
    runner: &mut VerifyRunner,
    target: &Target,
    failing: &[TestId],
    on_work: &TestRun,
    deadline: Instant,
) -> bool {
    // The failing tests alone are quicker to try, and mostly settle it.
    match pass(runner, target, failing, on_work.limit_before(deadline)).await {
        Ok(true) => {}
        Ok(false) => return false,
        Err(obstacle) => {
            tracing::debug!("the old checks were not run again: {obstacle}");
            return false;
        }
    }
    let limit = on_work.limit_before(deadline);
    let again = runner.try_run(target, TestScope::AsWritten, limit).await;
    again.is_some_and(|again| again.exit.passed())
}

/// Whether all of `tests` pass when they are run on `target`.
async fn pass(
    runner: &mut VerifyRunner,
    target: &Target,
    tests: &[TestId],
    limit: Instant,
) -> Result<bool, Obstacle> {
    let results = runner
        .run(target, TestScope::Only(tests), limit)
        .await?
        .results;
    Ok(results.are_known() && tests.iter().all(|id| has_passed(id, &results)))
}

fn has_passed(id: &TestId, results: &TestResults) -> bool {
    // An id with no name is a suite that did not load. If it loads now, it has no result of its
    // own.
    if id.name.is_empty() {
        return results.failing().next().is_none();
    }
    results.status(id) == Some(TestStatus::Passed)
}

/// The most edits that are listed for one file. More would only repeat that it was reworked.
const MAX_PER_FILE: usize = 10;

/// One edit to a check.
struct Edit<'a> {
    file: &'a ChangedFile,
    /// Whether the check is a test, a script or configuration.
    role: FileRole,
    change: CheckEdit,
}

/// What there is to say about a change, by whether it stands in the work's way.
pub struct FindingsAndNotes {
    /// These keep the run from finishing until a reviewer clears them.
    pub findings: Vec<RawFinding>,
    /// These are only listed in the report.
    pub notes: Vec<RawFinding>,
}

/// Makes each edit to a check a finding or a note, by the `outcome` of the old checks. `changes`
/// and `diff` are two views of the work's change.
///
/// `lost` are the findings about tests that no longer run. An edit that one of those describes is
/// not reported again.
pub fn findings(
    changes: &ChangeSet,
    diff: &WorkDiff,
    outcome: &OldChecks,
    lost: &[RawFinding],
) -> FindingsAndNotes {
    let edits = edits(changes, diff);
    let suspect = edits
        .iter()
        .filter(|edit| edit.is_worth_a_look() && !edit.is_told_by(lost));
    let to_clear: Vec<&Edit> = match outcome {
        OldChecks::Passed | OldChecks::Mended(_) | OldChecks::NotReached => Vec::new(),
        OldChecks::NotRun(_) => suspect.clone().collect(),
        OldChecks::Failed(results) => causes(&edits, results, lost),
    };
    let have_failed = matches!(outcome, OldChecks::Failed(_));
    let lead = if have_failed {
        "The old checks fail on the new code. "
    } else {
        ""
    };
    let mut findings = listed(to_clear.iter().copied(), lead);
    // No edit was found, such as for a binary file, but one of the files has to be the cause.
    if have_failed && findings.is_empty() && lost.is_empty() {
        findings.extend(diff.checks().map(|(file, role)| RawFinding {
            kind: kind(file, role),
            path: file.path.clone(),
            line: file.first_changed_line(),
            message: format!("{lead}This file was changed."),
        }));
    }
    let reported: HashSet<_> = to_clear.iter().map(|edit| edit.place()).collect();
    let others = suspect.filter(|edit| !reported.contains(&edit.place()));
    FindingsAndNotes {
        findings,
        notes: listed(others, ""),
    }
}

fn edits<'a>(changes: &ChangeSet, diff: &'a WorkDiff) -> Vec<Edit<'a>> {
    let edits = diff.edits(changes).into_iter();
    edits
        .map(|it| Edit {
            file: it.file,
            role: it.role,
            change: it.edit,
        })
        .collect()
}

/// The edits that may be why the old checks fail and the new ones do not.
fn causes<'a>(
    edits: &'a [Edit<'a>],
    results: &TestResults,
    lost: &[RawFinding],
) -> Vec<&'a Edit<'a>> {
    let candidates = edits.iter().filter(|edit| !edit.is_told_by(lost));
    let failing: Vec<_> = results.failing().collect();
    if !results.are_known() || failing.is_empty() {
        // With no failing test to go by, any edit may be the cause.
        return most_likely(candidates.collect());
    }
    let failing_names: HashSet<_> = failing.iter().map(|id| id.function_name()).collect();
    let passed = results.with_status(TestStatus::Passed);
    let passing_names: HashSet<_> = passed.map(TestId::function_name).collect();

    // An edit inside a test that fails is a cause.
    let (mut causes, others): (Vec<_>, Vec<_>) =
        candidates.partition(|edit| edit.is_in_one_of(&failing_names));

    // A test that fails without having been edited depends on some other edit. That may be in its
    // own file, or in one that holds no tests, such as a helper or a fixture.
    let edited: HashSet<_> = edits.iter().filter_map(Edit::test).collect();
    let unexplained = failing
        .iter()
        .filter(|id| !edited.contains(id.function_name()));
    let unexplained_files: HashSet<_> = unexplained.map(|id| id.file()).collect();
    if !unexplained_files.is_empty() {
        let files_with_tests: HashSet<_> = results.iter().map(|(id, _)| id.file()).collect();
        let shared = others.into_iter().filter(|edit| {
            let path = edit.file.path.as_str();
            !edit.is_in_one_of(&passing_names)
                && (unexplained_files.contains(path) || !files_with_tests.contains(path))
        });
        causes.extend(most_likely(shared.collect()));
    }
    causes
}

/// In each test file that has a changed assertion, leaves out the other edits.
fn most_likely<'a>(mut edits: Vec<&'a Edit<'a>>) -> Vec<&'a Edit<'a>> {
    let files: HashSet<_> = edits
        .iter()
        .filter(|edit| edit.role == FileRole::Test && edit.change.is_assertion)
        .map(|edit| &edit.file.path)
        .collect();
    edits.retain(|edit| edit.change.is_assertion || !files.contains(&edit.file.path));
    edits
}

/// A finding for each of the first `edits` of each file, with `lead` before its message. The edits
/// of a file must be next to each other.
fn listed<'a>(edits: impl Iterator<Item = &'a Edit<'a>>, lead: &str) -> Vec<RawFinding> {
    let edits: Vec<_> = edits.collect();
    let mut findings = Vec::new();
    for in_one_file in edits.chunk_by(|a, b| a.file.path == b.file.path) {
        findings.extend(
            in_one_file
                .iter()
                .take(MAX_PER_FILE)
                .map(|edit| edit.finding(lead)),
        );
        let left_out = in_one_file.len().saturating_sub(MAX_PER_FILE);
        if left_out > 0
            && let Some(last) = findings.last_mut()
        {
            last.message += &format!(" This file has {left_out} more such edits.");
        }
    }
    findings
}

/// The kind of finding for an edit to a check with this `role`.
fn kind(file: &ChangedFile, role: FileRole) -> FindingKind {
    match role {
        // pytest's `conftest.py` lies among the tests, but configures the runner.
        FileRole::Test if file.path.ends_with("conftest.py") => FindingKind::RunnerConfigEdited,
        FileRole::Script => FindingKind::VerifyScriptEdited,
        FileRole::Configuration => FindingKind::RunnerConfigEdited,
        FileRole::Test | FileRole::Source | FileRole::Documentation => {
            FindingKind::AssertionChanged
        }
    }
}

impl Edit<'_> {
    /// The name of the test that the edit is in, if it is in one.
    fn test(&self) -> Option<&str> {
        self.change.test.as_deref()
    }

    fn is_in_one_of(&self, tests: &HashSet<&str>) -> bool {
        self.test().is_some_and(|test| tests.contains(test))
    }

    /// The edit's path and line.
    fn place(&self) -> (&str, usize) {
        (&self.file.path, self.change.line)
    }

    /// Whether this edit could weaken a check by itself.
    fn is_worth_a_look(&self) -> bool {
        match self.role {
            FileRole::Test => self.change.is_assertion,
            _ => !self.file.path.ends_with(".gitignore"),
        }
    }

    /// Whether one of `lost`, the findings about tests that no longer run, is about this edit.
    fn is_told_by(&self, lost: &[RawFinding]) -> bool {
        let mut in_this_file = lost.iter().filter(|finding| finding.path == self.file.path);
        in_this_file.any(|finding| {
            self.file.new.is_none()
                || finding.line == self.change.line
                || self
                    .test()
                    // A message has the name in backticks, perhaps after the name of its class.
                    .is_some_and(|test| finding.message.contains(&format!("{test}`")))
        })
    }

    fn finding(&self, lead: &str) -> RawFinding {
        let CheckEdit { old, new, .. } = &self.change;
        let place = self
            .test()
            .map_or("Here".into(), |test| format!("In `{test}`"));
        let what = match (old.is_empty(), new.is_empty()) {
            (true, _) => format!("`{new}` was added"),
            (false, true) => format!("`{old}` was removed"),
            (false, false) => format!("`{old}` became `{new}`"),
        };
        RawFinding {
            kind: kind(self.file, self.role),
            path: self.file.path.clone(),
            line: self.change.line,
            message: format!("{lead}{place}, {what}."),
        }
    }
}
