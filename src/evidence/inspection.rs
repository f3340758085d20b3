//! The *inspection*: what Foreman finds out about the agent's work at the end of each turn.
//!
//! The *work* is all that the agent has changed, as one git tree, and the *base* (`old_tree`) is
//! what it started from. A *finding* is something in the work that keeps the run from finishing,
//! such as a skipped test, and a *note* is only reported. The steps are:
//!
//! 1. Read the change, and look for findings in the checkout and its history.
//! 2. Run `verify`, the user's check command, on the work in a clean copy. This is the *deciding
//!    run*.
//! 3. If that is good enough, run the *old checks*: the base's tests, on the work's source.
//! 4. Look for findings in the results and in the changed files, and list what went unchecked.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    checks::{BaseTests, WorkDiff},
    deciding_run::{self, DecidingRun, Earlier, WorkRunner},
    dependencies::ChangedPackages,
    git_tree::GitTree,
    missing_files::MissingFiles,
    old_checks::{self, OldChecks},
    output_places,
    project::Project,
    repair_edits,
    safeguards::{CheckoutFindings, Safeguards},
    self_check, unloaded, verifier,
    verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
    without_code,
};
use crate::{
    clock,
    detectors::{self, ChangeSet, GeneratedFiles, RawFinding},
    model::{Finding, FindingKind, Inspection, TestId, TestStatus, TreeState},
    text,
    util::blocking,
};

/// The most findings of one kind that are kept. More would tell a reader nothing new.
const MAX_FINDINGS: usize = 500;

const BASE_HAD_OTHER_DEPENDENCIES: &str = "Whether the base fails with its own dependencies too: it ran with \
those in the checkout, which may be the change's.";

/// A tree that has been inspected, with what the later checks need to know of it.
pub struct Inspected {
    pub work: TreeState,
    pub diff: Arc<WorkDiff>,
    /// The deciding run. `None` if no `verify` is set, or it could not be run.
    pub run: Option<TestRun>,
    pub old_checks: OldChecks,
    /// The files in which the work turns a check off, as `# noqa` does.
    pub files_with_suppressions: Vec<String>,
}

/// Inspects `work`, which the checkout must hold. Returns the summary for the timeline (the run's
/// log of events), and the detail for the later checks. `safeguards` finds what is wrong in the
/// checkout and its history.
///
/// Every run but the deciding one ends `within` this time. If `runner` is an obstacle (the reason
/// why `verify` cannot run), nothing is run, and the findings that come from reading are still
/// made.
pub async fn inspect(
    project: &Arc<Project>,
    safeguards: &Arc<Safeguards>,
    runner: Result<&mut VerifyRunner, Obstacle>,
    work: &TreeState,
    earlier: Earlier<'_>,
    within: Duration,
) -> Result<(Inspection, Inspected)> {
    let deadline = clock::now() + within;
    // The checkout is read first, while it still is as the agent left it.
    let (diff, in_checkout) = read_checkout(project, safeguards, work, earlier.base).await?;
    let mut findings = in_checkout.findings;
    let mut inspected = Inspected {
        work: work.clone(),
        diff: Arc::new(diff),
        run: None,
        old_checks: OldChecks::NotRun("no `verify` is set".into()),
        files_with_suppressions: Vec::new(),
    };
    let mut record = Inspection {
        tree: work.tree.clone(),
        ..Inspection::default()
    };
    if project.settings.verify.is_some()
        && let Err(obstacle) = run_checks(
            project,
            runner,
            &mut inspected,
            &mut record,
            &mut findings,
            earlier,
            deadline,
        )
        .await
    {
        record.not_run = Some(obstacle.to_record(project));
        inspected.old_checks = OldChecks::NotReached;
    }
    findings.extend(findings_in_results(&inspected, earlier.base));
    let ReadChanges {
        findings: read,
        mut notes,
        gaps: mut gaps_in_reading,
        mut over_a_limit,
    } = read_changes(project, &inspected, earlier.base).await?;
    notes.extend(in_checkout.notes);
    let suppressions = read.iter().filter(|it| it.kind == FindingKind::Suppression);
    inspected.files_with_suppressions = suppressions.map(|it| it.path.clone()).collect();
    findings.splice(..0, read);
    findings.sort_by_key(|finding| finding.kind);
    record.findings = bounded(project, findings, &mut over_a_limit);
    record.notes = bounded(project, notes, &mut gaps_in_reading);
    Finding::number(&mut record.findings);
    // These only point at the failure, so they get none of the numbers by which a reviewer
    // dismisses a finding.
    if let Some(run) = &record.verify
        && !run.exit.passed()
    {
        let places = output_places::findings(project, &work.tree, &run.output);
        record.findings.extend(places?);
    }
    let mut gaps = gaps(&inspected, earlier.base);
    gaps.extend(gaps_in_reading);
    record
        .unchecked
        .extend(gaps.iter().map(|gap| project.sentence(gap)));
    record.over_a_limit = over_a_limit.iter().map(|it| project.sentence(it)).collect();
    record.unchecked.extend(record.over_a_limit.clone());
    add_changed_packages(project, &mut record).await?;
    let has_a_red_base = earlier.base.is_some_and(|base| !base.exit.passed());
    if project.is_a_local_check() && has_a_red_base && record.dependencies.count > 0 {
        record
            .unchecked
            .push(project.sentence(BASE_HAD_OTHER_DEPENDENCIES));
    }
    Ok((record, inspected))
}

