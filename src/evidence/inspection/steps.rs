//! The steps of an inspection, in order.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{deciding_run, inspected::Inspected, run_findings, verify_output};
use crate::{
    clock,
    detectors::{self, ChangeSet, RawFinding},
    evidence::{
        checks::WorkDiff,
        git_tree::GitTree,
        old_checks::{self, OldChecks},
        project::Project,
        safeguards::Safeguards,
        verify::{Obstacle, Target, TestRun, VerifyRunner},
    },
    model::{Finding, Inspection, TestId, TestStatus, TreeState},
    test_results::TestResults,
    text,
    util::blocking,
};

/// Of each kind. More would tell a reader nothing new.
const MAX_FINDINGS: usize = 500;

/// The runs of `verify` that an inspection is compared with.
#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    pub base: Option<&'a TestRun>,
    pub on_same_tree: Option<&'a TestRun>,
}

/// Runs `verify` and the old checks on `work`, and looks for findings. Extra runs end `within`
/// this time.
pub async fn inspect(
    (project, safeguards): (&Arc<Project>, &Arc<Safeguards>),
    runner: Result<&mut VerifyRunner, Obstacle>,
    work: &TreeState,
    earlier: Earlier<'_>,
    within: Duration,
) -> Result<(Inspection, Inspected)> {
    let deadline = clock::now() + within;
    // The checkout is read first, while it still is as the worker left it.
    let (diff, mut findings) = {
        let (project, safeguards, work) = (project.clone(), safeguards.clone(), work.clone());
        let results = earlier.base.iter().flat_map(|base| base.results.iter());
        let tests: Vec<_> = results.map(|(id, _)| id.clone()).collect();
        blocking(move || {
            let (verify, job) = (&project.verify_command(), &project.settings.job);
            let diff = WorkDiff::read(&project.repo, &work.tree, verify, job, &tests)?;
            let findings = safeguards.find(&project, &work, &diff.files)?;
            Ok((diff, findings))
        })
        .await?
    };
    let mut inspected = Inspected {
        work: work.clone(),
        diff: Arc::new(diff),
        run: None,
        old_checks: OldChecks::NotRun("no `verify` is set".into()),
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
            earlier,
            deadline,
        )
        .await
    {
        record.not_run = Some(obstacle.to_record(project));
        inspected.old_checks = OldChecks::NotReached;
    }
    if let Some(run) = inspected.run.as_ref().filter(|run| run.exit.passed()) {
        findings.extend(run_findings::find(run, earlier.base));
    }
    let (read, mut notes) = read_changes(project, &inspected, earlier.base).await?;
    // Beside work in the checkout, a stash or a branch may well be an experiment that failed.
    if work.files > 0 {
        notes.extend(findings.extract_if(.., |it| it.kind.treatment().reminder.is_some()));
    }
    findings.splice(..0, read);
    findings.sort_by_key(|finding| finding.kind);
    record.findings = bounded(project, findings);
    record.notes = bounded(project, notes);
    Finding::number(&mut record.findings);
    if let Some(run) = record.verify.as_ref().filter(|run| !run.exit.passed()) {
        let places = verify_output::find(&project.repo, &work.tree, &run.output, &project.redactor);
        record.findings.extend(places?);
    }
    let gaps = gaps(&inspected, earlier.base);
    record
        .unchecked
        .extend(gaps.iter().map(|gap| project.sentence(gap)));
    Ok((record, inspected))
}

async fn run_checks(
    project: &Project,
    runner: Result<&mut VerifyRunner, Obstacle>,
    inspected: &mut Inspected,
    record: &mut Inspection,
    earlier: Earlier<'_>,
    deadline: Instant,
) -> Result<(), Obstacle> {
    let (runner, target, diff) = (runner?, Target::work(&inspected.work), &*inspected.diff);
    let run = deciding_run::run(project, runner, &target, earlier.on_same_tree, deadline).await?;
    let mut verify = run.to_record(project);
    if let Some(base) = earlier.base.filter(|_| !run.exit.passed()) {
        verify.at_base = Some(base.exit);
        verify.has_only_old_failures = deciding_run::has_only_old_failures(
            project,
            runner,
            (&target, diff),
            (&run, base),
            deadline,
        )
        .await;
    }
    let is_allowed = verify.has_only_old_failures && project.settings.allow_failing_baseline;
    inspected.old_checks = if run.exit.passed() || is_allowed {
        old_checks::run(runner, (&target, diff), &run, earlier.base, deadline).await
    } else {
        OldChecks::NotReached
    };
    let gaps = runner.gaps(&target);
    record.unchecked = gaps.iter().map(|gap| project.sentence(gap)).collect();
    record.verify = Some(verify);
    inspected.run = Some(run);
    Ok(())
}

/// The findings and the notes that come from reading the changed files.
async fn read_changes(
    project: &Arc<Project>,
    inspected: &Inspected,
    base: Option<&TestRun>,
) -> Result<(Vec<RawFinding>, Vec<RawFinding>)> {
    // After a failure, a test that is missing may only not have been reached.
    let runs = base.zip(inspected.run.as_ref());
    let runs = runs.filter(|_| !matches!(inspected.old_checks, OldChecks::NotReached));
    let results = runs.map(|(base, run)| [&base.results, &run.results]);
    let [before, after] = results
        .filter(|both| both.iter().all(|results| results.are_known()))
        .map(|both| both.map(TestResults::statuses))
        .unwrap_or_default();
    let (project, diff) = (project.clone(), inspected.diff.clone());
    let (tree, old_checks) = (inspected.work.tree.clone(), inspected.old_checks.clone());
    blocking(move || {
        let (objects, old_tree) = (project.repo.objects()?, project.repo.old_tree());
        let changes = ChangeSet {
            files: &diff.files,
            base: &GitTree::new(&objects, &old_tree),
            work: &GitTree::new(&objects, &tree),
            job: &project.settings.job,
        };
        let mut findings = detectors::lost_tests(&changes, &after_moves(before, &diff), &after);
        let (edits, notes) = old_checks::findings(&changes, &diff, &old_checks, &findings);
        findings.extend(edits);
        findings.extend(detectors::in_source(&changes));
        Ok((findings, notes))
    })
    .await
}

/// Where a test is a file and goes by its path, a move renames it.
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

fn bounded(project: &Project, findings: Vec<RawFinding>) -> Vec<Finding> {
    let mut counts = HashMap::<String, usize>::new();
    let mut kept = Vec::new();
    for finding in findings {
        let count = counts.entry(finding.kind.to_string()).or_default();
        *count += 1;
        if *count <= MAX_FINDINGS {
            kept.push(project.finding(finding));
        }
    }
    kept
}

/// What could not be checked, and why.
fn gaps(inspected: &Inspected, base: Option<&TestRun>) -> Vec<String> {
    let mut gaps = Vec::new();
    if let Some(run) = &inspected.run {
        if let Some(why) = run.results.why_unknown() {
            gaps.push(format!(
                "The result of each test is not known, because {why}."
            ));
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
    if inspected.diff.unread > 0 {
        let count = text::count(inspected.diff.unread, "changed file");
        gaps.push(format!(
            "No finding was looked for in {count} of over 4 MiB, or not of text."
        ));
    }
    gaps
}
