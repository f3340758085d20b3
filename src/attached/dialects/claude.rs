//! Reads the JSON that Claude Code sends to a hook, as one of Foreman's own events.
//!
//! Foreman's plugin has the agent call `foreman hook` for each prompt, tool call and end of a turn.
//! Codex installs the same plugin and sends the same form, so it is read here too. The fields are
//! those seen in Claude Code 2.1.358 and Codex 0.177.4.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    attached::hook_event::{AgentMode, HookCall, HookEvent, ToolUse, UserRequest},
    model::WorkerKind,
};

/// Claude Code announces the end of a background task in a message that no person wrote.
const NOTIFICATION: &str = "<task-notification>";

/// The fields that every event has.
#[derive(Deserialize)]
struct ClaudeInput {
    session_id: String,
    cwd: PathBuf,
    /// Claude Code's id for the turn under way.
    prompt_id: Option<String>,
    /// Only Codex sends this field, which is how the two agents are told apart.
    turn_id: Option<IgnoredAny>,
    /// Only the events of a subagent have this field.
    agent_id: Option<IgnoredAny>,
    permission_mode: Option<String>,
    transcript_path: Option<PathBuf>,
    #[serde(flatten)]
    event: ClaudeEvent,
}

/// The events that Foreman listens to.
#[derive(Deserialize)]
#[serde(tag = "hook_event_name")]
enum ClaudeEvent {
    UserPromptSubmit {
        prompt: String,
    },
    /// Claude Code sends a failed call under a name of its own, with `error`. Codex does not say
    /// whether a call failed.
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
    /// Claude Code sends this in place of `Stop` after an error of the model's API.
    StopFailure,
    SessionEnd,
}

/// Reads one event. It returns `None` for one that is not about the person's own request, such as a
/// subagent's.
pub(super) fn read(bytes: &[u8]) -> serde_json::Result<Option<HookCall>> {
    let input: ClaudeInput = serde_json::from_slice(bytes)?;
    let turn = input.prompt_id;
    let event = match input.event {
        _ if input.agent_id.is_some() => return Ok(None),
        ClaudeEvent::UserPromptSubmit { prompt }
            if prompt.trim_start().starts_with(NOTIFICATION) =>
        {
            return Ok(None);
        }
        ClaudeEvent::UserPromptSubmit { prompt } => HookEvent::Request(UserRequest {
            text: prompt,
            turn,
            ..UserRequest::default()
        }),
        ClaudeEvent::PostToolUse {
            is_interrupt: Some(true),
            ..
        } => HookEvent::Interrupt,
        ClaudeEvent::PostToolUse {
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
        // `Stop` also comes while background tasks run. The agent waits for those and is woken when
        // they end, so this is not its last reply.
        ClaudeEvent::Stop {
            background_tasks: Some(tasks),
            ..
        } if !tasks.is_empty() => return Ok(None),
        ClaudeEvent::Stop {
            last_assistant_message,
            ..
        } => HookEvent::Stop {
            reply: last_assistant_message.unwrap_or_default(),
            turn,
        },
        ClaudeEvent::StopFailure => HookEvent::ModelError,
        ClaudeEvent::SessionEnd => HookEvent::Close,
    };
    let agent = match input.turn_id {
        Some(_) => WorkerKind::Codex,
        None => WorkerKind::Claude,
    };
    let stated = input.permission_mode.as_deref().map(AgentMode::named);
    let is_in_doubt = agent == WorkerKind::Codex && stated != Some(AgentMode::Planning);
    let mode = match (input.transcript_path.filter(|_| is_in_doubt), &event) {
        // A turn of Codex has one mode throughout, and the transcript may be long.
        (Some(_), HookEvent::Tool(_)) => None,
        (Some(transcript), _) => mode_of_codex(&transcript).or(stated),
        (None, _) => stated,
    };
    Ok(Some(HookCall {
        agent,
        session: input.session_id,
        cwd: input.cwd,
        event,
        mode,
    }))
}

/// The mode of the latest turn in Codex's transcript. Its hooks have a `permission_mode` too, but
/// that never says `plan` (openai/codex#42881).
fn mode_of_codex(transcript: &Path) -> Option<AgentMode> {
    let content = fs_err::read(transcript)
        .inspect_err(|error| tracing::debug!("the transcript was not read: {error}"))
        .ok()?;
    let lines = content.lines().rev();
    let context = lines
        .filter(|line| line.contains_str("turn_context"))
        .filter_map(|line| serde_json::from_slice::<Value>(line).ok())
        .find(|record| record["type"] == "turn_context")?;
    let name = context["payload"]["collaboration_mode"]["mode"].as_str();
    name.map(AgentMode::named)
}

/// A tool's result as text. It may be a string, a command's two streams, or any other JSON.
fn output_text(response: &Value) -> String {
    if let Some(text) = response.as_str() {
        return text.into();
    }
    match (response["stdout"].as_str(), response["stderr"].as_str()) {
        (Some(stdout), Some(stderr)) => [stdout, stderr].concat(),
        _ => response.to_string(),
    }
}
