//! What an agent's adapter provides. Adapters do no I/O, so recordings can drive them.

use std::{collections::HashMap, process::Command};

use bstr::ByteSlice;
use serde_json::Value;

use super::{Activity, Request, TurnResult, provider_error::classify};
use crate::{
    model::{AgentError, Capabilities, ConversationId, Exit},
    process::{ExecEnv, Tail},
    settings::Settings,
};

/// A longer line of an agent's protocol is dropped, and reading goes on with the next.
pub const LINE_LIMIT: usize = 16 * 1024 * 1024;

#[derive(Clone, Copy, Debug)]
pub struct Package {
    pub program: &'static str,
    pub name: &'static str,
    /// The version that Foreman is tested with.
    pub version: &'static str,
}

pub(super) trait Adapter: Sync {
    fn capabilities(&self) -> Capabilities;

    /// `None` for a worker that runs `worker-command`.
    fn package(&self) -> Option<Package>;

    /// Whether the agent needs this environment variable to reach its model.
    fn uses_variable(&self, name: &str) -> bool;

    /// The process for one turn, and the protocol that talks to it.
    fn start(
        &self,
        settings: &Settings,
        exec: &ExecEnv,
        request: &Request,
        io: &mut Io,
    ) -> (Command, Box<dyn Protocol>);
}

pub(super) trait Protocol: Send {
    fn stdout(&mut self, bytes: &[u8], io: &mut Io);

    fn stderr(&mut self, _bytes: &[u8], _io: &mut Io) {}

    fn steer(&mut self, _message: &str, _io: &mut Io) {}

    /// Asks the agent to end its turn now. Returns whether an answer is worth a moment's wait.
    fn interrupt(&mut self, _io: &mut Io) -> bool {
        false
    }

    /// The process ended before the protocol gave a result.
    fn exited(&mut self, exit: Exit, stderr: &str) -> TurnResult {
        let fault = if exit.is_missing_command() {
            AgentError::Setup
        } else {
            classify(None, &crate::text::tail(stderr, 2000))
        };
        // A provider that is away shows in the protocol. A process that dies is never waited for.
        let fault = if fault == AgentError::Outage {
            AgentError::Crash
        } else {
            fault
        };
        let how = if exit.passed() {
            "exited in mid-turn".into()
        } else {
            exit.to_string()
        };
        TurnResult::Failed(fault, format!("The agent {how}.\n{stderr}"))
    }
}

/// What a protocol wants done.
#[derive(Default)]
pub(super) struct Io {
    pub input: Vec<u8>,
    pub close_input: bool,
    pub activity: Vec<Activity>,
    pub result: Option<TurnResult>,
    /// The result if nothing follows in time: the agent has replied, but has work in hand.
    pub provisional: Option<TurnResult>,
    /// The name and input of each running tool, by id.
    tools: HashMap<String, (String, String)>,
    said: Tail,
    has_shown_life: bool,
}

impl Io {
    pub fn send(&mut self, message: &Value) {
        self.input.extend(format!("{message}\n").into_bytes());
    }

    /// Text for the reader. It may stop in the middle of a line.
    pub fn say(&mut self, bytes: &[u8]) {
        self.said.push(bytes);
        self.show_life();
    }

    pub fn emit(&mut self, activity: Activity) {
        if matches!(
            activity,
            Activity::ToolStarted { .. } | Activity::ToolFinished { .. }
        ) {
            self.flush();
        }
        self.activity.push(activity);
    }

    /// Reports the agent's id for the conversation, unless it is empty.
    pub fn name_conversation(&mut self, id: &str) {
        if !id.is_empty() {
            self.emit(Activity::Conversation(ConversationId::new(id)));
        }
    }

    /// The agent is at work on something that is private, or not worth showing.
    pub fn show_life(&mut self) {
        self.has_shown_life = true;
    }

    /// For a tool that is already running, this only updates its input.
    pub fn start_tool(&mut self, id: &str, tool: &str, input: String) {
        if self
            .tools
            .insert(id.into(), (tool.into(), input.clone()))
            .is_none()
        {
            self.emit(Activity::ToolStarted {
                tool: tool.into(),
                input,
            });
        }
    }

    pub fn finish_tool(&mut self, id: &str, output: String, failed: bool) {
        if let Some((tool, input)) = self.tools.remove(id) {
            self.emit(Activity::ToolFinished {
                tool,
                input,
                output,
                failed,
            });
        }
    }

    /// The agent refused a request before any model was called, so a fresh one would as well.
    pub fn fail_to_start(&mut self, message: &str) {
        let fault = Some(classify(None, message)).filter(|fault| *fault != AgentError::Crash);
        self.result.get_or_insert(TurnResult::Failed(
            fault.unwrap_or(AgentError::Setup),
            message.into(),
        ));
    }

    /// A refused steering message is no reason to end the turn, or to wait for it any longer.
    pub fn drop_steer(&mut self, refused: Option<String>) {
        if refused.is_some() {
            self.emit(Activity::SteerDelivered);
            self.result = self.result.take().or(self.provisional.take());
        }
    }

    pub fn has_news(&self) -> bool {
        self.has_shown_life
    }

    /// Reports the lines that are complete.
    pub fn sample(&mut self) {
        self.has_shown_life = false;
        self.activity.push(Activity::Text(self.said.take_lines()));
    }

    pub fn flush(&mut self) {
        self.has_shown_life = false;
        let text = self.said.take();
        if !text.trim().is_empty() {
            self.activity.push(Activity::Text(text));
        }
    }
}

/// A message that starts with a slash would run as a command, and never reach the model.
pub(super) fn not_a_command(text: &str) -> String {
    if text.starts_with('/') {
        format!("Next: {text}")
    } else {
        text.to_owned()
    }
}

/// Splits a stream into JSON objects, one a line. Other lines are passed over.
#[derive(Default)]
pub(super) struct JsonLines {
    line: Vec<u8>,
    too_long: bool,
}

impl JsonLines {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Value> {
        let mut messages = Vec::new();
        for piece in bytes.lines_with_terminator() {
            self.too_long |= self.line.len() + piece.len() > LINE_LIMIT;
            if self.too_long {
                self.line = Vec::new();
            } else {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                if line.trim_start().starts_with(b"{") {
                    messages.extend(serde_json::from_str(&line.to_str_lossy()));
                }
                self.too_long = false;
            }
        }
        messages
    }
}

/// Short ways into the JSON that agents print, where a missing field is not an error.
pub(super) trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    /// A string, or the text of a list of content blocks.
    fn content(&self) -> String;
    /// A tool's arguments: the command for a shell, and all of them otherwise.
    fn arguments(&self) -> String;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn content(&self) -> String {
        let blocks = self
            .items()
            .iter()
            .filter(|block| block["type"] == "text")
            .map(|block| block["text"].text());
        self.as_str()
            .map_or_else(|| blocks.collect::<Vec<_>>().join("\n"), String::from)
    }

    fn arguments(&self) -> String {
        self["command"]
            .as_str()
            .map_or_else(|| self.to_string(), String::from)
    }
}
