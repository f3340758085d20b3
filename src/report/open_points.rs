//! The open points of a run: what a person should still look at, worst first.
//!
//! Every report leads with them, and the result and the action's outputs have them for scripts.
//! They are a pure function of the run's timeline (its record of events), and decide nothing.
//!
//! The *verifier* is the agent that reviews the work, and a *probe* is its script for one claim,
//! which Foreman runs. A *finding* is something suspect in the change. It fails a *gate*, a
//! condition for FINISH, unless the verifier *clears* it or a person *waives* the gate. `verify` is
//! the user's test command.

use serde::Serialize;

use super::backing::Backing;
use crate::{
    model::{
        DependencyChanges, Event, Finding, FindingKind, Gate, GateReport, GateState, Inspection,
        Observed, Outcome, Overlap, PackageChange, Probe, ProbeOutcome, Proof, Requirement,
        RunSummary,
    },
    secrets::Redacted,
    timeline::Timeline,
};

/// What an open point is about, worst first. The names are a public contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum OpenPointKind {
    /// The run ended in no FINISH, and no other point says why.
    Unfinished,
    /// A finding that nobody has cleared or waived.
    Finding,
    RequirementNotMet,
    VerifyFails,
    /// The pushed work conflicts with the branch that it is for.
    Conflict,
    /// The pull request's diff has changes that are not the work.
    ForeignChanges,
    /// Another open pull request changes the same lines, or closes the same issue.
    Overlap,
    /// The worker left changes in a stash, a branch or a worktree.
    WorkElsewhere,
    /// A finding, or a gate that has none.
    Waived,
    Withdrawn,
    Cleared,
    Unconfirmed,
    /// A requirement with neither a probe nor a passing test behind it.
    RequirementNotRun,
    NoRequirements,
    SourceNotRun,
    /// A test that the work adds was skipped, or did not run.
    TestNotRun,
    /// A limit kept Foreman from checking a part of the change.
    OverALimit,
    /// `verify` fails, but only in tests that failed before the work.
    OldFailures,
    OlderDependency,
    NewDependency,
    FaultNearby,
    NeedlessChange,
}

/// One thing that a person should still look at.
#[derive(Clone, Debug, Serialize)]
pub struct OpenPoint {
    pub kind: OpenPointKind,
    /// What is open, in Foreman's own words.
    pub title: String,
    /// More of Foreman's words, such as who waived a gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The files, tests or packages that the point is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirement: Option<Requirement>,
}

impl OpenPoint {
    fn new(kind: OpenPointKind, title: &str) -> Self {
        Self {
            kind,
            title: title.into(),
            detail: None,
            names: Vec::new(),
            finding: None,
            requirement: None,
        }
    }

    fn naming(self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        let names = names.into_iter().map(|it| it.to_string()).collect();
        Self { names, ..self }
    }
}

/// The open points of a run, worst first. A run that should have ended in FINISH, and did not, has
/// at least one, so that a script cannot take an empty list for finished work.
pub fn open_points(timeline: &Timeline) -> Vec<OpenPoint> {
    let mut points = Vec::new();
    if let Some(ending) = timeline.ending() {
        let nothing_observed = Observed::default();
        let observed = ending.observed.as_ref().unwrap_or(&nothing_observed);
        points.extend(about_findings(ending, observed));
        points.extend(observed.requirements.iter().filter_map(about_a_requirement));
        points.extend(about_earlier_probes(observed, &points));
        points.extend(about_gates(ending, observed, &points));
        points.extend(about_failing_verify(ending, observed));
        points.extend(about_no_requirements(timeline, ending, observed));
        points.extend(about_unrun_source(timeline, ending));
        points.extend(observed.proof.iter().filter_map(about_unrun_tests));
        points.extend(about_limits(timeline, ending));
        points.extend(about_work_elsewhere(timeline, ending));
        points.extend(about_dependencies(&observed.dependencies));
        points.extend(about_the_merge(timeline, ending));
    }
    // A run in a person's own agent just ends, with no verdict.
    let outcome = timeline.ending().map(|ending| ending.outcome);
    let is_unfinished = !matches!(outcome, Some(Outcome::Finish | Outcome::Ended));
    if is_unfinished && points.is_empty() {
        points.push(OpenPoint::new(
            OpenPointKind::Unfinished,
            "The run did not end in FINISH",
        ));
    }
    points.sort_by_key(|point| point.kind);
    points
}

