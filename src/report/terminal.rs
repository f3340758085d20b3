//! A run as it happens, on stderr: a line for each event, and on a terminal the latest answers too.

use std::{collections::VecDeque, io::Write, time::Duration};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};

use super::view::{self, DisplayStatus, clock, sparkline};
use crate::{
    model::{
        Action, Answers, Event, GateState, Judgement, Question, QuestionId, QuestionKind, Record,
        Rule,
    },
    text::{self, escape},
    timeline::Timeline,
};

const LIVE_HISTORY: usize = 30;
const MAX_FINDINGS: usize = 20;

pub struct LiveView {
    /// Hidden when stderr is not a terminal.
    panel: ProgressBar,
    questions: Vec<Question>,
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
    pub fn show(&mut self, record: &Record) {
        match &record.event {
            Event::Started(start) => self.questions.clone_from(&start.questions),
            Event::Assessed(assessment) => {
                self.answers.truncate(LIVE_HISTORY - 1);
                self.answers
                    .push_front(assessment.judgement.answers.clone());
                self.panel.set_message(
                    self.questions
                        .iter()
                        .map(|question| self.strip(question))
                        .collect::<String>(),
                );
            }
            _ => {}
        }
        let Some(line) = line(record) else { return };
        let line = match record.event {
            Event::Decided(_) => style(line).bold(),
            Event::Output { .. } | Event::ToolStarted { .. } | Event::ToolFinished(_) => {
                style(line).dim()
            }
            _ => style(line),
        };
        // A closed terminal is no reason to end a run.
        self.panel
            .suspend(|| writeln!(std::io::stderr(), "{}", line.for_stderr()).ok());
    }

    fn strip(&self, question: &Question) -> String {
        let history = sparkline(
            self.answers
                .iter()
                .rev()
                .map(|answers| answers.get(&question.id)),
        );
        let last = self.answers[0]
            .get(&question.id)
            .map_or("   ?".into(), |answer| format!("{answer:.2}"));
        let strip = style(format!("\n  {:<24} {last} {history}", question.id)).for_stderr();
        match (question.kind, question.met(&self.answers[0])) {
            (QuestionKind::Warning, Some(true)) => strip.red().to_string(),
            (QuestionKind::Gate, Some(true)) => strip.green().to_string(),
            _ => strip.to_string(),
        }
    }
}

impl Drop for LiveView {
    fn drop(&mut self) {
        self.panel.finish_and_clear();
    }
}

/// `None` for an event that a reader has no use for.
pub fn line(record: &Record) -> Option<String> {
    let (who, what) = match &record.event {
        Event::Started(start) => (
            "foreman",
            format!("Worker: {}. Judge: {}.", start.settings.worker, start.judge),
        ),
        Event::Output { text } => ("worker", text.lines().last()?.to_owned()),
        Event::ToolStarted { tool, input } => ("worker", format!("{tool}: {input}")),
        Event::ToolFinished(step) if step.failed => ("worker", format!("failed: {}", step.output)),
        Event::SteerDelivered => ("worker", "has been given the steering message".into()),
        Event::TurnEnded { work, .. } => (
            "foreman",
            format!(
                "The turn ended, with {} changed.",
                text::count(work.files, "file")
            ),
        ),
        Event::WorkerFailed { message, .. } => ("worker", format!("failed: {message}")),
        Event::JobChecked(judgement) => {
            ("judge", format!("no answer: {}", judgement.error.as_ref()?))
        }
        Event::Assessed(assessment) => ("judge", assessed(&assessment.judgement)?),
        Event::Inspected(found) => {
            let findings = (!found.findings.is_empty()).then(|| {
                format!(
                    "{}: {}",
                    text::count(found.findings.len(), "finding"),
                    found.findings[0]
                )
            });
            (
                "gates",
                found
                    .verify
                    .iter()
                    .map(ToString::to_string)
                    .chain(findings)
                    .reduce(|verify, findings| format!("{verify} {findings}"))?,
            )
        }
        Event::Proved(proof) => ("gates", proof.detail.clone()),
        Event::VerifierEnded(found) => (
            "gates",
            match &found.verdict {
                Some(verdict) if verdict.pass => "The verifier passed the work.".into(),
                Some(_) => "The verifier rejected the work.".into(),
                None => format!(
                    "The verifier gave no verdict: {}",
                    found.error.as_deref().unwrap_or_default()
                ),
            },
        ),
        Event::Decided(decision) if decision.action != Action::Continue => (
            "foreman",
            format!("{}. {}", decision.action, decision.reason),
        ),
        Event::Decided(decision) if decision.rule == Rule::ReplyChecked => {
            ("judge", decision.reason.clone())
        }
        Event::Decided(decision) if decision.rule != Rule::Healthy => {
            ("foreman", decision.reason.clone())
        }
        Event::Cancelled => ("foreman", "Cancelled. Saving the work.".into()),
        _ => return None,
    };
    Some(escape::log(&format!(
        "{:>7} {who:<7}  {}",
        clock(record.at_ms),
        text::one_line(&what, 240)
    )))
}

fn assessed(judgement: &Judgement) -> Option<String> {
    if let Some(error) = &judgement.error {
        return Some(format!("no answer: {error}"));
    }
    let is_telling = |(id, answer): &(&QuestionId, f64)| {
        [QuestionId::MeaningfulProgress, QuestionId::ReadyToFinish].contains(id)
            || (*answer >= 0.5
                && matches!(
                    id,
                    QuestionId::WorkerStuck
                        | QuestionId::WorkOffTrack
                        | QuestionId::AgentsMdDrift
                        | QuestionId::NeedsHuman
                ))
    };
    judgement
        .answers
        .known()
        .filter(is_telling)
        .map(|(id, answer)| format!("{id} {answer:.2}"))
        .reduce(|all, one| format!("{all}, {one}"))
}

/// Prints the verdict, the gates and the question, at the end of a run.
pub fn show_summary(timeline: &Timeline) {
    writeln!(std::io::stderr(), "{}", summary(timeline)).ok();
}

fn summary(timeline: &Timeline) -> String {
    let headline = style(view::headline(timeline)).bold().for_stderr();
    let headline = if DisplayStatus::of(timeline) == DisplayStatus::Finish {
        headline.green()
    } else {
        headline.yellow()
    };
    let mut lines = vec![view::reason(timeline).to_owned()];
    if let Some(ending) = timeline.ending() {
        let gates = ending
            .gates
            .iter()
            .filter(|report| report.state != GateState::NotNeeded);
        lines.extend(gates.map(|report| {
            format!(
                "  {} {:<26} {}",
                view::gate_sign(report.state).0,
                report.gate.title(),
                report.detail
            )
        }));
        lines.extend(ending.findings.iter().take(MAX_FINDINGS).map(|finding| {
            format!(
                "  {}: {}",
                finding.kind,
                text::one_line(&finding.to_string(), 300)
            )
        }));
        lines.extend(
            ending
                .unchecked
                .iter()
                .map(|gap| format!("  Not checked: {gap}")),
        );
        for quote in &ending.quotes {
            lines.push(format!(
                "{}:\n  | {}",
                quote.label,
                text::truncate_middle(&quote.text, 1500).replace('\n', "\n  | ")
            ));
        }
        lines.extend(ending.question.clone());
    }
    format!("\n{headline}: {}", escape::log(&lines.join("\n")))
}
