//! One line for each event of a run that a reader has a use for.
//!
//! The terminal shows these as the run goes, and the HTML report has them as its log. A line has
//! the time, who it is about, and what happened: `0:12 worker   Bash: make test`. Routine events,
//! such as a decision to let a healthy worker go on, have no line.

use crate::{
    model::{
        Action, Actor, BaselineRun, Decision, Event, Inspection, Judgement, NoticeKind, Probe,
        ProbeOutcome, QuestionId, Record, Rule, Start, VerifierRun,
    },
    text::{self, escape},
};

/// The judge's answer to a warning, such as that the worker is stuck, is shown from this
/// probability, well before Foreman acts on it.
const NOTABLE_WARNING: f64 = 0.5;
const MAX_LINE_BYTES: usize = 240;

/// Who a line is about.
#[derive(strum::Display)]
#[strum(serialize_all = "lowercase")]
enum LineSubject {
    Foreman,
    /// The supervised agent.
    Worker,
    /// The agent that reviews the work.
    Verifier,
    /// The model that answers questions about the run.
    Judge,
    /// The checks on the work: `verify` (the user's test command), the findings (faults such as a
    /// skipped test), the proof (a test that fails without the work) and the verifier's
    /// verdict.
    Gates,
}

/// An event in words, before it is laid out as a line.
struct EventText {
    subject: LineSubject,
    what: String,
}

impl LineSubject {
    fn of(agent: Actor) -> Self {
        if agent.is_worker() {
            Self::Worker
        } else {
            Self::Verifier
        }
    }

    fn says(self, what: impl Into<String>) -> EventText {
        EventText {
            subject: self,
            what: what.into(),
        }
    }
}

/// The line for `record`, safe for a workflow's log, or `None` for an event that is not shown.
pub(super) fn line(record: &Record) -> Option<String> {
    let EventText { subject, what } = describe(&record.event)?;
    let line = format!(
        "{:>7} {subject:<8} {}",
        text::clock(record.at_ms),
        text::one_line(&what, MAX_LINE_BYTES)
    );
    Some(escape::log(&line))
}

fn describe(event: &Event) -> Option<EventText> {
    Some(match event {
        Event::Started(start) => LineSubject::Foreman.says(who_runs(start)),
        Event::VerifierTried { failure } => LineSubject::Verifier.says(match failure {
            Some(failure) => format!("failed a test call: {}", failure.message),
            None => "answered a test call".into(),
        }),
        Event::BaselineEnded(baseline) => LineSubject::Gates.says(at_the_base(baseline)?),
        // What a verifier says is mostly its verdict as JSON, which gets a line in words.
        Event::Output { by, text } if by.is_worker() => {
            LineSubject::Worker.says(text.lines().last()?)
        }
        Event::ToolStarted { by, tool, input } => {
            LineSubject::of(*by).says(format!("{tool}: {input}"))
        }
        Event::ToolFinished { by, call } if call.failed => {
            LineSubject::of(*by).says(format!("failed: {}", call.output))
        }
        Event::ProviderFailed { by, error } => {
            LineSubject::of(*by).says(format!("A model call failed: {}", error.message))
        }
        Event::HostRefused { host } => {
            LineSubject::Foreman.says(format!("Refused a connection to {host}."))
        }
        Event::Notice { by, kind, text } => {
            let what = match kind {
                NoticeKind::Question => "asks",
                NoticeKind::DeniedTool => "was denied",
                NoticeKind::Hook => "was blocked by a hook",
                NoticeKind::MaxTurns => "stopped",
            };
            LineSubject::of(*by).says(format!("{what}: {text}"))
        }
        Event::SteerDelivered { by } => {
            LineSubject::of(*by).says("has been given the steering message")
        }
        Event::TurnEnded { work, .. } => LineSubject::Foreman.says(format!(
            "The turn ended, with {} changed.",
            text::count(work.files, "file")
        )),
        Event::WorkerFailed { message, .. } => {
            LineSubject::Worker.says(format!("failed: {message}"))
        }
        // The judge's reading of the job's text has a line only if it failed.
        Event::JobChecked(judgement) => {
            LineSubject::Judge.says(format!("no answer: {}", judgement.error.as_ref()?))
        }
        Event::Assessed(assessment) => {
            LineSubject::Judge.says(notable_answers(&assessment.judgement)?)
        }
        Event::Inspected(inspection) => LineSubject::Gates.says(inspected(inspection)?),
        Event::Proved(proof) => LineSubject::Gates.says(&proof.detail),
        Event::VerifierEnded(ended) => LineSubject::Gates.says(verifier_result(ended)),
        Event::Probed(results) => LineSubject::Gates.says(probe_results(&results.probes)),
        Event::Decided(decision) => decided(decision)?,
        Event::Cancelled => LineSubject::Foreman.says("Cancelled. Saving the work."),
        _ => return None,
    })
}

