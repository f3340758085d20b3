//! The hooks of Gemini CLI.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    attached::hook_event::{Hook, HookEvent, Request, ToolUse},
    model::WorkerKind,
};

const NO_REPLY: &str = "[no response text]";

/// The fields that every event has.
#[derive(Deserialize)]
struct Input {
    session_id: String,
    cwd: PathBuf,
    #[serde(flatten)]
    event: Event,
}

/// The events that Foreman listens to.
#[derive(Deserialize)]
#[serde(tag = "hook_event_name")]
enum Event {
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

pub(super) fn read(bytes: &[u8]) -> Option<Hook> {
    let input: Input = serde_json::from_slice(bytes).ok()?;
    let event = match input.event {
        Event::BeforeAgent { prompt } => HookEvent::Request(Request {
            text: prompt,
            ..Request::default()
        }),
        Event::AfterTool {
            tool_name,
            tool_input,
            tool_response,
        } => {
            let content = &tool_response.llm_content;
            let output = content
                .as_str()
                .map_or_else(|| content.to_string(), String::from);
            // That line differs each time.
            let lines = output
                .lines()
                .filter(|line| !line.starts_with("Process Group PGID: "));
            HookEvent::Tool(ToolUse {
                tool: tool_name,
                input: tool_input,
                failed: tool_response.error.is_some() || output.contains("\nExit Code: "),
                output: lines.collect::<Vec<_>>().join("\n"),
            })
        }
        Event::AfterAgent {
            prompt_response,
            transcript_path,
        } => {
            let last = transcript_path.and_then(|path| last_reply(&path));
            let reply = last.unwrap_or(prompt_response).replace(NO_REPLY, "");
            HookEvent::Stop { reply, turn: None }
        }
        Event::SessionEnd => HookEvent::Close,
    };
    Some(Hook {
        agent: WorkerKind::Gemini,
        session: input.session_id,
        cwd: input.cwd,
        event,
    })
}

/// Empty if the transcript's last message is not the agent's.
fn last_reply(transcript: &Path) -> Option<String> {
    let content = fs_err::read(transcript).ok()?;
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
