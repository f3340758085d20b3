//! `report.html`: one page, with no script and nothing to fetch.

use anyhow::Result;
use askama::Template;

use super::{
    svg, terminal,
    view::{self, Verdict, clock, gate_sign},
};
use crate::{
    model::{Decision, Ending, Saved},
    timeline::Timeline,
};

const MOST_LOG_LINES: usize = 5000;

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    timeline: &'a Timeline,
    headline: String,
    class: &'static str,
    reason: &'a str,
    ending: Option<&'a Ending>,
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
        class: match Verdict::of(timeline) {
            Verdict::Finish => "open",
            Verdict::Error | Verdict::CheckFailed => "shut",
            _ => "waived",
        },
        reason: view::reason(timeline),
        ending: timeline.ending(),
        chart: svg(timeline)?,
        decisions: timeline.interventions().collect(),
        saved: timeline.saved().filter(|saved| !saved.changed_files.is_empty()),
        facts: view::facts(timeline),
        log: log[log.len().saturating_sub(MOST_LOG_LINES)..].join("\n"),
    };
    Ok(report.render()?)
}
