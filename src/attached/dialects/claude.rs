//! The hooks of Claude Code, and those of Codex, which has taken over their form.

use std::path::PathBuf;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    attached::hook_event::{Hook, HookEvent, Request, ToolUse},
    model::WorkerKind,
};

/// Claude Code announces the end of a background task in a message that no person wrote.
const NOTIFICATION: &str = "<task-notification>";

/// The fields that every event has.
#[derive(Deserialize)]
struct Input {
    session_id: String,
    cwd: PathBuf,
    prompt_id: Option<String>,
    /// Only Codex has it.
    turn_id: Option<IgnoredAny>,
    /// Only the events of a subagent have it.
    agent_id: Option<IgnoredAny>,
    #[serde(flatten)]
    event: Event,
}

/// The events that Foreman listens to.
#[derive(Deserialize)]
#[serde(tag = "hook_event_name")]
enum Event {
    UserPromptSubmit {
        prompt: String,
    },
    #[serde(alias = "PostToolUseFailure")]
    PostToolUse {
        tool_name: String,
        #[serde(default)]
        tool_input: Value,
        #[serde(default)]
        tool_response: Value,
        error: Option<String>,
        is_interrupt: Option<bool>,
    },
    Stop {
        last_assistant_message: Option<String>,
        background_tasks: Option<Vec<IgnoredAny>>,
    },
    StopFailure,
    SessionEnd,
}

pub(super) fn read(bytes: &[u8]) -> Option<Hook> {
    let input: Input = serde_json::from_slice(bytes).ok()?;
    let turn = input.prompt_id;
    let event = match input.event {
        _ if input.agent_id.is_some() => return None,
        Event::UserPromptSubmit { prompt } if prompt.trim_start().starts_with(NOTIFICATION) => {
            return None;
        }
        Event::UserPromptSubmit { prompt } => HookEvent::Request(Request {
            text: prompt,
            turn,
            ..Request::default()
        }),
        Event::PostToolUse {
            is_interrupt: Some(true),
            ..
        } => HookEvent::Interrupt,
        Event::PostToolUse {
            tool_name,
            tool_input,
            tool_response,
            error,
            ..
        } => HookEvent::Tool(ToolUse {
            tool: tool_name,
            input: tool_input,
            failed: error.is_some(),
            output: error.unwrap_or_else(|| output_text(&tool_response)),
        }),
        // The agent waits for them, and is woken when they end.
        Event::Stop {
            background_tasks: Some(tasks),
            ..
        } if !tasks.is_empty() => return None,
        Event::Stop {
            last_assistant_message,
            ..
        } => HookEvent::Stop {
            reply: last_assistant_message.unwrap_or_default(),
            turn,
        },
        Event::StopFailure => HookEvent::ModelError,
        Event::SessionEnd => HookEvent::Close,
    };
    Some(Hook {
        agent: input
            .turn_id
            .map_or(WorkerKind::Claude, |_| WorkerKind::Codex),
        session: input.session_id,
        cwd: input.cwd,
        event,
    })
}

fn output_text(response: &Value) -> String {
    match (
        response.as_str(),
        response["stdout"].as_str(),
        response["stderr"].as_str(),
    ) {
        (Some(text), ..) => text.into(),
        (_, Some(stdout), Some(stderr)) => [stdout, stderr].concat(),
        _ => response.to_string(),
    }
}
