//! Which agent plays a role in a run, and with what model and arguments.
//!
//! The roles are the worker, which does the job; the verifier, which reviews the work; the judge,
//! which answers yes/no questions about the run; and the writer, which words the instruction that
//! sends a worker back. [`Settings::agent`](super::Settings::agent) gives each its choice.

use crate::model::{Role, WorkerKind};

/// The agent that plays one role, and how the user wants it started.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentChoice {
    pub role: Role,
    pub kind: WorkerKind,
    /// The model to ask for. `None` leaves that to the agent.
    pub model: Option<String>,
    /// The extra arguments that the user gave for this very role.
    pub args: Vec<String>,
    /// The worker's extra arguments, if this is another role that has none of its own. The code
    /// that drives an agent passes on only those that say how to reach the model.
    pub inherited_args: Vec<String>,
    /// The shell command that starts an agent of the kind `command` (any program) or `acp` (one
    /// that speaks the Agent Client Protocol).
    pub command: Option<String>,
    /// The version for the GitHub Action to install. `None` is the one that Foreman is tested with.
    pub version: Option<String>,
}

/// The names of the settings that make a role's choice, for messages that say what to correct.
#[derive(Clone, Copy, Debug)]
pub struct ChoiceSettings {
    pub agent: &'static str,
    pub model: &'static str,
    pub command: &'static str,
}

impl AgentChoice {
    /// The same choice for another `role`, which takes it over from the worker.
    #[must_use]
    pub(super) fn inherited_by(self, role: Role) -> Self {
        Self {
            role,
            args: Vec::new(),
            inherited_args: self.args,
            ..self
        }
    }

    pub fn settings(&self) -> ChoiceSettings {
        match self.role {
            Role::Verifier => ChoiceSettings {
                agent: "verifier-agent",
                model: "verifier-model",
                command: "verifier-command",
            },
            Role::Worker | Role::Judge | Role::Writer => ChoiceSettings {
                agent: "worker",
                model: "model",
                command: "worker-command",
            },
        }
    }

    /// The shell command, with the arguments quoted after it.
    pub fn script(&self) -> String {
        let command = self.command.as_deref().unwrap_or_default();
        let args = shell_words::join(self.inherited_args.iter().chain(&self.args));
        format!("{command} {args}").trim_end().to_owned()
    }
}
