//! Shows a run on stderr: a line for each event as it happens, and a summary at the end.
//!
//! The supervisor hands each event to a [`LiveView`]. On a terminal that also keeps a panel of the
//! judge's answers, which are a model's probabilities that the agent is stuck, is done, and so on.
//! All output goes through a queue, so a terminal that blocks never holds up the run.
//!
//! A gate is a condition for finishing, and a finding is a fault in the work that makes one fail.
//! The timeline is the run's record of events.

use std::{collections::VecDeque, io::Write, time::Duration};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};

use super::{
    event_line, evidence,
    series::sparkline,
    status::{self, DisplayStatus},
};
use crate::{
    logging::terminal,
    model::{Answers, Event, GateState, Question, QuestionKind, Record, RunSummary},
    text::{self, escape},
    timeline::Timeline,
};

/// How many rounds of the judge's answers the panel's sparklines cover.
const ASSESSMENTS_SHOWN: usize = 30;
const MAX_FINDINGS: usize = 20;
/// The most tests that one row of the evidence names.
const MAX_TESTS: usize = 5;
const MAX_QUOTE_BYTES: usize = 1500;

/// Shows a run as it goes. On a terminal, the judge's latest answers stay below the lines.
pub struct LiveView {
    /// The spinner and the rows of answers. It is hidden when stderr is not a terminal.
    panel: ProgressBar,
    questions: Vec<Question>,
    /// The judge's latest rounds of answers, newest first.
    answers: VecDeque<Answers>,
}

impl Default for LiveView {
    fn default() -> Self {
        let look = ProgressStyle::with_template("\n{spinner} {elapsed_precise}{msg}")
            .expect("the template is valid");
        let panel = ProgressBar::new_spinner().with_style(look);
        if !panel.is_hidden() {
            panel.enable_steady_tick(Duration::from_millis(200));
        }
        Self {
            panel,
            questions: Vec::new(),
            answers: VecDeque::new(),
        }
    }
}

impl LiveView {
    /// Shows one event of the run.
    pub fn show(&mut self, record: &Record) {
        match &record.event {
            Event::Started(start) => self.questions.clone_from(&start.questions),
            Event::Assessed(assessment) => self.update_panel(&assessment.judgement.answers),
            _ => {}
        }
        let Some(line) = event_line::line(record) else {
            return;
        };
        let line = match record.event {
            Event::Decided(_) => style(line).bold(),
            Event::Output { .. } | Event::ToolStarted { .. } | Event::ToolFinished { .. } => {
                style(line).dim()
            }
            _ => style(line),
        };
        let line = format!("{}\n", line.for_stderr());
        // A closed terminal is no reason to end a run.
        self.with_panel(move |panel| {
            panel.suspend(|| std::io::stderr().write_all(line.as_bytes()).ok());
        });
    }

    /// Queues `draw` behind the other output, since drawing the panel may block like any write.
    fn with_panel(&self, draw: impl FnOnce(ProgressBar) + Send + 'static) {
        let panel = self.panel.clone();
        terminal::enqueue(move || draw(panel));
    }

    fn update_panel(&mut self, latest: &Answers) {
        self.answers.truncate(ASSESSMENTS_SHOWN - 1);
        self.answers.push_front(latest.clone());
        let rows: String = self
            .questions
            .iter()
            .map(|question| self.row(question, latest))
            .collect();
        self.with_panel(|panel| panel.set_message(rows));
    }

    /// The panel's row for one question: red for a sign of trouble that reaches its threshold, and
    /// green for a gate that does.
    fn row(&self, question: &Question, latest: &Answers) -> String {
        let history = sparkline(
            self.answers
                .iter()
                .rev()
                .map(|answers| answers.get(&question.id)),
        );
        let answer = latest
            .get(&question.id)
            .map_or("   ?".into(), |answer| format!("{answer:.2}"));
        let row = style(format!("\n  {:<24} {answer} {history}", question.id)).for_stderr();
        match (question.kind, question.met(latest)) {
            (QuestionKind::Warning, Some(true)) => row.red().to_string(),
            (QuestionKind::Gate, Some(true)) => row.green().to_string(),
            _ => row.to_string(),
        }
    }
}

impl Drop for LiveView {
    fn drop(&mut self) {
        // The last handle waits for the thread that draws, so it must not be dropped here.
        let panel = std::mem::replace(&mut self.panel, ProgressBar::hidden());
        terminal::enqueue(move || panel.finish_and_clear());
    }
}

/// Prints the outcome, the evidence, the gates and the question, at the end of a run.
pub fn show_summary(timeline: &Timeline) {
    let headline = style(status::headline(timeline)).bold().for_stderr();
    let headline = match DisplayStatus::of(timeline) {
        DisplayStatus::Finish => headline.green(),
        _ => headline.yellow(),
    };
    let mut lines = vec![status::reason(timeline).to_owned()];
    if let Some(ending) = timeline.ending() {
        lines.extend(evidence_lines(timeline));
        lines.extend(details(ending));
    }
    terminal::eprint(&format!("\n{headline}: {}", escape::log(&lines.join("\n"))));
}

/// The lines on what was run and what it showed, and on each requirement of the job.
fn evidence_lines(timeline: &Timeline) -> Vec<String> {
    let mut lines = Vec::new();
    for row in evidence::rows(timeline) {
        let mut parts = Vec::new();
        if !row.text.is_empty() {
            parts.push(row.text);
        }
        for item in row.items.iter().take(MAX_TESTS) {
            parts.push(text::one_line(item, 200));
        }
        for (index, part) in parts.iter().enumerate() {
            lines.push(format!(
                "  {:<9} {part}",
                if index == 0 { row.label } else { "" }
            ));
        }
    }
    for requirement in evidence::observed(timeline)
        .iter()
        .flat_map(|it| &it.requirements)
    {
        let sign = evidence::requirement_sign(requirement);
        lines.push(format!("  {sign} Requirement: {}", requirement.text));
    }
    lines
}

/// The lines on the gates, the findings, what was not checked, the quotes and the question.
fn details(ending: &RunSummary) -> Vec<String> {
    let mut lines = Vec::new();
    for report in ending
        .gates
        .iter()
        .filter(|report| report.state != GateState::NotNeeded)
    {
        lines.push(format!(
            "  {} {:<26} {}",
            status::gate_sign(report.state),
            report.gate.title(),
            report.detail
        ));
    }
    for finding in ending.findings.iter().take(MAX_FINDINGS) {
        let place = text::one_line(&finding.to_string(), 300);
        lines.push(format!("  {}: {place}", finding.label()));
        // The agent that reviews the work can clear a finding, with a reason.
        if let Some(why) = &finding.cleared {
            lines.push(format!("    Cleared: {why}"));
        }
    }
    // A remark is worth a look, and fails no gate.
    for remark in ending.remarks().take(MAX_FINDINGS) {
        lines.push(format!(
            "  Note: {}",
            text::one_line(&remark.to_string(), 300)
        ));
    }
    for gap in &ending.unchecked {
        lines.push(format!("  Not checked: {gap}"));
    }
    for quote in &ending.quotes {
        let quoted = text::truncate_middle(&quote.text, MAX_QUOTE_BYTES).replace('\n', "\n  | ");
        lines.push(format!("{}:\n  | {quoted}", quote.label));
    }
    lines.extend(ending.question.clone());
    lines
}
