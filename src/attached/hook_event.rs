//! An event of a person's own agent, and Foreman's answer to it, in the form that all agents share.
//!
//! A plugin calls `foreman hook` for each event. Claude Code, Codex and Gemini CLI send JSON of
//! their own, which `dialects/` turns into these types. The plugins for Pi and OpenCode are
//! JavaScript shims in `plugins/`, which send and read these types as they are, so a change to a
//! name here needs the same change there.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::WorkerKind;

/// One call of `foreman hook`.
pub struct HookCall {
    pub agent: WorkerKind,
    /// The agent's own id for the session.
    pub session: String,
    pub cwd: PathBuf,
    pub event: HookEvent,
    /// `None` if the event does not show the mode, which is then taken to be as before.
    pub mode: Option<AgentMode>,
}

/// What the person lets the agent do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentMode {
    /// It is only to plan, so Foreman leaves it alone.
    Planning,
    Working,
}

impl AgentMode {
    /// The mode that an agent calls `name`. They all use the same word for planning.
    pub fn named(name: &str) -> Self {
        match name {
            "plan" => Self::Planning,
            _ => Self::Working,
        }
    }
}

/// What happened in the agent.
#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum HookEvent {
    Request(UserRequest),
    Tool(ToolUse),
    /// The agent's turn has ended.
    Stop {
        reply: String,
        /// The agent's id for the turn that has ended, if it has such ids.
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
pub struct UserRequest {
    pub text: String,
    /// The session's model as `provider/model`, where an agent has several providers.
    pub model: Option<String>,
    /// Claude Code's id for the turn under way. If this request waits in a queue, that is the turn
    /// of an earlier one.
    pub turn: Option<String>,
    /// Whether the person has turned Foreman on or off in Pi's `/foreman` menu. It overrides the
    /// setting `back-to-work`.
    pub back_to_work: Option<bool>,
    /// The model that Pi is to ask whether the reply leaves work undone.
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

/// What Foreman has to say about an event. Usually that is nothing.
#[derive(Default, Serialize)]
pub struct HookAnswer {
    /// An instruction or advice for the agent.
    pub message: Option<String>,
    /// One line for the person.
    pub notice: Option<String>,
}

impl ToolUse {
    /// The call's input, as text by which repeats of it can be recognised.
    ///
    /// For a shell tool that is only the command. Its input also has a description, which may
    /// differ each time that one command is run.
    pub fn input_text(&self) -> String {
        let command = self.input["command"].as_str();
        command.map_or_else(|| self.input.to_string(), String::from)
    }
}
