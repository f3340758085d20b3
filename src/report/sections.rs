//! What every report says about the work, in order: the open points, each requirement with what
//! was run for it, what was fixed, what Foreman checked, and notes.
//!
//! An *open point* is what a person should still look at. The *verifier* is the agent that reviews
//! the work, and a *probe* is its script for one claim, which Foreman runs on the old code and on
//! the work. A *finding* is something suspect in the change.

use super::{
    backing::Backing,
    evidence,
    open_points::{OpenPoint, OpenPointKind, open_points},
    outline::{ReportEntry, ReportLine, ReportSection, Tone},
};
use crate::{
    model::{
        Event, Finding, FindingKind, Observed, Probe, ProbeFault, ProbeOutcome, ProbeRun,
        Requirement,
    },
    timeline::Timeline,
};

/// The heading of the section on what Foreman ran.
pub(super) const CHECKED: &str = "What Foreman checked";
/// The most files, tests or packages that one open point names.
const MAX_NAMES: usize = 10;

/// The section on the open points. It may have no entry.
pub(super) fn open(timeline: &Timeline) -> ReportSection {
    let mut points = open_points(timeline);
    // The heading of every report says so already.
    points.retain(|point| point.kind != OpenPointKind::Unfinished);
    ReportSection {
        title: "Open points",
        entries: points.iter().map(open_point).collect(),
    }
}

/// The sections that follow the open points, without those that have no entry.
pub(super) fn after_the_open_points(timeline: &Timeline) -> Vec<ReportSection> {
    let Some(ending) = timeline.ending() else {
        return Vec::new();
    };
    let nothing_observed = Observed::default();
    let observed = ending.observed.as_ref().unwrap_or(&nothing_observed);
    let gap = |gap: &String| ReportEntry::new(Tone::Neutral, "", ReportLine::own(gap));
    // A gap that is an open point has been shown already.
    let points = open_points(timeline);
    let mut gaps = ending.unchecked.clone();
    gaps.retain(|gap| points.iter().all(|it| it.detail.as_ref() != Some(gap)));
    let mut sections = vec![
        section("Requirements", &observed.requirements, requirement),
        section("Caught by a probe, and fixed", &observed.fixed, |it| {
            fixed(timeline, it)
        }),
        ReportSection {
            title: CHECKED,
            entries: evidence::entries(timeline, ending, observed),
        },
        section("Lines that no test protects", observed.unprotected(), note),
        section("Notes on changed checks", &observed.notes, note),
        section("What nobody checked", &gaps, gap),
    ];
    sections.retain(|section| !section.entries.is_empty());
    sections
}

/// Every section that has an entry.
pub(super) fn all(timeline: &Timeline) -> Vec<ReportSection> {
    let open = Some(open(timeline)).filter(|section| !section.entries.is_empty());
    let rest = after_the_open_points(timeline);
    open.into_iter().chain(rest).collect()
}

fn section<T>(
    title: &'static str,
    items: &[T],
    entry: impl Fn(&T) -> ReportEntry,
) -> ReportSection {
    ReportSection {
        title,
        entries: items.iter().map(entry).collect(),
    }
}

fn open_point(point: &OpenPoint) -> ReportEntry {
    let tone = match point.kind {
        OpenPointKind::Finding | OpenPointKind::RequirementNotMet | OpenPointKind::VerifyFails => {
            Tone::Bad
        }
        _ => Tone::Doubtful,
    };
    let mut entry = ReportEntry::new(tone, &point.title, ReportLine::default());
    let detail = point.detail.as_deref().map(ReportLine::own);
    if let Some(finding) = &point.finding {
        entry.first = ReportLine::prose("", finding);
        entry.details.extend(detail);
        entry.details.extend(about_a_finding(finding));
    } else if let Some(requirement) = &point.requirement {
        entry.first = ReportLine::prose("", &requirement.text);
        entry.details = support(requirement);
    } else if let (None, [only]) = (&detail, point.names.as_slice()) {
        entry.first = ReportLine::name("", only);
    } else {
        entry.first = detail.unwrap_or_default();
        entry = entry.naming(&point.names, MAX_NAMES);
    }
    entry
}

