//! Chooses the reader and the writer for an agent.

use std::{
    io::{BufRead, Read},
    path::PathBuf,
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{claude, gemini};
use crate::{
    attached::hook_event::{Answer, Hook, HookEvent},
    model::WorkerKind,
};

/// An event that is longer is ignored.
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
    #[serde(flatten)]
    event: HookEvent,
}

impl Dialect {
    /// `None` for anything that Foreman has no use for, or cannot read.
    pub fn read(self, input: impl BufRead) -> Option<Hook> {
        let (mut input, mut bytes) = (input.take(MAX_EVENT_BYTES), Vec::new());
        match self {
            Self::Claude | Self::Gemini => input.read_to_end(&mut bytes).ok()?,
            // More may follow, in answer to Foreman's calls.
            Self::Pi | Self::Opencode => input.read_until(b'\n', &mut bytes).ok()?,
        };
        match self {
            Self::Claude => claude::read(&bytes),
            Self::Gemini => gemini::read(&bytes),
            Self::Pi => read_from_shim(WorkerKind::Pi, &bytes),
            Self::Opencode => read_from_shim(WorkerKind::OpenCode, &bytes),
        }
    }
}

/// The text that gives `answer` to the agent of `hook`. `None` if there is nothing to say.
pub fn reply(hook: &Hook, answer: &Answer) -> Option<String> {
    if answer.message.is_none() && answer.notice.is_none() {
        return None;
    }
    let mut reply = match (hook.agent, &hook.event, &answer.message) {
        (WorkerKind::Pi | WorkerKind::OpenCode, ..) => return Some(json!(answer).to_string()),
        // Claude Code reads no JSON then. The plugin wakes it with the bare message.
        (_, HookEvent::ModelError, message) => return message.clone(),
        (_, _, None) => json!({}),
        (WorkerKind::Gemini, HookEvent::Tool(_), Some(text)) => as_context("AfterTool", text),
        (WorkerKind::Claude, HookEvent::Tool(call), Some(text)) if call.failed => {
            as_context("PostToolUseFailure", text)
        }
        (_, HookEvent::Tool(_), Some(text)) => as_context("PostToolUse", text),
        // Claude Code would show a block as a problem.
        (WorkerKind::Claude, _, Some(text)) => as_context("Stop", text),
        (_, _, Some(text)) => json!({"decision": "block", "reason": text}),
    };
    if let Some(notice) = &answer.notice {
        reply["systemMessage"] = notice.as_str().into();
    }
    Some(reply.to_string())
}

fn as_context(event: &str, text: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
}

fn read_from_shim(agent: WorkerKind, line: &[u8]) -> Option<Hook> {
    let FromShim {
        session,
        cwd,
        event,
    } = serde_json::from_slice(line).ok()?;
    Some(Hook {
        agent,
        session,
        cwd,
        event,
    })
}
