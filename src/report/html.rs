//! `report.html`: one page, with no script and nothing to fetch.

use anyhow::Result;
use askama::Template;

use super::{
    chart::svg,
    diff::ShownDiff,
    event_line,
    evidence::{self, Row, Tone},
    facts::facts,
    network,
    reviews::{Review, reviews},
    status::{self, DisplayStatus},
};
use crate::{
    model::{Decision, Finding, GateReport, Requirement, RunSummary, Saved},
    secrets::Redacted,
    text,
    timeline::Timeline,
};

const MAX_LOG_LINES: usize = 5000;

/// What the page's template is filled with.
#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    timeline: &'a Timeline,
    headline: String,
    /// The CSS class of the headline.
    class: &'static str,
    reason: &'a str,
    ending: Option<&'a RunSummary>,
    evidence: Vec<Row<'a>>,
    diff: ShownDiff<'a>,
    /// The line that would allow the refused hosts.
    allowed_hosts: Option<String>,
    reviews: Vec<Review<'a>>,
    chart: String,
    decisions: Vec<(u64, &'a Decision)>,
    saved: Option<&'a Saved>,
    facts: Vec<(&'static str, String)>,
    log: String,
}

impl Report<'_> {
    fn clock(&self, at_ms: &u64) -> String {
        text::clock(*at_ms)
    }

    fn citation<'r>(&self, requirement: &'r Requirement) -> Option<(&'static str, &'r Redacted)> {
        evidence::citation(requirement)
    }

    fn requirement_sign(&self, requirement: &Requirement) -> &'static str {
        evidence::requirement_sign(requirement)
    }

    fn requirement_tone(&self, requirement: &Requirement) -> Tone {
        Tone::of(requirement.met)
    }

    /// The CSS class of a finding.
    fn weight(&self, finding: &Finding) -> &'static str {
        let mut own = self.ending.iter().flat_map(|ending| &ending.findings);
        let is_a_finding = own.any(|it| std::ptr::eq(it, finding));
        if is_a_finding && finding.cleared.is_none() {
            "bad"
        } else {
            "waived"
        }
    }

    fn gate_state(&self, report: &GateReport) -> String {
        format!(
            "{} {}",
            status::gate_sign(report.state),
            status::gate_word(report.state)
        )
    }
}

/// `patch` is the work's, or empty.
pub fn html(timeline: &Timeline, patch: &[u8]) -> Result<String> {
    let endings = timeline.ending().into_iter();
    let findings: Vec<_> = endings
        .flat_map(|it| it.findings.iter().chain(it.remarks()))
        .collect();
    let log: Vec<_> = timeline
        .records
        .iter()
        .filter_map(event_line::line)
        .collect();
    let report = Report {
        timeline,
        headline: status::headline(timeline),
        // The colours are those of the gates' stored states.
        class: match DisplayStatus::of(timeline) {
            DisplayStatus::Finish => "open",
            DisplayStatus::Error | DisplayStatus::CheckFailed => "shut",
            _ => "waived",
        },
        reason: status::reason(timeline),
        ending: timeline.ending(),
        evidence: evidence::rows(timeline),
        diff: ShownDiff::new(patch, &findings),
        allowed_hosts: network::line_to_allow(timeline),
        reviews: reviews(timeline),
        chart: svg(timeline)?,
        decisions: timeline.interventions().collect(),
        saved: timeline
            .saved()
            .filter(|saved| !saved.changed_files.is_empty()),
        facts: facts(timeline),
        log: log[log.len().saturating_sub(MAX_LOG_LINES)..].join("\n"),
    };
    Ok(report.render()?)
}