/// Why `finding` was set aside, and how far the verifier's claim in it was run.
fn about_a_finding(finding: &Finding) -> Vec<ReportLine> {
    let mut lines = Vec::new();
    if let Some(reason) = &finding.cleared {
        let words = match finding.kind {
            FindingKind::Withdrawn => "Its reason:",
            _ => "Cleared by the verifier:",
        };
        lines.push(ReportLine::prose(words, reason));
    }
    let claims_a_fault = matches!(
        finding.kind,
        FindingKind::Verifier | FindingKind::Unconfirmed | FindingKind::FaultNearby
    );
    match &finding.probe {
        Some(probe) => lines.extend(probe_lines(probe)),
        None if claims_a_fault => lines.push(ReportLine::own("Read, and not run.")),
        None => {}
    }
    lines
}

fn requirement(requirement: &Requirement) -> ReportEntry {
    let backing = Backing::of(requirement);
    let (tone, sign) = match backing {
        Backing::Shown | Backing::Kept | Backing::PassingProbe | Backing::PassingTest => {
            (Tone::Good, "✓")
        }
        Backing::OnlyRead => (Tone::Doubtful, "?"),
        Backing::NotMet => (Tone::Bad, "✗"),
    };
    let text = ReportLine::prose("", &requirement.text);
    let mut entry = ReportEntry::new(tone, backing.label(), text);
    entry.sign = sign;
    // Any other is an open point, and has its details there.
    if tone == Tone::Good {
        entry.details = support(requirement);
    }
    entry
}

/// The probe of `requirement`, and the test or else the line that the verifier cites for it.
fn support(requirement: &Requirement) -> Vec<ReportLine> {
    let mut lines = Vec::new();
    if let Some(probe) = &requirement.probe {
        lines.extend(probe_lines(probe));
        if probe.outcome() == ProbeOutcome::Shown && !probe.is_proof {
            lines.push(ReportLine::own(
                "That is no proof of new behaviour: a new name or a changed test may be all that it needs.",
            ));
        }
    }
    lines.extend(match (&requirement.test, &requirement.line) {
        (Some(test), _) if requirement.test_passed => {
            Some(ReportLine::name("Foreman saw this test pass:", test))
        }
        (_, Some(line)) => Some(ReportLine::name("The verifier cites", line)),
        (Some(test), None) => Some(ReportLine::name(
            "Foreman did not see the cited test pass:",
            test,
        )),
        (None, None) => None,
    });
    lines
}

/// The script of `probe`, and what it did on the old code and on the work.
fn probe_lines(probe: &Probe) -> Vec<ReportLine> {
    match (probe.discarded, &probe.after) {
        (Some(fault), _) => {
            let why = format!("Its probe counts for nothing, because {fault}");
            // These scripts are not fit to post.
            if matches!(fault, ProbeFault::Secret | ProbeFault::TooLong) {
                return vec![ReportLine::own(&format!("{why}."))];
            }
            vec![ReportLine::script(&format!("{why}:"), &probe.script)]
        }
        (None, None) => vec![ReportLine::script("Its probe was not run:", &probe.script)],
        (None, after) if probe.before == *after => vec![
            ReportLine::script("Probe:", &probe.script),
            probe_run("On the old code and on the work", after.as_ref()),
        ],
        (None, after) => vec![
            ReportLine::script("Probe:", &probe.script),
            probe_run("On the old code", probe.before.as_ref()),
            probe_run("On the work", after.as_ref()),
        ],
    }
}

fn probe_run(place: &str, run: Option<&ProbeRun>) -> ReportLine {
    let Some(ProbeRun { exit, output }) = run else {
        return ReportLine::own(&format!("{place} it was not run."));
    };
    if output.trim().is_empty() {
        return ReportLine::own(&format!("{place} it {exit}, and printed nothing."));
    }
    ReportLine::output(&format!("{place} it {exit}:"), output)
}

/// A fault of an earlier turn, with its probe, which failed then and passes now.
fn fixed(timeline: &Timeline, finding: &Finding) -> ReportEntry {
    let mut entry = ReportEntry::new(Tone::Good, "Fixed", ReportLine::prose("", finding));
    entry.sign = "✓";
    let Some(probe) = &finding.probe else {
        return entry;
    };
    let failure = timeline.last(|event| match event {
        Event::Probed(results) => {
            let mut failing = results.probes.iter().filter(|it| it.fails());
            failing.find(|it| it.script == probe.script)?.after.as_ref()
        }
        _ => None,
    });
    entry
        .details
        .push(ReportLine::script("Probe:", &probe.script));
    if failure.is_some() {
        entry.details.push(probe_run("Before the fix", failure));
    }
    entry.details.push(probe_run("Now", probe.after.as_ref()));
    entry
}

fn note(finding: &Finding) -> ReportEntry {
    ReportEntry::new(Tone::Neutral, "", ReportLine::prose("", finding))
}
