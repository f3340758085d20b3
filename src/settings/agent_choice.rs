//! Which agent plays a role in a run, and with what model and arguments.
//!
//! The roles are the worker, which does the job; the verifier, which reviews the work; the judge,
//! which answers yes/no questions about the run; and the writer, which words the instruction that
//! sends a worker back. [`Settings::agent`](super::Settings::agent) gives each its choice.

use crate::model::WorkerKind;

/// The agent that plays one role, and how the user wants it started.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentChoice {
    pub kind: WorkerKind,
    /// The model to ask for. `None` leaves that to the agent.
    pub model: Option<String>,
    /// The user's extra arguments. The code that drives an agent may pass fewer to a verifier or a
    /// judge.
    pub args: Vec<String>,
    /// The shell command that starts an agent of the kind `command` (any program) or `acp` (one
    /// that speaks the Agent Client Protocol).
    pub command: Option<String>,
    /// The version for the GitHub Action to install. `None` is the one that Foreman is tested with.
    pub version: Option<String>,
}

impl AgentChoice {
    /// The shell command, with the arguments quoted after it.
    pub fn script(&self) -> String {
        let command = self.command.as_deref().unwrap_or_default();
        let args = shell_words::join(&self.args);
        format!("{command} {args}").trim_end().to_owned()
    }
}
