//! The words and signs for how a run and its gates came out.
//!
//! Every kind of report uses these, so that all say the same. A run ends in FINISH if its work
//! passes, and in ESCALATE if it has a question for a person. A gate is a condition for FINISH,
//! which a person can waive. The timeline is the run's record of events, and its ending is the
//! summary on its last line.

use super::{backing, open_points::open_points};
use crate::{
    model::{CheckResult, GateState, Outcome},
    text,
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

/// The status, with why the run escalated if it did: "FINISH", "ESCALATE (needs-human)".
pub(super) fn outcome(timeline: &Timeline) -> String {
    match (DisplayStatus::of(timeline), timeline.ending()) {
        (status @ DisplayStatus::Escalate, Some(ending)) => {
            format!("{} ({})", status.word(), ending.rule)
        }
        (status, _) => status.word().into(),
    }
}

/// The first line of a report: the [`outcome`], and after a FINISH the [`conclusion`].
pub(super) fn headline(timeline: &Timeline) -> String {
    match DisplayStatus::of(timeline) {
        DisplayStatus::Finish => format!("{}: {}", outcome(timeline), conclusion(timeline)),
        _ => outcome(timeline),
    }
}

/// Whether finished work can be merged as it is: "2 points to check", or "All 3 requirements were
/// shown by running them".
pub(super) fn conclusion(timeline: &Timeline) -> String {
    let open = open_points(timeline).len();
    let observed = timeline.ending().and_then(|it| it.observed.as_ref());
    let requirements = observed.map_or(&[][..], |it| &it.requirements);
    if open > 0 {
        format!("{} to check", text::count(open, "point"))
    } else if !timeline.has_changes() {
        "The job needed no change".into()
    } else if requirements.is_empty() {
        "The checks left nothing open".into()
    } else {
        backing::summary(requirements)
    }
}

/// Whether the run ended in a FINISH that leaves a person nothing to look at.
pub(super) fn is_settled(timeline: &Timeline) -> bool {
    DisplayStatus::of(timeline) == DisplayStatus::Finish && open_points(timeline).is_empty()
}

/// The sign before the first line of a page on GitHub.
pub(super) fn sign(timeline: &Timeline) -> &'static str {
    match DisplayStatus::of(timeline) {
        DisplayStatus::Running => "⏳",
        DisplayStatus::Finish if is_settled(timeline) => "✅",
        DisplayStatus::Finish => "🔎",
        DisplayStatus::Escalate | DisplayStatus::CheckNeutral => "🙋",
        DisplayStatus::Cancelled => "⏹️",
        DisplayStatus::Ended => "⛑",
        DisplayStatus::Error | DisplayStatus::CheckFailed => "❌",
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
