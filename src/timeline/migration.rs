//! Reads a timeline of format 1 as one of today's format. The file itself is never changed.
//!
//! The rules here are those of format 1, and stay as they are when the policy's change.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::{
    model::{
        Action, CheckResult, Clearance, Decision, Event, Finding, FindingId, Gate, Outcome, Record,
        Rule, RunSummary, TurnId, VerifierRun,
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
    /// Of the findings about tests, in the latest inspection.
    finding_ids: Vec<FindingId>,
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
            Event::Started(start) => {
                self.allows_worker = start.mode.allows_worker();
                // No baseline was run.
                later_events.push(Event::BaselineEnded(Box::default()));
            }
            Event::Inspected(inspection) => {
                Finding::number(&mut inspection.findings);
                let ids = inspection.findings.iter().filter_map(|it| it.id.clone());
                self.finding_ids = ids.collect();
            }
            Event::VerifierEnded(VerifierRun {
                verdict: Some(verdict),
                ..
            }) => {
                let stored: serde_json::Value = serde_json::from_slice(line)?;
                if stored["verdict"]["test_changes_requested"] == true {
                    verdict.cleared = self.finding_ids.iter().map(cleared_by_the_job).collect();
                }
            }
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

/// A verdict cleared all the findings or none.
fn cleared_by_the_job(id: &FindingId) -> Clearance {
    Clearance {
        id: id.clone(),
        reason: Redacted::literal("The job called for it."),
    }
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
