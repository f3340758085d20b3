//! `report.html`: a whole run on one page, with no script and nothing to fetch.
//!
//! It is written into the run's directory at the end of the run, beside the chart `timeline.svg`.
//! This file gathers the parts from the run's timeline (its record of events), and
//! `templates/report.html` lays them out.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use askama::Template;

use super::{
    chart::svg,
    diff::{ShownDiff, read_patch},
    event_line,
    facts::{self, RunFact},
    outline::{OutsideText, ReportSection, fits_on_a_line},
    reviews::{ReviewedReply, reviews},
    sections,
    status::{self, DisplayStatus},
};
use crate::{
    model::{Action, Decision, Finding, GateReport, Rule, RunSummary, Saved},
    text,
    timeline::Timeline,
};

pub const HTML_FILE: &str = "report.html";
const SVG_FILE: &str = "timeline.svg";
/// The page shows only this many lines of the log, from its end.
const MAX_LOG_LINES: usize = 5000;

/// What the page's template is filled with.
#[derive(Template)]
#[template(path = "report.html")]
struct HtmlPage<'a> {
    timeline: &'a Timeline,
    headline: String,
    /// The CSS class of the headline.
    class: &'static str,
    reason: &'a str,
    /// The summary of the result, or `None` if the run is still going or was killed.
    ending: Option<&'a RunSummary>,
    /// The open points, the requirements and what Foreman checked.
    sections: Vec<ReportSection>,
    /// Each decision that sent the worker back to its work, with its time.
    sent_back: Vec<(u64, &'a Decision)>,
    diff: ShownDiff<'a>,
    /// The workflow input that would allow the hosts that a restricted network refused.
    allowed_hosts: Option<String>,
    /// The checks of each reply, in a run that watched a person's own agent through a plugin.
    reviews: Vec<ReviewedReply<'a>>,
    chart: String,
    /// Each decision that did something, with its time in milliseconds since the start.
    decisions: Vec<(u64, &'a Decision)>,
    /// The work that was saved, if it changes any file.
    saved: Option<&'a Saved>,
    /// The entries at the foot of the page, such as the cost and the time.
    facts: Vec<RunFact>,
    log: String,
}

impl HtmlPage<'_> {
    fn clock(&self, at_ms: &u64) -> String {
        text::clock(*at_ms)
    }

    /// Whether `decision` sent the worker back for something about its work. A run in a person's
    /// own agent shows that with each review.
    fn sends_back(timeline: &Timeline, decision: &Decision) -> bool {
        decision.action == Action::ResumeWorker
            && decision.rule != Rule::ProviderOutage
            && !timeline.start.mode.is_attached()
    }

    /// The CSS class of a finding, a fault in the work: red if it stands, and amber if the
    /// reviewing agent cleared it or it is only a remark, which holds nothing back.
    fn weight(&self, finding: &Finding) -> &'static str {
        // Remarks are of the same type as findings, and differ only in the list that holds them.
        let mut own = self.ending.iter().flat_map(|ending| &ending.findings);
        let is_a_finding = own.any(|it| std::ptr::eq(it, finding));
        if is_a_finding && finding.cleared.is_none() {
            "bad"
        } else {
            "waived"
        }
    }

    /// The sign and the word for how a gate, a condition for finishing, came out.
    fn gate_state(&self, report: &GateReport) -> String {
        format!(
            "{} {}",
            status::gate_sign(report.state),
            status::gate_word(report.state)
        )
    }
}

/// Renders the page. `patch` is the work's patch, or is empty.
pub fn html(timeline: &Timeline, patch: &[u8]) -> Result<String> {
    let endings = timeline.ending().into_iter();
    let findings: Vec<_> = endings
        .flat_map(|it| it.findings.iter().chain(it.remarks()))
        .collect();
    let mut log: Vec<_> = timeline
        .records
        .iter()
        .filter_map(event_line::line)
        .collect();
    if log.len() > MAX_LOG_LINES {
        let left_out = log.len() - MAX_LOG_LINES;
        let notice = format!("[{left_out} earlier lines are only in timeline.jsonl]");
        log.splice(..left_out, [notice]);
    }
    let report = HtmlPage {
        timeline,
        headline: status::headline(timeline),
        // The style sheet names its colours after the stored states of a gate: `open` is green,
        // `shut` red and `waived` amber.
        class: match DisplayStatus::of(timeline) {
            DisplayStatus::Finish if status::is_settled(timeline) => "open",
            DisplayStatus::Error | DisplayStatus::CheckFailed => "shut",
            _ => "waived",
        },
        reason: status::reason(timeline),
        ending: timeline.ending(),
        sections: sections::all(timeline),
        sent_back: timeline
            .interventions()
            .filter(|(_, decision)| HtmlPage::sends_back(timeline, decision))
            .collect(),
        diff: ShownDiff::new(patch, &findings),
        allowed_hosts: facts::line_to_allow(timeline),
        reviews: reviews(timeline),
        chart: svg(timeline)?,
        decisions: timeline.interventions().collect(),
        saved: timeline
            .saved()
            .filter(|saved| !saved.changed_files.is_empty()),
        facts: facts::facts(timeline),
        log: log.join("\n"),
    };
    Ok(report.render()?)
}

/// Writes the page and the chart into `run_dir`.
pub fn write_files(timeline: &Timeline, run_dir: &Path) -> Result<()> {
    let page = html(timeline, &read_patch(run_dir))?;
    for (name, content) in [(SVG_FILE, svg(timeline)?), (HTML_FILE, page)] {
        let path = run_dir.join(name);
        fs::write(&path, content).with_context(|| {
            format!("cannot write {}: check the free disk space", path.display())
        })?;
    }
    Ok(())
}