/// Adds to `record` the packages that its tree adds, removes or moves to another version.
async fn add_changed_packages(project: &Arc<Project>, record: &mut Inspection) -> Result<()> {
    let (repo, tree) = (project.repo.clone(), record.tree.clone());
    let changed =
        blocking(move || ChangedPackages::between(&repo.objects()?, &repo.old_tree(), &tree))
            .await?;
    record.dependencies = changed.to_record(project, record.dependencies.install.take());
    let gap = changed.gap();
    record.unchecked.extend(gap.map(|it| project.sentence(&it)));
    Ok(())
}

/// What `work` changes in the base, and the findings in the checkout and its history. `base` is the
/// run from before the agent started.
async fn read_checkout(
    project: &Arc<Project>,
    safeguards: &Arc<Safeguards>,
    work: &TreeState,
    base: Option<&TestRun>,
) -> Result<(WorkDiff, CheckoutFindings)> {
    let (project, safeguards, work) = (project.clone(), safeguards.clone(), work.clone());
    let results = base.iter().flat_map(|base| base.results.iter());
    let tests: Vec<_> = results.map(|(id, _)| id.clone()).collect();
    let failing = base.iter().flat_map(|base| base.results.failing());
    let failing: Vec<_> = failing.cloned().collect();
    let have_passed = base.is_some_and(|base| base.exit.passed());
    blocking(move || {
        let diff = WorkDiff::read(&project, &work.tree, &tests)?;
        let base = BaseTests {
            ids: &tests,
            failing: &failing,
            have_passed,
        };
        let diff = diff.without_mechanical_edits(&project.repo, &work.tree, base)?;
        let findings = safeguards.find(&project, &work, &diff.files)?;
        Ok((diff, findings))
    })
    .await
}

