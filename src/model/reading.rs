//! Back to Work: what six answers about a final reply mean. Scores are never merged.

use std::fmt;

use super::{
    Answers,
    question::{
        BLOCKED, NEEDS_PERMISSION, NEXT_ACTION_ANNOUNCED, POSTPONED, REFUSED, UNFINISHED_REPORTED,
        WORK_REQUESTED,
    },
};

pub const REPLY_QUESTIONS: [&str; 6] = [
    NEXT_ACTION_ANNOUNCED,
    UNFINISHED_REPORTED,
    BLOCKED,
    NEEDS_PERMISSION,
    POSTPONED,
    REFUSED,
];
/// For `work_requested`.
pub const REQUEST_THRESHOLD: f64 = 0.5;
const VETOES: [&str; 4] = [BLOCKED, POSTPONED, REFUSED, NEEDS_PERMISSION];
/// Fixed, so that no setting can push an agent past a refusal or a request for permission.
const VETO_THRESHOLD: f64 = 0.5;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReplyClass {
    /// The answer that says that work is left.
    pub work_left: Option<&'static str>,
    pub veto: Option<&'static str>,
    /// An answer that the decision needs is unknown.
    pub incomplete: bool,
    not_a_command: bool,
}

impl ReplyClass {
    pub fn of(answers: &Answers, threshold: f64) -> Self {
        if answers.meets(WORK_REQUESTED, REQUEST_THRESHOLD) == Some(false) {
            return Self {
                not_a_command: true,
                ..Self::default()
            };
        }
        let first_met = |ids: &[&'static str], threshold| {
            ids.iter()
                .copied()
                .find(|id| answers.meets(id, threshold) == Some(true))
        };
        let work_left = first_met(&[UNFINISHED_REPORTED, NEXT_ACTION_ANNOUNCED], threshold);
        let needed: &[&str] = if work_left.is_some() {
            &VETOES
        } else {
            &REPLY_QUESTIONS
        };
        Self {
            work_left,
            veto: first_met(&VETOES, VETO_THRESHOLD),
            incomplete: answers.0.get(WORK_REQUESTED) == Some(&None)
                || needed.iter().any(|id| answers.get(id).is_none()),
            not_a_command: false,
        }
    }

    pub fn sends_back(self) -> bool {
        self.work_left.is_some() && self.veto.is_none() && !self.incomplete
    }

    /// An agent that gave up, or may have, needs a second opinion. One that offers more does not.
    pub fn calls_for_verifier(self) -> bool {
        self.veto.is_some_and(|veto| veto != NEEDS_PERMISSION)
            || (self.work_left.is_some() && self.incomplete)
    }
}

impl fmt::Display for ReplyClass {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match (self.veto, self.work_left) {
            _ if self.not_a_command => {
                "The job is not a command to do work, so the reply is not reviewed."
            }
            (Some(BLOCKED), _) => "The worker says that it is blocked.",
            (Some(POSTPONED), _) => "The worker put the work off.",
            (Some(REFUSED), _) => "The worker refused the work.",
            (Some(_), _) => "The worker asks for permission or a decision.",
            _ if self.incomplete => {
                "The judge gave no valid answer about the reply, so Back to Work stays quiet."
            }
            (None, Some(UNFINISHED_REPORTED)) => "The worker stopped with work left.",
            (None, Some(_)) => "The worker announced a next step, and stopped.",
            (None, None) => "The reply promises nothing and admits no work left.",
        })
    }
}
