//! The words for a worker in trouble in mid-turn: what a person reads, and what the worker is told.
//!
//! The worker is the agent that does the job, and its trouble is of three kinds. A hang is a long
//! silence. A loop is the same tool call coming back with the same result. A warning is a high
//! answer from the judge to a question such as `worker_stuck`. The judge is usually a small model,
//! which answers yes/no questions about a run with probabilities.

use crate::{
    model::{QuestionId, Start},
    policy::loop_detection::Loop,
    secrets::Redacted,
    text,
};

const STUCK_ADVICE: &str = "You seem to be stuck: the same steps keep coming back with nothing gained. \
    Stop, work out why the last attempt failed, and take a different approach. \
    If you cannot go on without a person, say so plainly and end your turn.";

/// What is wrong with a worker, with the detail that its description needs.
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
    /// Describes the trouble to a person, as the reason for a decision.
    pub fn describe(&self) -> String {
        match self {
            Self::Hang { silence_ms } => {
                format!("The worker was silent for {}.", text::duration(*silence_ms))
            }
            Self::Loop { found, .. } => {
                let what = match found {
                    Loop::SameFailure { .. } => "The worker repeats a failing step",
                    Loop::Cycle { .. } => "The worker goes in circles",
                };
                format!("{what}: one step has {}.", repetition(*found))
            }
            Self::Warning { id, probability } => describe_warning(id, *probability),
        }
    }

    /// Tells the worker what is wrong, and what to do about it. `start` holds the run's job, rules
    /// and questions. At most 200 bytes of a repeated call's input are quoted.
    pub fn advice(&self, start: &Start) -> String {
        match self {
            Self::Hang { silence_ms } => format!(
                "Nothing has happened for {}. If a command hangs, stop it and find another way.",
                text::duration(*silence_ms)
            ),
            Self::Loop { found, input } => {
                format!(
                    "This has {}: {}\n\n{STUCK_ADVICE}",
                    repetition(*found),
                    input.one_line(200)
                )
            }
            Self::Warning { id, .. } => advice_on_warning(id, start),
        }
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

/// Tells the worker about a warning, and repeats what it is about: up to 2000 bytes of the job, or
/// 4000 of the repository's rules for agents, such as `AGENTS.md`.
pub fn advice_on_warning(id: &QuestionId, start: &Start) -> String {
    match id {
        QuestionId::WorkerStuck => STUCK_ADVICE.into(),
        QuestionId::WorkOffTrack => format!(
            "Your changes seem to have drifted from the job. Undo what it does not call for, \
             and return to it:\n\n{}",
            start.settings.job.truncate_middle(2000)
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
