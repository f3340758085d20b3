//! Shows a run on stderr: a line for each event as it happens, and a summary at the end.
//!
//! The supervisor hands each event to a [`LiveView`]. On a terminal that also keeps a panel of the
//! judge's answers, which are a model's probabilities that the agent is stuck, is done, and so on.
//! All output goes through a queue, so a terminal that blocks never holds up the run.
//!
//! A gate is a condition for finishing, and the timeline is the run's record of events.

use std::{collections::VecDeque, io::Write, time::Duration};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};

use super::{
    event_line,
    outline::{OutsideText, ReportEntry, ReportLine, ReportSection, both_ends, fits_on_a_line},
    sections,
    series::sparkline,
    status::{self, DisplayStatus},
};
use crate::{
    logging::terminal,
    model::{Action, Answers, Decision, Event, Question, QuestionKind, Record, RunSummary},
    text::{self, escape},
    timeline::Timeline,
};

/// How many rounds of the judge's answers the panel's sparklines cover.
const ASSESSMENTS_SHOWN: usize = 30;
/// The most entries that one section of the summary has.
const MAX_ENTRIES: usize = 20;
const MAX_LINE_BYTES: usize = 500;
const MAX_QUOTE_BYTES: usize = 1500;

/// Shows a run as it goes. On a terminal, the judge's latest answers stay below the lines.
pub struct LiveView {
    /// The spinner and the rows of answers. It is hidden when stderr is not a terminal.
    panel: ProgressBar,
    questions: Vec<Question>,
    /// Whether the run only checks somebody else's work.
    is_a_check: bool,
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
            is_a_check: false,
            answers: VecDeque::new(),
        }
    }
}

impl LiveView {
    /// Shows one event of the run.
    pub fn show(&mut self, record: &Record) {
        match &record.event {
            Event::Started(start) => {
                self.questions.clone_from(&start.questions);
                self.is_a_check = !start.mode.allows_worker();
            }
            // A check has no worker for the judge to watch, and its summary follows at once.
            Event::Assessed(_)
            | Event::Decided(Decision {
                action: Action::Finish | Action::Escalate,
                ..
            }) if self.is_a_check => return,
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

/// Prints the outcome, the open points, the evidence and the question, at the end of a run.
pub fn show_summary(timeline: &Timeline) {
    let headline = style(status::headline(timeline)).bold().for_stderr();
    let headline = if status::is_settled(timeline) {
        headline.green()
    } else {
        headline.yellow()
    };
    terminal::eprint(&format!("\n{headline}{}", after_the_headline(timeline)));
}

/// The rest of the summary, safe for a workflow's log.
pub(super) fn after_the_headline(timeline: &Timeline) -> String {
    let reason = status::reason(timeline);
    let mut lines = vec![match DisplayStatus::of(timeline) {
        DisplayStatus::Finish => format!("\n{reason}"),
        _ => format!(": {reason}"),
    }];
    lines.extend(sections::all(timeline).iter().map(section));
    lines.extend(timeline.ending().into_iter().flat_map(details));
    escape::log(&lines.join("\n"))
}

fn section(section: &ReportSection) -> String {
    let mut lines = vec![section.title.to_owned()];
    lines.extend(section.entries.iter().take(MAX_ENTRIES).map(entry));
    let rest = text::and_more(section.entries.len(), MAX_ENTRIES);
    lines.extend(rest.map(|rest| format!("  {rest}")));
    lines.join("\n")
}

fn entry(entry: &ReportEntry) -> String {
    let sign = if entry.sign.is_empty() {
        "-"
    } else {
        entry.sign
    };
    let lead = format!("{sign} {}", entry.heading());
    let mut lines = vec![line(&lead, &entry.first)];
    lines.extend(entry.details.iter().map(|detail| line("", detail)));
    format!("  {}", lines.join("\n").replace('\n', "\n      "))
}

/// `line` after `lead`. A text of several lines goes below them, behind a bar.
fn line(lead: &str, line: &ReportLine) -> String {
    let words = format!("{} {}", lead.trim_end(), line.words);
    let quoted = match &line.quoted {
        None => String::new(),
        Some(OutsideText::Prose(text) | OutsideText::Name(text)) => {
            format!(" {}", text::one_line(text, MAX_LINE_BYTES))
        }
        Some(OutsideText::Script(text) | OutsideText::Output(text)) if fits_on_a_line(text) => {
            format!(" {text}")
        }
        Some(OutsideText::Script(text) | OutsideText::Output(text)) => {
            behind_a_bar(&both_ends(text, MAX_QUOTE_BYTES))
        }
    };
    format!("{}{quoted}", words.trim_end())
        .trim_start()
        .to_owned()
}

/// `text` on lines of its own, each marked as a quotation.
fn behind_a_bar(text: &str) -> String {
    format!("\n{text}").replace('\n', "\n  | ")
}

/// The lines on the gates that are in the way, the quotes and the question.
fn details(ending: &RunSummary) -> Vec<String> {
    let mut lines = Vec::new();
    for report in ending.gates.iter().filter(|it| !it.state.allows_finish()) {
        let (sign, title) = (status::gate_sign(report.state), report.gate.title());
        lines.push(format!("  {sign} {title}: {}", report.detail));
    }
    if !lines.is_empty() {
        lines.insert(0, "Gates that did not pass".into());
    }
    for quote in &ending.quotes {
        let quoted = text::truncate_middle(&quote.text, MAX_QUOTE_BYTES);
        lines.push(format!("{}:{}", quote.label, behind_a_bar(&quoted)));
    }
    lines.extend(ending.question.clone());
    lines
}