fn gate(ending: &RunSummary, gate: Gate) -> Option<&GateReport> {
    ending.gates.iter().find(|report| report.gate == gate)
}

fn about_findings(ending: &RunSummary, observed: &Observed) -> Vec<OpenPoint> {
    let findings = ending.findings.iter().chain(&observed.verifier_remarks);
    findings
        // An excerpt only points at a line of the tests' output, and is no fault in itself.
        .filter(|it| !it.treatment().is_an_excerpt && !repeats_a_requirement(it, observed))
        .map(|finding| about_a_finding(ending, finding))
        .collect()
}

/// Whether `finding` is the one that each unmet requirement draws. The requirement is the point.
fn repeats_a_requirement(finding: &Finding, observed: &Observed) -> bool {
    let mut unmet = observed.requirements.iter().filter(|it| !it.met);
    unmet.any(|it| it.as_a_finding().message == finding.message)
}

fn about_a_finding(ending: &RunSummary, finding: &Finding) -> OpenPoint {
    use OpenPointKind as Kind;

    let its_gate = finding.treatment().gate.and_then(|it| gate(ending, it));
    let state = its_gate.map(|report| report.state);
    let label = finding.label();
    let mut point = match finding.kind {
        FindingKind::Withdrawn => OpenPoint::new(Kind::Withdrawn, "Withdrawn by the verifier"),
        FindingKind::Unconfirmed => OpenPoint::new(Kind::Unconfirmed, "Unconfirmed objection"),
        FindingKind::FaultNearby => OpenPoint::new(Kind::FaultNearby, "Fault outside the job"),
        FindingKind::NeedlessChange => OpenPoint::new(Kind::NeedlessChange, "Needless change"),
        // A verifier may pass the work, and list an objection all the same.
        FindingKind::Verifier if state == Some(GateState::Passed) => {
            OpenPoint::new(Kind::Unconfirmed, "Objection that did not block")
        }
        // Format 1 has no reason for a clearance, so there only the gate shows it.
        _ if finding.cleared.is_some() || state == Some(GateState::Passed) => {
            OpenPoint::new(Kind::Cleared, &format!("Cleared finding ({label})"))
        }
        _ if state == Some(GateState::Waived) => OpenPoint {
            detail: its_gate.map(|report| report.detail.clone()),
            ..OpenPoint::new(Kind::Waived, &format!("Waived finding ({label})"))
        },
        FindingKind::Verifier => OpenPoint::new(Kind::Finding, name_of_a_fault(finding)),
        _ => OpenPoint::new(Kind::Finding, &format!("Finding ({label})")),
    };
    point.finding = Some(finding.clone());
    point
}

/// What to call a fault that the verifier found.
fn name_of_a_fault(finding: &Finding) -> &'static str {
    match finding.probe.as_deref().map(Probe::outcome) {
        Some(ProbeOutcome::Regression) => "Regression",
        _ => "Fault that the verifier found",
    }
}

fn about_a_requirement(requirement: &Requirement) -> Option<OpenPoint> {
    let (kind, title) = match Backing::of(requirement) {
        Backing::NotMet => (OpenPointKind::RequirementNotMet, "Requirement not met"),
        Backing::OnlyRead => (
            OpenPointKind::RequirementNotRun,
            "Requirement with no probe or passing test",
        ),
        Backing::Shown | Backing::Kept | Backing::PassingProbe | Backing::PassingTest => {
            return None;
        }
    };
    Some(OpenPoint {
        requirement: Some(requirement.clone()),
        ..OpenPoint::new(kind, title)
    })
}

