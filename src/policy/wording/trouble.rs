//! The words for an agent in trouble in mid-turn: what a person reads, and what the agent is told.
//!
//! The agent is the worker, which does the job, or the verifier, which reviews it. Trouble is of
//! three kinds. A hang is a long silence. A loop is the same tool call coming back with the same
//! result. A warning, which only a worker gets, is a high answer from the judge to a question such
//! as `worker_stuck`. The judge is usually a small model, which answers yes/no questions about a
//! run with probabilities.

use crate::{
    model::{QuestionId, Role, Rule, Start},
    policy::loop_detection::Loop,
    secrets::Redacted,
    text,
};

const STUCK_ADVICE: &str = "You seem to be stuck: the same steps keep coming back with nothing gained. \
    Stop, work out why the last attempt failed, and take a different approach. \
    If you cannot go on without a person, say so plainly and end your turn.";
/// A verifier's reply has to be its verdict, also when that reply follows this message.
const VERIFIER_ADVICE: &str = "Go on with your review without that step, and end with your verdict, \
    in the form that you were asked for.";

/// What is wrong with an agent, with the detail that its description needs.
#[derive(Clone, Debug)]
pub enum Trouble {
    Hang {
        silence_ms: u64,
    },
    /// A tool call keeps coming back. `input` is the input of that call.
    Loop {
        found: Loop,
        input: Redacted,
    },
    Warning {
        id: QuestionId,
        probability: f64,
    },
}

impl Trouble {
    /// The name under which a decision about this trouble is recorded.
    pub fn rule(&self) -> Rule {
        match self {
            Self::Hang { .. } => Rule::Hang,
            Self::Loop { .. } => Rule::Loop,
            Self::Warning { .. } => Rule::Warning,
        }
    }

    /// Describes the trouble of the agent in `role` to a person, as the reason for a decision.
    pub fn describe(&self, role: Role) -> String {
        match self {
            Self::Hang { silence_ms } => {
                format!("The {role} was silent for {}.", text::duration(*silence_ms))
            }
            Self::Loop { found, .. } => {
                let what = match found {
                    Loop::SameFailure { .. } => "repeats a failing step",
                    Loop::Cycle { .. } => "goes in circles",
                };
                format!("The {role} {what}: one step has {}.", repetition(*found))
            }
            Self::Warning { id, probability } => describe_warning(id, *probability),
        }
    }

    /// Tells the agent in `role` what is wrong, and what to do about it. `start` holds the run's
    /// job, rules and questions. At most 200 bytes of a repeated call's input are quoted.
    pub fn advice(&self, role: Role, start: &Start) -> String {
        let is_worker = role == Role::Worker;
        match self {
            Self::Hang { silence_ms } => {
                let advice = format!(
                    "Nothing has happened for {}. If a command hangs, stop it and find another way.",
                    text::duration(*silence_ms)
                );
                if is_worker {
                    advice
                } else {
                    format!("{advice} {VERIFIER_ADVICE}")
                }
            }
            Self::Loop { found, input } => {
                let advice = if is_worker {
                    STUCK_ADVICE
                } else {
                    VERIFIER_ADVICE
                };
                format!(
                    "This has {}: {}\n\n{advice}",
                    repetition(*found),
                    input.one_line(200)
                )
            }
            Self::Warning { id, .. } => advice_on_warning(id, start),
        }
    }
}

/// Why a verifier that was stopped for `trouble` gave no verdict, for the next one and for a
/// person. `latest_step` is the input of the last tool call that it began.
pub fn why_verifier_was_stopped(trouble: &Trouble, latest_step: Option<&Redacted>) -> Redacted {
    match (trouble, latest_step) {
        (Trouble::Loop { input, .. }, _) => input.introduced_by(
            "It was stopped, because it was in a loop. This step kept giving the same result: ",
        ),
        (_, Some(step)) => step.introduced_by(
            "It hung, and was stopped. The last step that it began before its silence was: ",
        ),
        (_, None) => Redacted::literal("It hung, and was stopped: it was silent for too long."),
    }
}

fn repetition(found: Loop) -> String {
    match found {
        Loop::SameFailure { times } => format!("failed in the same way {times} times in a row"),
        Loop::Cycle { times } => format!("given the same result {times} times"),
    }
}

/// Describes a warning to a person, with its question and its probability.
pub fn describe_warning(id: &QuestionId, probability: f64) -> String {
    let seen = match id {
        QuestionId::WorkerStuck => "The worker seems stuck",
        QuestionId::WorkOffTrack => "The work seems to have left the job",
        QuestionId::AgentsMdDrift => "The work seems to break the repository's rules",
        QuestionId::NeedsHuman => "The job seems to need a person",
        _ => "The judge raised a warning",
    };
    format!("{seen} (`{id}` {probability:.2}).")
}

/// Tells the worker about a warning, and repeats what it is about: a short job, or up to 4000
/// bytes of the repository's rules for agents, such as `AGENTS.md`.
pub fn advice_on_warning(id: &QuestionId, start: &Start) -> String {
    match id {
        QuestionId::WorkerStuck => STUCK_ADVICE.into(),
        // A worker that was shown a part of the job would undo what the rest calls for.
        QuestionId::WorkOffTrack if start.settings.job.len() > 2000 => {
            "Your changes seem to have drifted from the job. Read all of it again, and undo only what \
             no part of it calls for."
                .into()
        }
        QuestionId::WorkOffTrack => format!(
            "Your changes seem to have drifted from the job. Undo what it does not call for, \
             and return to it:\n\n{}",
            start.settings.job
        ),
        QuestionId::AgentsMdDrift => format!(
            "Your work seems to break the repository's rules. Read them again and bring the work \
             into line:\n\n{}",
            start.rules.truncate_middle(4000)
        ),
        _ => {
            // This is a warning of the user's own, so the worker gets the question as it was
            // written.
            let question = start.questions.iter().find(|question| question.id == *id);
            let asked = question
                .and_then(|question| question.text.as_deref())
                .unwrap_or(id.as_str());
            format!("For your work, the answer to this seems to be yes, and it must be no: {asked}")
        }
    }
}
