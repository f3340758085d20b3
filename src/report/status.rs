//! The words and signs for how a run and its gates came out.
//!
//! Every kind of report uses these, so that all say the same. A run ends in FINISH if its work
//! passes, and in ESCALATE if it has a question for a person. A gate is a condition for FINISH,
//! which a person can waive. The timeline is the run's record of events, and its ending is the
//! summary on its last line.

use crate::{
    model::{CheckResult, GateState, Outcome},
    timeline::Timeline,
};

pub const NO_ENDING: &str = "The timeline has no ending: the run is still going, or was killed.";

/// The state of a run as a report shows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DisplayStatus {
    /// The timeline has no ending: the run is still going, or was killed.
    Running,
    Finish,
    Escalate,
    Cancelled,
    Error,
    /// A run in a person's own agent is over.
    Ended,
    /// Somebody else's work, such as a pull request, fails the test command or holds a secret.
    CheckFailed,
    /// Somebody else's work has possible faults for a reviewer to weigh.
    CheckNeutral,
}

impl DisplayStatus {
    pub fn of(timeline: &Timeline) -> Self {
        let Some(ending) = timeline.ending() else {
            return Self::Running;
        };
        match (ending.outcome, ending.check) {
            (Outcome::Finish, _) => Self::Finish,
            (Outcome::Escalate, Some(CheckResult::Failed)) => Self::CheckFailed,
            (Outcome::Escalate, Some(CheckResult::Neutral)) => Self::CheckNeutral,
            (Outcome::Escalate, None) => Self::Escalate,
            (Outcome::Cancelled, _) => Self::Cancelled,
            (Outcome::Error, _) => Self::Error,
            (Outcome::Ended, _) => Self::Ended,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "UNFINISHED",
            Self::Finish => "FINISH",
            Self::Escalate => "ESCALATE",
            Self::Cancelled => "CANCELLED",
            Self::Error => "ERROR",
            Self::Ended => "ENDED",
            Self::CheckFailed => "FAILED",
            Self::CheckNeutral => "NEEDS A LOOK",
        }
    }
}

/// The status, with how well a FINISH is supported or why the run escalated: "FINISH (proven)",
/// "ESCALATE (needs-human)".
pub(super) fn headline(timeline: &Timeline) -> String {
    let status = DisplayStatus::of(timeline);
    let detail = timeline.ending().and_then(|ending| match status {
        DisplayStatus::Finish => ending.evidence.map(|evidence| evidence.to_string()),
        DisplayStatus::Escalate => Some(ending.rule.to_string()),
        _ => None,
    });
    match detail {
        Some(detail) => format!("{} ({detail})", status.word()),
        None => status.word().into(),
    }
}

pub(super) fn reason(timeline: &Timeline) -> &str {
    timeline.ending().map_or(NO_ENDING, |ending| &ending.reason)
}

pub(super) fn gate_sign(state: GateState) -> &'static str {
    match state {
        GateState::Passed | GateState::Waived => "✓",
        GateState::Failed => "✗",
        GateState::NotNeeded => "○",
        GateState::NotChecked => "?",
    }
}

pub(super) fn gate_word(state: GateState) -> &'static str {
    match state {
        GateState::Passed => "passed",
        GateState::Failed => "failed",
        GateState::Waived => "waived",
        GateState::NotNeeded => "not needed",
        GateState::NotChecked => "not checked",
    }
}