/// A point for each probe of an earlier review that now fails or counts for nothing, unless one of
/// `points` or a requirement has it already.
fn about_earlier_probes(observed: &Observed, points: &[OpenPoint]) -> Vec<OpenPoint> {
    let findings = points.iter().filter_map(|point| point.finding.as_ref());
    let of_findings = findings.filter_map(|it| it.probe.as_deref());
    let of_requirements = observed.requirements.iter().flat_map(|it| &it.probe);
    let shown: Vec<_> = of_findings.chain(of_requirements).collect();
    let mut others = Vec::new();
    for probe in &observed.probes {
        let (kind, title) = match probe.discarded {
            _ if shown.iter().any(|it| it.script == probe.script) => continue,
            Some(_) => (OpenPointKind::Unconfirmed, "Earlier probe with no result"),
            None if probe.fails() => (OpenPointKind::Finding, "Failing probe"),
            None => continue,
        };
        let (no_path, claim) = (Redacted::default(), probe.claim.clone());
        let mut finding = Finding::new(FindingKind::Verifier, no_path, 1, claim);
        finding.probe = Some(Box::new(probe.clone()));
        others.push(OpenPoint {
            finding: Some(finding),
            ..OpenPoint::new(kind, title)
        });
    }
    others
}

/// A point for each waived gate that has no waived finding among `points` to stand for it.
fn about_gates(ending: &RunSummary, observed: &Observed, points: &[OpenPoint]) -> Vec<OpenPoint> {
    let waived = points.iter().filter(|it| it.kind == OpenPointKind::Waived);
    let with_a_finding: Vec<_> = waived
        .filter_map(|point| point.finding.as_ref()?.treatment().gate)
        .collect();
    let mut others = Vec::new();
    for report in &ending.gates {
        if report.state == GateState::Waived && !with_a_finding.contains(&report.gate) {
            let title = format!("“{}” is waived", report.gate.title());
            let mut point = OpenPoint::new(OpenPointKind::Waived, &title);
            point.detail = Some(report.detail.clone());
            if report.gate == Gate::Verify {
                point.names = failures(ending, observed);
            }
            others.push(point);
        }
    }
    others
}

fn about_failing_verify(ending: &RunSummary, observed: &Observed) -> Option<OpenPoint> {
    let has_failed = observed.after.as_ref().is_some_and(|it| !it.exit.passed());
    let point = match gate(ending, Gate::Verify)?.state {
        GateState::Failed => OpenPoint::new(OpenPointKind::VerifyFails, "`verify` does not pass"),
        GateState::Passed | GateState::NotChecked if has_failed => OpenPoint::new(
            OpenPointKind::OldFailures,
            "`verify` fails, in tests that failed before too",
        ),
        _ => return None,
    };
    let mut point = point.naming(failures(ending, observed));
    let tests = observed.after.as_ref().and_then(|run| run.tests.as_ref());
    if let Some(tests) = tests.filter(|it| it.failing_names() > it.failing.len()) {
        point.detail = Some(format!(
            "Of {} failures, these are the first.",
            tests.failed
        ));
    }
    Some(point)
}

/// The tests that fail on the work, or else the lines of the work that `verify`'s output points at.
fn failures(ending: &RunSummary, observed: &Observed) -> Vec<String> {
    let tests = observed.after.as_ref().and_then(|run| run.tests.as_ref());
    if let Some(tests) = tests.filter(|tests| !tests.failing.is_empty()) {
        return tests.failing.iter().map(ToString::to_string).collect();
    }
    let findings = ending.findings.iter();
    let excerpts = findings.filter(|it| it.treatment().is_an_excerpt);
    excerpts.map(ToString::to_string).collect()
}

/// Only finished work is expected to have a list of requirements, and only if it could have a
/// verifier.
fn about_no_requirements(
    timeline: &Timeline,
    ending: &RunSummary,
    observed: &Observed,
) -> Option<OpenPoint> {
    let are_expected = ending.outcome == Outcome::Finish
        && timeline.start.mode.allows_verifier()
        && timeline.has_changes();
    (are_expected && observed.requirements.is_empty()).then(|| OpenPoint {
        detail: Some("Compare the change with the job yourself.".into()),
        ..OpenPoint::new(OpenPointKind::NoRequirements, "No requirement was listed")
    })
}

