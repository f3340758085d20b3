//! An agent's event and Foreman's answer, in the form that all agents share.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::WorkerKind;

/// One call of `foreman hook`.
pub struct Hook {
    pub agent: WorkerKind,
    /// The agent's own id for the session.
    pub session: String,
    pub cwd: PathBuf,
    pub event: HookEvent,
}

/// What happened. The JavaScript shims send it as it is.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum HookEvent {
    Request(Request),
    Tool(ToolUse),
    /// The agent's turn has ended.
    Stop {
        reply: String,
        /// As in [`Request::turn`].
        turn: Option<String>,
    },
    /// Claude Code's turn has ended without a reply. The shims send an empty `Stop` for that.
    ModelError,
    /// The person has pressed Esc.
    Interrupt,
    /// The session is over.
    Close,
}

/// A message to the agent: the person's, or else Foreman's own last one.
#[derive(Default, Deserialize)]
pub struct Request {
    pub text: String,
    /// The session's model as `provider/model`, where an agent has several providers.
    pub model: Option<String>,
    /// Claude Code's id for the turn under way, which is an earlier request's if this one waits in a queue.
    pub turn: Option<String>,
    /// From Pi's menu.
    pub back_to_work: Option<bool>,
    pub classifier: Option<String>,
}

/// A tool call that has ended.
#[derive(Deserialize)]
pub struct ToolUse {
    pub tool: String,
    pub input: serde_json::Value,
    pub output: String,
    pub failed: bool,
}

/// What Foreman has to say.
#[derive(Default, Serialize)]
pub struct Answer {
    /// For the agent.
    pub message: Option<String>,
    /// One line for the person.
    pub notice: Option<String>,
}

impl ToolUse {
    /// A shell tool also has a description, which may differ each time that one command is run.
    pub fn input_text(&self) -> String {
        let command = self.input["command"].as_str();
        command.map_or_else(|| self.input.to_string(), String::from)
    }
}
