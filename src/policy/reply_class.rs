//! Works out whether the worker, the agent that does a job, stopped before that was done.
//!
//! An agent may say "Continuing with the tests" and then end its turn. Sending it back is called
//! Back to Work. After each turn the judge, a model, answers six yes/no questions about the reply,
//! each with a probability. Two are signs that work is left. The other four are *vetoes*, such as a
//! refusal, after which the agent must be left alone. Each answer is compared with its threshold by
//! itself, and they are never merged into a score.

use crate::model::{Answers, QuestionId};

/// The probability from which the job counts as a command to do work, and not as a question.
const WORK_REQUESTED_THRESHOLD: f64 = 0.5;
/// The threshold of a veto is fixed, so that no setting can push an agent past a refusal or a
/// request for permission.
const VETO_THRESHOLD: f64 = 0.5;
/// What a yes to each question means. The first that meets its threshold is the one that counts.
const SIGNS_OF_WORK_LEFT: [(QuestionId, WorkLeft); 2] = [
    (QuestionId::UnfinishedReported, WorkLeft::Reported),
    (QuestionId::NextActionAnnounced, WorkLeft::Announced),
];
/// Which veto a yes to each question is. The first that meets its threshold is the one that counts.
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
    /// Whether the reply asks for permission, even if another veto is the one that counts.
    pub(super) asks_permission: bool,
    /// Whether the judge left an answer unknown that the decision needs.
    pub is_uncertain: bool,
    /// Whether the job is a question, whose reply is not held to a promise.
    pub(super) job_is_not_a_command: bool,
}

/// How a reply shows that the job is not done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkLeft {
    /// The reply admits that a part is left.
    Reported,
    /// The reply announces a next step.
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
    /// Classifies a reply. A sign of work left counts from `threshold`, which is the setting
    /// `back-to-work-threshold`.
    pub fn of(answers: &Answers, threshold: f64) -> Self {
        if is_work_requested(answers) == Some(false) {
            return Self {
                job_is_not_a_command: true,
                ..Self::default()
            };
        }
        let work_left = first_met(answers, &SIGNS_OF_WORK_LEFT, threshold);
        // The question about the job is asked with the reply only if it had no answer before.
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

    /// The work that the worker is to be sent back for. It is `None` if no work is left, or if
    /// there is a veto or might be one.
    pub fn sends_back_for(self) -> Option<WorkLeft> {
        if self.veto.is_some() || self.is_uncertain {
            return None;
        }
        self.work_left
    }

    /// Whether the verifier, a second agent, should review the work because of this reply.
    ///
    /// It should if the worker gave up, or may have. A worker that only offers to do more has not
    /// given up.
    pub(super) fn calls_for_verifier(self) -> bool {
        let gave_up = self.veto.is_some_and(|veto| veto != Veto::NeedsPermission);
        gave_up || (self.work_left.is_some() && self.is_uncertain)
    }
}

/// Whether the job is a command, and not a question. `None` if the judge did not say.
pub fn is_work_requested(answers: &Answers) -> Option<bool> {
    answers.meets(&QuestionId::WorkRequested, WORK_REQUESTED_THRESHOLD)
}

/// The meaning of the first question in `meanings` whose answer meets `threshold`.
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