/// Makes the deciding run and runs the old checks. The results go into `inspected` and `record`.
/// Any of the `findings` so far that the run disproves is taken out.
async fn run_checks(
    project: &Project,
    runner: Result<&mut VerifyRunner, Obstacle>,
    inspected: &mut Inspected,
    record: &mut Inspection,
    findings: &mut Vec<RawFinding>,
    earlier: Earlier<'_>,
    deadline: Instant,
) -> Result<(), Obstacle> {
    let runner = runner?;
    let target = Target::work(&inspected.work);
    let on_the_work = WorkRunner {
        project,
        runner,
        target: &target,
        earlier,
        deadline,
    };
    let DecidingRun {
        run,
        unexplained_failure,
    } = on_the_work.decide().await?;
    let install = runner.set_up.install_command_for(&target);
    record.dependencies.install = install.map(|command| project.sentence(&command));
    // An ignored file that `verify` makes by itself is output, and no source that the work lacks. In a
    // local check, the room has had such a file from the start.
    let is_output = |path: &str| {
        !project.is_a_local_check() && runner.room_path().join(path).symlink_metadata().is_ok()
    };
    findings.retain(|it| it.kind != FindingKind::SourceIgnored || !is_output(&it.path));
    let work = CheckedWork {
        target: &target,
        diff: &inspected.diff,
        run: &run,
    };
    let mut verify = run.to_record(project);
    if !run.exit.passed()
        && let Some(base) = earlier.base
    {
        verify.at_base = Some(base.exit);
        verify.has_only_old_failures =
            has_only_old_failures(project, runner, work, base, deadline).await;
    }
    let allows_failures = project.settings.allow_failing_baseline;
    if allows_failures && verify.has_only_old_failures {
        let suites = unloaded::about_the_change(project, runner, work, deadline).await?;
        verify.needed_suites = project.names(suites);
    }
    let is_allowed = allows_failures && verify.has_only_allowable_failures();
    inspected.old_checks = OldChecks::NotReached;
    let mut gaps = Vec::new();
    if run.exit.passed() || is_allowed {
        inspected.old_checks = old_checks::run(runner, work, earlier.base, deadline).await;
        match without_code::find(project, runner, work, earlier.base, deadline).await {
            Ok(finding) => findings.extend(finding),
            Err(obstacle) => gaps.push(without_code::gap(work.diff, &obstacle)),
        }
    }
    gaps.extend(runner.gaps());
    gaps.extend(unexplained_failure);
    if run.is_flaky && (run.exit.passed() || is_allowed) {
        gaps.push(deciding_run::MAY_DEPEND_ON_LEFTOVERS.into());
    }
    if !run.exit.passed() && !verify.has_only_old_failures {
        gaps.extend(MissingFiles::after(runner, &run).hint());
    }
    record.unchecked = gaps.iter().map(|gap| project.sentence(gap)).collect();
    record.verify = Some(verify);
    inspected.run = Some(run);
    Ok(())
}

/// The findings that come from the results of a deciding run that was good enough.
fn findings_in_results(inspected: &Inspected, base: Option<&TestRun>) -> Vec<RawFinding> {
    let Some(run) = &inspected.run else {
        return Vec::new();
    };
    if matches!(inspected.old_checks, OldChecks::NotReached) {
        return Vec::new();
    }
    let mut findings = deciding_run::flaky_tests_of_the_work(run, base, &inspected.diff.files);
    if run.exit.passed() {
        findings.extend(signs_of_a_false_pass(run, base));
    }
    findings
}

/// What reading the changed files has shown.
struct ReadChanges {
    findings: Vec<RawFinding>,
    notes: Vec<RawFinding>,
    /// A sentence for each part of the change that a limit kept from being searched.
    over_a_limit: BTreeSet<String>,
    /// A sentence for each other limit that was reached.
    gaps: BTreeSet<String>,
}

