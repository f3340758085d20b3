//! `report.html`: one page, with no script and nothing to fetch.

use anyhow::Result;
use askama::Template;

use super::{
    svg, terminal,
    view::{self, DisplayStatus, clock, gate_sign},
};
use crate::{
    model::{Decision, RunSummary, Saved},
    timeline::Timeline,
};

const MAX_LOG_LINES: usize = 5000;

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    timeline: &'a Timeline,
    headline: String,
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
        clock(*at_ms)
    }

    fn sign(&self, report: &crate::model::GateReport) -> String {
        let (sign, word) = gate_sign(report.state);
        format!("{sign} {word}")
    }
}

pub fn html(timeline: &Timeline) -> Result<String> {
    let log: Vec<_> = timeline.records.iter().filter_map(terminal::line).collect();
    let report = Report {
        timeline,
        headline: view::headline(timeline),
        class: match DisplayStatus::of(timeline) {
            DisplayStatus::Finish => "open",
            DisplayStatus::Error | DisplayStatus::CheckFailed => "shut",
            _ => "waived",
        },
        reason: view::reason(timeline),
        ending: timeline.ending(),
        chart: svg(timeline)?,
        decisions: timeline.interventions().collect(),
        saved: timeline
            .saved()
            .filter(|saved| !saved.changed_files.is_empty()),
        facts: view::facts(timeline),
        log: log[log.len().saturating_sub(MAX_LOG_LINES)..].join("\n"),
    };
    Ok(report.render()?)
}
