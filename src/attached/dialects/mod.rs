//! Reads an agent's event from the input of `foreman hook`, and words the answer for that agent.
//!
//! Each agent has its own form for both, which is its *dialect*. Claude Code and Codex share one,
//! and Gemini CLI has another. Pi and OpenCode have no such hooks, so their plugins are JavaScript
//! shims that use Foreman's own form. What the agents accept was seen in Claude Code 2.1.358, Codex
//! 0.177.4 and Gemini CLI 0.72.0.

mod claude;
mod gemini;
mod gemini_mode;

use std::{
    io::{BufRead, Read},
    path::PathBuf,
};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    attached::hook_event::{AgentMode, HookAnswer, HookCall, HookEvent},
    model::WorkerKind,
};

/// The most that is read of one event. A longer one is then not valid JSON, and is ignored.
const MAX_EVENT_BYTES: u64 = 16 * 1024 * 1024;

/// The plugin that calls `foreman hook`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Dialect {
    /// Claude Code, and Codex, which takes the same plugin
    Claude,
    Gemini,
    Pi,
    Opencode,
}

/// The first line from a JavaScript shim.
#[derive(Deserialize)]
struct FromShim {
    session: String,
    cwd: PathBuf,
    mode: Option<AgentMode>,
    #[serde(flatten)]
    event: HookEvent,
}

impl Dialect {
    /// Reads one event from `input`. It returns `None` for one that Foreman has no use for, or
    /// cannot read: a hook must never stand in the agent's way.
    pub fn read(self, input: impl BufRead) -> Option<HookCall> {
        self.try_to_read(input).unwrap_or_else(|error| {
            tracing::debug!("the agent's event was not read: {error}");
            None
        })
    }

    fn try_to_read(self, input: impl BufRead) -> anyhow::Result<Option<HookCall>> {
        let (mut input, mut bytes) = (input.take(MAX_EVENT_BYTES), Vec::new());
        match self {
            Self::Claude | Self::Gemini => input.read_to_end(&mut bytes)?,
            // A shim keeps its input open, since more may follow in answer to Foreman's calls.
            Self::Pi | Self::Opencode => input.read_until(b'\n', &mut bytes)?,
        };
        Ok(match self {
            Self::Claude => claude::read(&bytes)?,
            Self::Gemini => Some(gemini::read(&bytes)?),
            Self::Pi => Some(read_from_shim(WorkerKind::Pi, &bytes)?),
            Self::Opencode => Some(read_from_shim(WorkerKind::OpenCode, &bytes)?),
        })
    }
}

/// The mode that the session of `hook` began in, for an agent whose events do not show it.
pub fn mode_at_the_start(hook: &HookCall) -> AgentMode {
    match hook.agent {
        WorkerKind::Gemini => gemini_mode::at_the_start(&hook.cwd),
        _ => AgentMode::Working,
    }
}

/// The text that gives `answer` to the agent of `hook`. `None` if there is nothing to say. The
/// answer's `message` is for the agent's model, and its `notice` is for the person.
pub fn reply(hook: &HookCall, answer: &HookAnswer) -> Option<String> {
    if answer.message.is_none() && answer.notice.is_none() {
        return None;
    }
    let mut reply = match (hook.agent, &hook.event, &answer.message) {
        (WorkerKind::Pi | WorkerKind::OpenCode, ..) => return Some(json!(answer).to_string()),
        // After a model's error Claude Code reads no JSON. The plugin wakes it with the bare
        // message.
        (_, HookEvent::ModelError, message) => return message.clone(),
        (_, _, None) => json!({}),
        (WorkerKind::Gemini, HookEvent::Tool(_), Some(text)) => as_context("AfterTool", text),
        (WorkerKind::Claude, HookEvent::Tool(call), Some(text)) if call.failed => {
            as_context("PostToolUseFailure", text)
        }
        (_, HookEvent::Tool(_), Some(text)) => as_context("PostToolUse", text),
        // A block would resume Claude Code too, but it shows as "Stop hook reported a problem".
        (WorkerKind::Claude, _, Some(text)) => as_context("Stop", text),
        // To block the end of a turn makes the agent go on, with the reason as its prompt.
        (_, _, Some(text)) => json!({"decision": "block", "reason": text}),
    };
    if let Some(notice) = &answer.notice {
        reply["systemMessage"] = notice.as_str().into();
    }
    Some(reply.to_string())
}

/// The reply that adds `text` to what the agent's model sees after `event`.
fn as_context(event: &str, text: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
}

fn read_from_shim(agent: WorkerKind, line: &[u8]) -> serde_json::Result<HookCall> {
    let FromShim {
        session,
        cwd,
        mode,
        event,
    } = serde_json::from_slice(line)?;
    Ok(HookCall {
        agent,
        session,
        cwd,
        mode,
        event,
    })
}
