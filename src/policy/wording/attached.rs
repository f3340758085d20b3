//! What a person reads about an attached run.

use crate::{
    model::{Action, Decision, Rule, RunSummary},
    policy::gates::Facts,
    text,
};

pub const NOT_A_COMMAND: &str =
    "The request is not a command to do work, so the reply is not reviewed.";
pub const NO_ANSWER: &str = "The judge gave no valid answer, so the reply is not reviewed.";
pub const NOTHING_CHANGED: &str = "The agent has changed nothing since the checks failed.";
pub const INTERRUPTED: &str = "The person interrupted, wrote again, or closed the session.";

/// A line that is shown in the person's agent.
pub enum Notice {
    Always(String),
    /// Only the first of a session is shown.
    Warning(String),
}

/// What `command` showed, and the first of the things that it could not show.
pub fn checked(command: Option<&str>, facts: &Facts) -> String {
    let mut sentences = vec![match facts.verify_run() {
        Some(run) => run.to_string(),
        None => "No `verify` is set.".into(),
    }];
    if let Some(command) = command {
        sentences.push(format!("It is `{}`.", text::one_line(command, 80)));
    }
    sentences.push("Foreman's own checks found nothing.".into());
    let unchecked = facts.inspection.iter().flat_map(|it| &it.unchecked);
    sentences.extend(unchecked.take(2).map(ToString::to_string));
    sentences.join(" ")
}

impl Notice {
    pub fn of_decision(decision: &Decision) -> Option<Self> {
        let line = match decision.action {
            Action::ResumeWorker => "⛑ Foreman sent the agent back to work",
            Action::SteerWorker => "⛑ Foreman told the agent that it is repeating itself",
            _ => return None,
        };
        Some(Self::Always(line.into()))
    }

    /// Nothing is shown when the reply stands as it is.
    pub fn of_ending(ending: &RunSummary) -> Option<Self> {
        match ending.rule {
            Rule::ReplyChecked | Rule::Cancelled => None,
            Rule::JudgeUnavailable | Rule::Failure => {
                let mut errors = ending
                    .quotes
                    .iter()
                    .filter(|it| it.label != super::labels::LAST_MESSAGE);
                Some(Self::problem(
                    errors.next().map_or(&ending.reason, |it| &it.text),
                ))
            }
            _ => Some(Self::Always(format!("⛑ Foreman: {}", ending.reason))),
        }
    }

    pub fn problem(error: &str) -> Self {
        let error = text::one_line(error, 400);
        Self::Warning(format!("⛑ Foreman cannot review replies: {error}"))
    }
}