fn about_unrun_source(timeline: &Timeline, ending: &RunSummary) -> Option<OpenPoint> {
    let observed = ending.observed.as_ref()?;
    if timeline.start.settings.verify.is_none() && timeline.has_changes() {
        let title = "No tests were run, because no `verify` is set";
        return Some(OpenPoint::new(OpenPointKind::SourceNotRun, title));
    }
    let mut paths = Vec::new();
    if let Some(proof) = &observed.proof {
        paths.extend(&proof.unrun_source);
        paths.extend(proof.unrun.iter().flat_map(|it| &it.paths));
    }
    paths.sort();
    paths.dedup();
    let title = "Source that `verify` was not seen to run";
    (!paths.is_empty()).then(|| OpenPoint::new(OpenPointKind::SourceNotRun, title).naming(paths))
}

fn about_unrun_tests(proof: &Proof) -> Option<OpenPoint> {
    let point = OpenPoint::new(
        OpenPointKind::TestNotRun,
        "New tests that were not seen to pass",
    );
    (!proof.unrun_tests.is_empty()).then(|| point.naming(&proof.unrun_tests))
}

fn last_inspection(timeline: &Timeline) -> Option<&Inspection> {
    timeline.last(|event| match event {
        Event::Inspected(inspection) => Some(&**inspection),
        _ => None,
    })
}

/// A point for each part of the change that a limit kept Foreman from checking.
fn about_limits(timeline: &Timeline, ending: &RunSummary) -> Vec<OpenPoint> {
    // If the ending has no results, the last inspection was of earlier work.
    let inspection = last_inspection(timeline).filter(|_| ending.observed.is_some());
    let gaps = inspection.iter().flat_map(|it| &it.over_a_limit);
    gaps.map(|gap| OpenPoint {
        detail: Some(gap.to_string()),
        ..OpenPoint::new(OpenPointKind::OverALimit, "Not fully checked")
    })
    .collect()
}

/// A point for each piece of work that a FINISH does not deliver. It may be an experiment that
/// failed, or a part of the job.
fn about_work_elsewhere(timeline: &Timeline, ending: &RunSummary) -> Vec<OpenPoint> {
    let inspection = last_inspection(timeline).filter(|_| ending.outcome == Outcome::Finish);
    let notes = inspection.into_iter().flat_map(Inspection::work_elsewhere);
    notes
        .map(|note| OpenPoint {
            detail: Some(note.message.to_string()),
            ..OpenPoint::new(OpenPointKind::WorkElsewhere, "Not part of the work")
        })
        .collect()
}

/// What stands between finished work and its merge, as that was seen after the push.
fn about_the_merge(timeline: &Timeline, ending: &RunSummary) -> Vec<OpenPoint> {
    use OpenPointKind as Kind;

    let (Outcome::Finish, Some(saved)) = (ending.outcome, timeline.saved()) else {
        return Vec::new();
    };
    let merge = &saved.mergeability;
    let mut points = vec![
        OpenPoint::new(Kind::Conflict, "Conflict with the base").naming(&merge.conflicts),
        OpenPoint::new(Kind::ForeignChanges, "Changes that are not the work")
            .naming(&merge.foreign_files),
    ];
    points.retain(|point| !point.names.is_empty());
    points.extend(merge.overlaps.iter().map(about_an_overlap));
    points
}

fn about_an_overlap(overlap: &Overlap) -> OpenPoint {
    let shared = match (overlap.closes_the_same_issue, overlap.places.is_empty()) {
        (true, true) => "closes the same issue",
        (true, false) => "closes the same issue, and changes the same lines",
        (false, _) => "changes the same lines",
    };
    let title = format!("Pull request #{} {shared}", overlap.pull);
    OpenPoint::new(OpenPointKind::Overlap, &title).naming(&overlap.places)
}

/// One point for the packages that are older now, and one for those that are new.
fn about_dependencies(changes: &DependencyChanges) -> Vec<OpenPoint> {
    let (older, others): (Vec<&PackageChange>, Vec<_>) =
        changes.packages.iter().partition(|it| it.is_older);
    let new = others.into_iter().filter(|it| it.before.is_none());
    let mut points = vec![
        OpenPoint::new(OpenPointKind::OlderDependency, "Older dependency").naming(older),
        OpenPoint::new(OpenPointKind::NewDependency, "New dependency").naming(new),
    ];
    points.retain(|point| !point.names.is_empty());
    points
}