fn who_runs(start: &Start) -> String {
    let (worker, judge) = (start.settings.worker, &start.judge);
    match &start.verifier {
        _ if !start.mode.allows_worker() => what_is_checked(start),
        Some(verifier) => format!("Worker: {worker}. Verifier: {verifier}. Judge: {judge}."),
        None => format!("Worker: {worker}. Judge: {judge}."),
    }
}

fn what_is_checked(start: &Start) -> String {
    let mut line = format!("Checking the change since {}.", start.base.short());
    line.extend(start.verifier.iter().map(|it| format!(" Verifier: {it}.")));
    if start.judge.reads_the_job() {
        line += &format!(" Judge: {}.", start.judge);
    }
    line
}

fn decided(decision: &Decision) -> Option<EventText> {
    match (decision.action, decision.rule) {
        (Action::Continue, Rule::Healthy) => None,
        // The reason here is the judge's reading of the worker's reply.
        (Action::Continue, Rule::ReplyChecked) => Some(LineSubject::Judge.says(&decision.reason)),
        (Action::Continue, _) => Some(LineSubject::Foreman.says(&decision.reason)),
        (action, _) => Some(LineSubject::Foreman.says(format!("{action}. {}", decision.reason))),
    }
}

/// The judge's answers about progress, and those of its warnings that are high.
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
    if notable.is_empty() {
        return None;
    }
    Some(notable.join(", "))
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

/// How `verify` came out at the base, the commit before any work, or `None` if no `verify` is set.
fn at_the_base(baseline: &BaselineRun) -> Option<String> {
    let result = match &baseline.verify {
        Some(verify) => verify.to_string(),
        None => baseline.not_run.as_ref()?.reason.to_string(),
    };
    Some(format!("At the base, {result}"))
}

/// How `verify` came out on the work, and the first finding.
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
    if parts.is_empty() {
        return None;
    }
    Some(parts.join(" "))
}

/// How many of `probes` had each outcome.
fn probe_results(probes: &[Probe]) -> String {
    let outcomes = [
        (ProbeOutcome::Shown, "passed only on the work"),
        (ProbeOutcome::Kept, "passed on both"),
        (ProbeOutcome::Passes, "passed on the work"),
        (ProbeOutcome::Regression, "passed only on the old code"),
        (ProbeOutcome::Fails, "failed on the work"),
        (ProbeOutcome::NoResult, "gave no result"),
    ];
    let mut parts = Vec::new();
    for (outcome, words) in outcomes {
        if let count @ 1.. = probes.iter().filter(|it| it.outcome() == outcome).count() {
            parts.push(format!("{count} {words}"));
        }
    }
    let probes = text::count(probes.len(), "probe");
    format!(
        "Ran {probes} on the work and the old code: {}.",
        parts.join(", ")
    )
}

fn verifier_result(ended: &VerifierRun) -> String {
    match &ended.verdict {
        // Its word counts only once the probes have run.
        Some(verdict) if verdict.probes().next().is_some() => {
            let claim = if verdict.pass {
                "is done"
            } else {
                "is not done"
            };
            format!("The verifier says that the job {claim}, and gives probes to show it.")
        }
        Some(verdict) if verdict.pass => "The verifier passed the work.".into(),
        Some(_) => "The verifier rejected the work.".into(),
        None => format!(
            "The verifier gave no verdict: {}",
            ended.error.as_deref().unwrap_or_default()
        ),
    }
}