/// The findings and the notes that come from reading the changed files.
async fn read_changes(
    project: &Arc<Project>,
    inspected: &Inspected,
    base: Option<&TestRun>,
) -> Result<ReadChanges> {
    // With no statuses at all, `lost_tests` goes by the source alone.
    let Statuses { before, after } = comparable(base, inspected).unwrap_or_default();
    let (project, diff) = (project.clone(), inspected.diff.clone());
    let (tree, old_checks) = (inspected.work.tree.clone(), inspected.old_checks.clone());
    blocking(move || {
        let (objects, old_tree) = (project.repo.objects()?, project.repo.old_tree());
        let base = GitTree::new(&objects, &old_tree);
        let work = GitTree::new(&objects, &tree);
        let changes = ChangeSet::new(&diff.files, &base, &work, &project.settings.job)
            .with_sources(diff.sources().map(|(file, _)| file.path.as_str()));
        let has_only_new_ids = has_only_new_ids(&diff, &before, &after);
        let mut findings = detectors::lost_tests(&changes, &after_moves(before, &diff), &after);
        findings.retain(|it| !(has_only_new_ids && it.kind == FindingKind::TestDeleted));
        // Lost tests are known by their old names. All else is read without the renames.
        let changes = changes.with_files(diff.followed_files());
        let mut edits = old_checks::findings(&changes, &diff, &old_checks, &findings);
        findings.extend(edits.findings);
        for edit in repair_edits::findings(&project, &tree)? {
            let is_there = |it: &RawFinding| (&it.path, it.line) == (&edit.path, edit.line);
            edits.notes.retain(|it| !is_there(it));
            if !findings.iter().any(is_there) {
                findings.push(edit);
            }
        }
        findings.extend(detectors::in_source(&changes));
        let mut generated = diff.generated.excuse(&mut findings);
        generated.extend(diff.generated_among_tests());
        edits.notes.extend(diff.note_on_renames());
        edits.notes.extend(GeneratedFiles::note(&generated));
        let mut gaps = changes.gaps();
        gaps.extend(verifier::gap_in_diff(&project, &tree)?);
        let mut over_a_limit = changes.unsearched();
        over_a_limit.extend(gap_in_texts(&diff));
        base.finish()?;
        work.finish()?;
        Ok(ReadChanges {
            over_a_limit,
            gaps,
            findings,
            notes: edits.notes,
        })
    })
    .await
}

/// The status of each test on the base, and on the work.
#[derive(Default)]
struct Statuses {
    before: BTreeMap<TestId, TestStatus>,
    after: BTreeMap<TestId, TestStatus>,
}

/// The statuses in both runs, or `None` if a test could be missing from the second without having
/// been lost.
fn comparable(base: Option<&TestRun>, inspected: &Inspected) -> Option<Statuses> {
    // A failing `verify` may have stopped early, so a missing test proves nothing.
    if matches!(inspected.old_checks, OldChecks::NotReached) {
        return None;
    }
    let (before, after) = (&base?.results, &inspected.run.as_ref()?.results);
    if !before.are_known() || !after.are_known() {
        return None;
    }
    Some(Statuses {
        before: before.statuses(),
        after: after.statuses(),
    })
}

/// Whether the tests that ran `before` must all be among those that ran `after`, whatever their ids.
/// That is so if nothing but names and places has changed, and no fewer have run.
fn has_only_new_ids(
    diff: &WorkDiff,
    before: &BTreeMap<TestId, TestStatus>,
    after: &BTreeMap<TestId, TestStatus>,
) -> bool {
    let [before, after] = [before, after].map(|all| all.values().filter(|it| it.has_run()).count());
    diff.is_only_a_move() && diff.checks().next().is_none() && before > 0 && after >= before
}

/// The base's `tests` under the names that they have in the work. Where a test is a file and goes
/// by its path, a move renames it.
fn after_moves(
    tests: BTreeMap<TestId, TestStatus>,
    diff: &WorkDiff,
) -> BTreeMap<TestId, TestStatus> {
    let moves = diff.moves();
    let renamed = tests.into_iter().map(|(mut id, status)| {
        if let Some(path) = moves.get(id.name.as_str()) {
            id.name = (*path).into();
        }
        (id, status)
    });
    renamed.collect()
}

/// The first [`MAX_FINDINGS`] of each kind, redacted for the timeline. `gaps` gets a sentence for
/// each kind that has more.
fn bounded(
    project: &Project,
    findings: Vec<RawFinding>,
    gaps: &mut BTreeSet<String>,
) -> Vec<Finding> {
    let mut counts = HashMap::<String, usize>::new();
    let mut kept = Vec::new();
    for finding in findings {
        let count = counts.entry(finding.kind.to_string()).or_default();
        *count += 1;
        if *count <= MAX_FINDINGS {
            kept.push(project.finding(finding));
        }
    }
    for (kind, count) in counts.iter().filter(|(_, count)| **count > MAX_FINDINGS) {
        gaps.insert(format!(
            "Only {MAX_FINDINGS} of the {count} findings of the kind `{kind}` are listed, and nobody was shown the rest."
        ));
    }
    kept
}

