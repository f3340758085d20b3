//! `report.html`: one page, with no script and nothing to fetch.

use anyhow::Result;
use askama::Template;

use super::{
    chart::svg,
    event_line,
    facts::facts,
    status::{self, DisplayStatus},
};
use crate::{
    model::{Decision, GateReport, RunSummary, Saved},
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

    fn gate_state(&self, report: &GateReport) -> String {
        format!(
            "{} {}",
            status::gate_sign(report.state),
            status::gate_word(report.state)
        )
    }
}

pub fn html(timeline: &Timeline) -> Result<String> {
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
