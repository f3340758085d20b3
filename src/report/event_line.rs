//! One line for each event that a reader has a use for, on the terminal and in the HTML report.

use crate::{
    model::{
        Action, BaselineRun, Decision, Event, Inspection, Judgement, NoticeKind, QuestionId,
        Record, Rule, VerifierRun,
    },
    text::{self, escape},
};

/// A warning is shown from this probability, well before it acts.
const NOTABLE_WARNING: f64 = 0.5;
const MAX_LINE_BYTES: usize = 240;

/// Who a line is about.
#[derive(strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Source {
    Foreman,
    Worker,
    Judge,
    Gates,
}

/// `None` for an event that is not shown.
pub(super) fn line(record: &Record) -> Option<String> {
    let (source, what) = describe(&record.event)?;
    let line = format!(
        "{:>7} {source:<7}  {}",
        text::clock(record.at_ms),
        text::one_line(&what, MAX_LINE_BYTES)
    );
    Some(escape::log(&line))
}

fn describe(event: &Event) -> Option<(Source, String)> {
    Some(match event {
        Event::Started(start) => (
            Source::Foreman,
            format!("Worker: {}. Judge: {}.", start.settings.worker, start.judge),
        ),
        Event::BaselineEnded(baseline) => (Source::Gates, at_the_base(baseline)?),
        Event::Output { text, .. } => (Source::Worker, text.lines().last()?.to_owned()),
        Event::ToolStarted { tool, input, .. } => (Source::Worker, format!("{tool}: {input}")),
        Event::ToolFinished { call, .. } if call.failed => {
            (Source::Worker, format!("failed: {}", call.output))
        }
        Event::ProviderFailed { error, .. } => (
            Source::Foreman,
            format!("A model call failed: {}", error.message),
        ),
        Event::HostRefused { host } => {
            (Source::Foreman, format!("Refused a connection to {host}."))
        }
        Event::Notice { kind, text, .. } => {
            let what = match kind {
                NoticeKind::Question => "asks",
                NoticeKind::DeniedTool => "was denied",
                NoticeKind::Hook => "was blocked by a hook",
                NoticeKind::MaxTurns => "stopped",
            };
            (Source::Worker, format!("{what}: {text}"))
        }
        Event::SteerDelivered { .. } => {
            (Source::Worker, "has been given the steering message".into())
        }
        Event::TurnEnded { work, .. } => (
            Source::Foreman,
            format!(
                "The turn ended, with {} changed.",
                text::count(work.files, "file")
            ),
        ),
        Event::WorkerFailed { message, .. } => (Source::Worker, format!("failed: {message}")),
        Event::JobChecked(judgement) => (
            Source::Judge,
            format!("no answer: {}", judgement.error.as_ref()?),
        ),
        Event::Assessed(assessment) => (Source::Judge, notable_answers(&assessment.judgement)?),
        Event::Inspected(inspection) => (Source::Gates, inspected(inspection)?),
        Event::Proved(proof) => (Source::Gates, proof.detail.clone()),
        Event::VerifierEnded(ended) => (Source::Gates, verifier_result(ended)),
        Event::Decided(decision) => decided(decision)?,
        Event::Cancelled => (Source::Foreman, "Cancelled. Saving the work.".into()),
        _ => return None,
    })
}

fn decided(decision: &Decision) -> Option<(Source, String)> {
    match (decision.action, decision.rule) {
        (Action::Continue, Rule::Healthy) => None,
        (Action::Continue, Rule::ReplyChecked) => Some((Source::Judge, decision.reason.clone())),
        (Action::Continue, _) => Some((Source::Foreman, decision.reason.clone())),
        (action, _) => Some((Source::Foreman, format!("{action}. {}", decision.reason))),
    }
}

fn notable_answers(judgement: &Judgement) -> Option<String> {
    if let Some(error) = &judgement.error {
        return Some(format!("no answer: {error}"));
    }
    let notable = judgement
        .answers
        .known()
        .filter(|(id, answer)| is_notable(id, *answer));
    let notable: Vec<_> = notable
        .map(|(id, answer)| format!("{id} {answer:.2}"))
        .collect();
    (!notable.is_empty()).then(|| notable.join(", "))
}

fn is_notable(id: &QuestionId, answer: f64) -> bool {
    match id {
        QuestionId::MeaningfulProgress | QuestionId::ReadyToFinish => true,
        QuestionId::WorkerStuck
        | QuestionId::WorkOffTrack
        | QuestionId::AgentsMdDrift
        | QuestionId::NeedsHuman => answer >= NOTABLE_WARNING,
        _ => false,
    }
}

fn at_the_base(baseline: &BaselineRun) -> Option<String> {
    let result = match &baseline.verify {
        Some(verify) => verify.to_string(),
        None => baseline.not_run.as_ref()?.reason.to_string(),
    };
    Some(format!("At the base, {result}"))
}

fn inspected(inspection: &Inspection) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(verify) = &inspection.verify {
        parts.push(verify.to_string());
    }
    parts.extend(inspection.not_run.iter().map(|it| it.reason.to_string()));
    if let Some(first) = inspection.findings.first() {
        parts.push(format!(
            "{}. {}: {first}",
            text::count(inspection.findings.len(), "finding"),
            first.label()
        ));
    }
    (!parts.is_empty()).then(|| parts.join(" "))
}

fn verifier_result(ended: &VerifierRun) -> String {
    match &ended.verdict {
        Some(verdict) if verdict.pass => "The verifier passed the work.".into(),
        Some(_) => "The verifier rejected the work.".into(),
        None => format!(
            "The verifier gave no verdict: {}",
            ended.error.as_deref().unwrap_or_default()
        ),
    }
}
