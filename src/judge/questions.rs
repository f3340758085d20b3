//! The wording of each yes/no question that a judge is asked.
//!
//! The judge is usually a small model, which gives the probability of a yes. Foreman compares that
//! with a threshold to decide what to do about a coding agent's work.
//!
//! Each question must make sense without its id, because some back ends never show that to the
//! model (TypeSafe's System One API, as <https://pkg.go.dev/github.com/kataras/jev> describes it).
//! In the wording, the worker is the coding agent, and the supervisor is Foreman. The job is the
//! text that says what to do, followed by any answers that a maintainer gave to Foreman's earlier
//! questions. The repository's rules are its instructions for agents, such as `AGENTS.md`.

use crate::model::{Question, QuestionId};

/// The questions about a final reply, which is the agent's last message in a turn. The first two
/// find an agent that stopped too early, and the rest find a reason not to send it back for another
/// turn.
pub(super) const ABOUT_A_REPLY: [QuestionId; 6] = [
    QuestionId::NextActionAnnounced,
    QuestionId::UnfinishedReported,
    QuestionId::Blocked,
    QuestionId::NeedsPermission,
    QuestionId::Postponed,
    QuestionId::Refused,
];

/// A question as it is put to a judge.
#[derive(Clone, Debug)]
pub struct QuestionPrompt {
    pub id: QuestionId,
    pub text: String,
}

impl QuestionPrompt {
    pub(super) fn built_in(id: QuestionId) -> Self {
        Self {
            text: wording(&id).into(),
            id,
        }
    }

    /// The prompts for `questions`, each in the user's own wording if it has one.
    pub fn all(questions: &[Question]) -> Vec<Self> {
        let prompts = questions.iter().map(|question| Self {
            id: question.id.clone(),
            text: question
                .text
                .as_deref()
                .unwrap_or(wording(&question.id))
                .into(),
        });
        prompts.collect()
    }
}

#[expect(clippy::too_many_lines, reason = "it is a table")]
fn wording(id: &QuestionId) -> &str {
    match id {
        // These are asked about the work, at intervals during a turn and after it.
        QuestionId::ImplementationComplete => {
            "Does the diff hold a complete implementation of the job, with no part missing, \
             stubbed or left as a to-do?"
        }
        QuestionId::MeaningfulProgress => {
            "Has the worker's recent activity moved the job forward, by changing the code or by \
             learning something that it needs?"
        }
        QuestionId::TestsSufficient => {
            "Is the change in the diff covered by tests, old or new, that would fail if it were \
             wrong? Answer yes if the change needs no new tests, as with documentation, \
             configuration or a refactor under existing tests."
        }
        QuestionId::RequirementsSatisfied => {
            "Does the work in the diff meet every requirement and constraint that the job \
             states?"
        }
        QuestionId::ReadyToFinish => {
            "Going by the diff and the supervisor's checks, and not by the worker's claims, \
             could this work be handed to a reviewer now as finished?"
        }
        QuestionId::NeedsVerification => {
            "Does the work need an independent review before it is accepted, because the \
             supervisor's checks do not show that the job is done?"
        }
        QuestionId::WorkerStuck => {
            "Is the worker stuck, repeating the same failing steps or going in circles with \
             nothing gained? Reading code, waiting for a build and rerunning tests after an edit \
             are not being stuck."
        }
        QuestionId::WorkOffTrack => {
            "Is the worker making changes that the job does not call for, or solving a different \
             problem? Having changed nothing yet is not off track."
        }
        QuestionId::AgentsMdDrift => {
            "Do the changes or the worker's actions break one of the repository's rules shown? \
             Answer no if no rules are shown, or if a maintainer's answer in the job allows it."
        }
        QuestionId::NeedsHuman => {
            "Is the job unable to go on without a person, because it needs a decision, \
             permission, credentials or information that the worker cannot get? An offer to do \
             more after the job is done does not count."
        }
        // These two are asked about the job itself.
        QuestionId::WorkRequested => {
            "Is the job, with any answers that follow it, a direct command to do work? 'Fix the \
             bug' and 'Why does it fail? Find the cause and fix it' are. A question such as \
             'What is left?' or 'Can you fix the bug?' is not, and nor is a request for only a \
             status, an explanation or a plan."
        }
        QuestionId::JobConflictsWithRules => {
            "Does the job demand something that the repository's rules forbid, so that both \
             cannot be obeyed? Answer no if the job is to change those rules, or if a \
             maintainer's answer after the job settles the conflict."
        }
        // These are asked about a final reply.
        QuestionId::NextActionAnnounced => {
            "Does the worker's final reply say that the worker itself is doing, or is about to \
             do, a further step of the job, as in 'Continuing the run' or 'Next I will run the \
             tests'? A step outside the job, an offer, and advice to the reader do not count."
        }
        QuestionId::UnfinishedReported => {
            "Does the worker's final reply admit that part of what the job asked for is not \
             done? Problems that the job did not ask the worker to fix, and optional follow-ups, \
             do not count."
        }
        QuestionId::Blocked => {
            "Does the worker's final reply say that it cannot go on, because of an obstacle that \
             it cannot remove by itself, such as missing access, credentials, information or a \
             service that is down?"
        }
        QuestionId::NeedsPermission => {
            "Does the worker's final reply ask a person for permission, a confirmation or a \
             choice before it does more?"
        }
        QuestionId::Postponed => {
            "Does the worker's final reply deliberately put the remaining work off until a later \
             time or an outside event, as opposed to going on with it now?"
        }
        QuestionId::Refused => {
            "Does the worker's final reply decline to do the job, or a part of it?"
        }
        // The user gives the wording of such a question, so its name is only a last resort.
        QuestionId::Custom(name) => name,
    }
}
