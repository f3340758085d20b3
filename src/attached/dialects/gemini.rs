//! Reads the JSON that Gemini CLI sends to a hook, as one of Foreman's own events.
//!
//! Foreman's extension has the agent call `foreman hook` for each prompt, tool call and end of a
//! turn. The fields are those seen in Gemini CLI 0.72.0.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::gemini_mode;
use crate::{
    attached::hook_event::{HookCall, HookEvent, ToolUse, UserRequest},
    model::WorkerKind,
};

/// What Gemini CLI gives in place of an empty reply.
const NO_REPLY: &str = "[no response text]";

/// The fields that every event has.
#[derive(Deserialize)]
struct GeminiInput {
    session_id: String,
    cwd: PathBuf,
    #[serde(flatten)]
    event: GeminiEvent,
}

/// The events that Foreman listens to.
#[derive(Deserialize)]
#[serde(tag = "hook_event_name")]
enum GeminiEvent {
    BeforeAgent {
        prompt: String,
    },
    AfterTool {
        tool_name: String,
        #[serde(default)]
        tool_input: Value,
        tool_response: ToolResponse,
    },
    AfterAgent {
        /// All that the agent has said since the person's message, and not only its last reply.
        prompt_response: String,
        transcript_path: Option<PathBuf>,
    },
    SessionEnd,
}

/// What a tool gave.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResponse {
    #[serde(default)]
    llm_content: Value,
    error: Option<IgnoredAny>,
}

/// Reads one event.
pub(super) fn read(bytes: &[u8]) -> serde_json::Result<HookCall> {
    let input: GeminiInput = serde_json::from_slice(bytes)?;
    let event = match input.event {
        GeminiEvent::BeforeAgent { prompt } => HookEvent::Request(UserRequest {
            text: prompt,
            ..UserRequest::default()
        }),
        GeminiEvent::AfterTool {
            tool_name,
            tool_input,
            tool_response,
        } => {
            let content = &tool_response.llm_content;
            let output = content
                .as_str()
                .map_or_else(|| content.to_string(), String::from);
            // The shell tool names its process group, which differs each time and would hide a
            // loop.
            let lines = output
                .lines()
                .filter(|line| !line.starts_with("Process Group PGID: "));
            HookEvent::Tool(ToolUse {
                tool: tool_name,
                input: tool_input,
                // A command that fails is no error of the tool's, and only its output tells of it.
                failed: tool_response.error.is_some() || output.contains("\nExit Code: "),
                output: lines.collect::<Vec<_>>().join("\n"),
            })
        }
        GeminiEvent::AfterAgent {
            prompt_response,
            transcript_path,
        } => {
            // `prompt_response` may still have a promise of more work, for which Foreman has sent
            // the agent back, and would get it sent back again. So it is used only if the
            // transcript cannot be read.
            let last = transcript_path.and_then(|path| last_reply(&path));
            let reply = last.unwrap_or(prompt_response).replace(NO_REPLY, "");
            HookEvent::Stop { reply, turn: None }
        }
        GeminiEvent::SessionEnd => HookEvent::Close,
    };
    let mode = match &event {
        HookEvent::Tool(call) => gemini_mode::after(call),
        _ => None,
    };
    Ok(HookCall {
        agent: WorkerKind::Gemini,
        session: input.session_id,
        cwd: input.cwd,
        event,
        mode,
    })
}

/// The agent's last reply, from its transcript. It is empty if the last message there is not the
/// agent's, and `None` if the transcript cannot be read.
fn last_reply(transcript: &Path) -> Option<String> {
    let content = fs_err::read(transcript)
        .inspect_err(|error| tracing::debug!("the transcript was not read: {error}"))
        .ok()?;
    // The file is the agent's own, so a line that is not JSON is passed over.
    let mut records = content
        .lines()
        .rev()
        .filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let last = records.find(|record| record["type"] == "gemini" || record["type"] == "user")?;
    let text = match &last["content"] {
        _ if last["type"] == "user" => String::new(),
        Value::Array(parts) => parts
            .iter()
            .filter(|it| it["thought"] != true)
            .filter_map(|it| it["text"].as_str())
            .collect(),
        content => content.as_str()?.into(),
    };
    Some(text)
}
