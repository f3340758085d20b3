//! Reads a timeline of format 1 as one of today's format. The file itself is never changed.
//!
//! The rules here are those of format 1, and stay as they are when the policy's change.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::{
    model::{
        Action, CheckResult, Decision, Event, Gate, Outcome, Record, Rule, RunSummary, TurnId,
    },
    secrets::Redacted,
};

/// The end of a `reviewed` line's reason when the writer had declined.
const WRITER_DECLINED: &str =
    "The writer found nothing inside the job to order, so the gates decide.";

/// Turns the lines of one timeline, in order, into today's records.
#[derive(Default)]
pub(super) struct FromFormat1 {
    allows_worker: bool,
}

/// The fields that a `reviewed` line had beside the judge's answers.
#[derive(Deserialize)]
struct Reviewed {
    turn: TurnId,
    reason: String,
    instruction: Option<Redacted>,
}

impl FromFormat1 {
    pub fn read_line(&mut self, line: &[u8]) -> serde_json::Result<Vec<Record>> {
        let mut record: Record = serde_json::from_slice(line)?;
        let mut later_events = Vec::new();
        match &mut record.event {
            Event::Started(start) => self.allows_worker = start.mode.allows_worker(),
            Event::ReplyChecked(_) => later_events = split_reviewed(serde_json::from_slice(line)?),
            Event::Ended(summary)
                if summary.outcome == Outcome::Escalate && !self.allows_worker =>
            {
                summary.check = Some(check_result(summary));
            }
            _ => {}
        }
        let at_ms = record.at_ms;
        let later_records = later_events
            .into_iter()
            .map(|event| Record { at_ms, event });
        Ok([record].into_iter().chain(later_records).collect())
    }
}

/// The policy's reading of the answers, and the writer's result, now have lines of their own.
fn split_reviewed(
    Reviewed {
        turn,
        reason,
        instruction,
    }: Reviewed,
) -> Vec<Event> {
    if let Some(reason) = reason.strip_suffix(WRITER_DECLINED) {
        let declined = Event::InstructionWritten {
            turn,
            instruction: None,
        };
        return vec![note(reason.trim_end()), declined, note(WRITER_DECLINED)];
    }
    let mut events = vec![note(&reason)];
    if instruction.is_some() {
        events.push(Event::InstructionWritten { turn, instruction });
    }
    events
}

fn note(reason: &str) -> Event {
    Event::Decided(Decision {
        action: Action::Continue,
        rule: Rule::ReplyChecked,
        reason: reason.into(),
        figures: IndexMap::new(),
        message: None,
    })
}

/// Format 1 did not store this, and worked it out for each report.
fn check_result(summary: &RunSummary) -> CheckResult {
    let mut decisive = summary
        .gates
        .iter()
        .filter(|report| matches!(report.gate, Gate::Verify | Gate::Secrets));
    if summary.gates.is_empty() || decisive.any(|report| !report.state.allows_finish()) {
        CheckResult::Failed
    } else {
        CheckResult::Neutral
    }
}