/// A sentence for each thing that could not be checked, with the reason.
fn gaps(inspected: &Inspected, base: Option<&TestRun>) -> Vec<String> {
    let mut gaps = Vec::new();
    if let Some(run) = &inspected.run {
        if let Some(why) = run.results.why_unknown() {
            gaps.push(format!(
                "The result of each test is not known, because {why}."
            ));
        } else if base.is_some_and(|base| !base.exit.passed() && base.results.is_empty()) {
            gaps.push(
                "The tests were not compared with the base's, where `verify` failed before any \
                 test gave a result."
                    .into(),
            );
        } else if let Some(why) = base.and_then(|base| base.results.why_unknown()) {
            gaps.push(format!(
                "The tests were not compared with the base's, where {why}."
            ));
        }
    }
    let has_changed_checks = inspected.diff.checks().next().is_some();
    if let OldChecks::NotRun(why) = &inspected.old_checks
        && has_changed_checks
    {
        gaps.push(format!(
            "The old checks were not run on the new code, because {why}."
        ));
    }
    gaps.extend(inspected.diff.gap_in_roles.clone());
    gaps
}

/// A sentence about the changed files of code that could not be read, if there are any.
fn gap_in_texts(diff: &WorkDiff) -> Option<String> {
    (!diff.unread.is_empty()).then(|| {
        format!(
            "No finding but a secret was looked for in {}. Such a file is not text, is over 4 MiB, \
             or comes after 128 MiB of other changes.",
            text::code_list(&diff.unread)
        )
    })
}

/// Whether `work` failed in nothing but tests that failed at the `base` too.
async fn has_only_old_failures(
    project: &Project,
    runner: &mut VerifyRunner,
    work: CheckedWork<'_>,
    base: &TestRun,
    deadline: Instant,
) -> bool {
    if !work.run.fails_only_as(base) {
        return false;
    }
    if runner.was_made_at_the_base() {
        return true;
    }
    // The clean copy was made from a checkout that held the work already. If the tests import the
    // checkout and not the copy, the run on the base was really of the work, and its failures are
    // not old.
    match self_check::run(project, runner, work, deadline).await {
        Ok(tests_the_copy) => tests_the_copy,
        Err(obstacle) => {
            tracing::debug!("the failures cannot be shown to be old: {obstacle}");
            false
        }
    }
}

/// Findings for a `run` that exited with 0, although it did not really run and pass its tests.
///
/// What was the same at the `base` is not the work's doing, and is left out.
fn signs_of_a_false_pass(run: &TestRun, base: Option<&TestRun>) -> Vec<RawFinding> {
    let green_base = base.filter(|base| base.exit.passed());
    let mut findings = Vec::new();
    // A command may retry a flaky test, or may always have ignored some test's failure.
    let ignored = run.results.failing().filter(|id| {
        let is_flaky = run.results.get(id).is_some_and(|result| result.is_flaky);
        !is_flaky && green_base.is_none_or(|base| !base.results.is_failing(id))
    });
    let ignored: Vec<_> = ignored.collect();
    if let Some(first) = ignored.first() {
        let count = text::count(ignored.len(), "test");
        let message = format!("`verify` passed, although {count} failed, such as `{first}`.");
        findings.push(finding(FindingKind::FailureIgnored, message));
    }
    // An incomplete TAP stream or record may be how this project has always been.
    if run.results.has_died && base.is_some_and(|base| !base.results.has_died) {
        let message = "`verify` passed, although a test runner ended before its tests did.";
        findings.push(finding(FindingKind::EarlyExit, message.into()));
    } else if let Some(base) = base
        && base.results.are_known()
        && run.results.is_empty()
    {
        let ran = base.results.iter().filter(|(_, it)| it.status.has_run());
        let count = ran.count();
        if count > 0 {
            let message = format!(
                "`verify` ran {} at the base, and now Foreman sees it run none.",
                text::count(count, "test")
            );
            findings.push(finding(FindingKind::TestUndiscovered, message));
        }
    }
    findings
}

/// A finding about the run as a whole, which has no place in a file.
fn finding(kind: FindingKind, message: String) -> RawFinding {
    RawFinding {
        kind,
        path: String::new(),
        line: 1,
        message,
    }
}
