//! Back to Work: what the judge's answers about a final reply mean. Scores are never merged.

use crate::model::{Answers, QuestionId};

const WORK_REQUESTED_THRESHOLD: f64 = 0.5;
/// Fixed, so that no setting can push an agent past a refusal or a request for permission.
const VETO_THRESHOLD: f64 = 0.5;
/// In each list, the first answer that meets its threshold is the one that counts.
const SIGNS_OF_WORK_LEFT: [(QuestionId, WorkLeft); 2] = [
    (QuestionId::UnfinishedReported, WorkLeft::Reported),
    (QuestionId::NextActionAnnounced, WorkLeft::Announced),
];
const VETOES: [(QuestionId, Veto); 4] = [
    (QuestionId::Blocked, Veto::Blocked),
    (QuestionId::Postponed, Veto::Postponed),
    (QuestionId::Refused, Veto::Refused),
    (QuestionId::NeedsPermission, Veto::NeedsPermission),
];

/// What kind of final reply a worker gave.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ReplyClass {
    pub work_left: Option<WorkLeft>,
    pub(super) veto: Option<Veto>,
    /// Whatever else the reply says.
    pub(super) asks_permission: bool,
    /// An answer that the decision needs is unknown.
    pub is_uncertain: bool,
    /// The job is a question, so its reply is not held to a promise.
    pub(super) job_is_not_a_command: bool,
}

/// How a reply shows that the job is not done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkLeft {
    /// It admits that a part is left.
    Reported,
    /// It announces a next step.
    Announced,
}

/// A reason in the reply not to send the worker back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Veto {
    Blocked,
    Postponed,
    Refused,
    NeedsPermission,
}

impl ReplyClass {
    /// `threshold` is `back-to-work-threshold`.
    pub fn of(answers: &Answers, threshold: f64) -> Self {
        if is_work_requested(answers) == Some(false) {
            return Self {
                job_is_not_a_command: true,
                ..Self::default()
            };
        }
        let work_left = first_met(answers, &SIGNS_OF_WORK_LEFT, threshold);
        let is_job_unknown =
            answers.was_asked(&QuestionId::WorkRequested) && is_work_requested(answers).is_none();
        let is_work_left_unknown = work_left.is_none() && any_unknown(answers, &SIGNS_OF_WORK_LEFT);
        Self {
            work_left,
            veto: first_met(answers, &VETOES, VETO_THRESHOLD),
            asks_permission: answers.meets(&QuestionId::NeedsPermission, VETO_THRESHOLD)
                == Some(true),
            is_uncertain: is_job_unknown || is_work_left_unknown || any_unknown(answers, &VETOES),
            job_is_not_a_command: false,
        }
    }

    /// The work that the worker is to be sent back for, if it is to be.
    pub fn sends_back_for(self) -> Option<WorkLeft> {
        self.work_left
            .filter(|_| self.veto.is_none() && !self.is_uncertain)
    }

    /// An agent that gave up, or may have, needs a second opinion. One that offers more does not.
    pub(super) fn calls_for_verifier(self) -> bool {
        let gave_up = self.veto.is_some_and(|veto| veto != Veto::NeedsPermission);
        gave_up || (self.work_left.is_some() && self.is_uncertain)
    }
}

/// Whether the job is a command, and not a question. `None` if the judge did not say.
pub fn is_work_requested(answers: &Answers) -> Option<bool> {
    answers.meets(&QuestionId::WorkRequested, WORK_REQUESTED_THRESHOLD)
}

fn first_met<T: Copy>(
    answers: &Answers,
    meanings: &[(QuestionId, T)],
    threshold: f64,
) -> Option<T> {
    let (_, meaning) = meanings
        .iter()
        .find(|(id, _)| answers.meets(id, threshold) == Some(true))?;
    Some(*meaning)
}

fn any_unknown<T>(answers: &Answers, meanings: &[(QuestionId, T)]) -> bool {
    meanings.iter().any(|(id, _)| answers.get(id).is_none())
}
