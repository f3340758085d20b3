//! What a person reads about an attached run.
//!
//! An attached run is Foreman as a plugin in a person's own session of an agent, where it reviews
//! each reply. The constants here are reasons for such a run to end, and a [`Notice`] is the one
//! line that the plugin shows in the session. The *judge* is the model that reads the reply, and
//! `verify` is the user's test command.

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
    /// A line that is shown every time.
    Always(String),
    /// A problem of Foreman's own. Only the first in a session is shown.
    Warning(String),
}

/// The reason for work that passed the checks: what `verify` (`command`) showed, and what could not
/// be checked.
pub fn checked(command: Option<&str>, facts: &Facts) -> String {
    let mut sentences = vec![match facts.verify_run() {
        Some(run) => run.to_string(),
        None => "No `verify` is set.".into(),
    }];
    if let Some(command) = command {
        // The command is cut to 80 bytes.
        sentences.push(format!("It is `{}`.", text::one_line(command, 80)));
    }
    sentences.push("Foreman's own checks found nothing.".into());
    let unchecked = facts.inspection.iter().flat_map(|it| &it.unchecked);
    sentences.extend(unchecked.map(ToString::to_string));
    sentences.join(" ")
}

impl Notice {
    /// The line for a decision that sent the agent a message. Other decisions have none.
    pub fn of_decision(decision: &Decision) -> Option<Self> {
        let line = match decision.action {
            Action::ResumeWorker => "⛑ Foreman sent the agent back to work",
            // A loop of tool calls is the only cause of a mid-turn message in an attached run.
            Action::SteerWorker => "⛑ Foreman told the agent that it is repeating itself",
            _ => return None,
        };
        Some(Self::Always(line.into()))
    }

    /// The line for the end of a run, or `None` when the reply stands as it is.
    pub fn of_ending(ending: &RunSummary) -> Option<Self> {
        match ending.rule {
            Rule::ReplyChecked | Rule::Cancelled => None,
            Rule::JudgeUnavailable | Rule::Failure => {
                // The error itself tells a person more than the reason does, and is among the
                // quotes.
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

    /// The warning that `error`, cut to 400 bytes, keeps Foreman from reviewing replies.
    pub fn problem(error: &str) -> Self {
        let error = text::one_line(error, 400);
        Self::Warning(format!("⛑ Foreman cannot review replies: {error}"))
    }
}
