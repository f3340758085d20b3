//! Claude Code, with stream-json in both directions so that it can be steered live.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    Activity, AgentRole, Request, TurnResult,
    adapter::{Adapter, Io, Json, JsonLines, Package, Protocol, not_a_command},
    provider_error::classify,
};
use crate::{
    model::{AgentError, Capabilities, Spend},
    process::ExecEnv,
    settings::Settings,
};

const PACKAGE: Package = Package {
    program: "claude",
    name: "@anthropic-ai/claude-code",
    version: "2.1.358",
};
/// The checkout's own settings could run hooks that the worker wrote.
const CONFINED: [&str; 5] = [
    "--permission-mode",
    "dontAsk",
    "--setting-sources",
    "user",
    "--strict-mcp-config",
];
const BACKGROUND: &str = "background tasks";

pub(super) struct Claude;

impl Adapter for Claude {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            steers: true,
            resumable: true,
            reports_cost: true,
            reports_tokens: true,
        }
    }

    fn package(&self) -> Option<Package> {
        Some(PACKAGE)
    }

    fn uses_variable(&self, name: &str) -> bool {
        name.starts_with("ANTHROPIC_") || name.starts_with("CLAUDE_CODE_")
    }

    fn start(
        &self,
        settings: &Settings,
        exec: &ExecEnv,
        request: &Request,
        io: &mut Io,
    ) -> (Command, Box<dyn Protocol>) {
        let mut command = exec.command(PACKAGE.program, &request.dir);
        command
            .env("DISABLE_AUTOUPDATER", "1")
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        command.args([
            "-p",
            "--verbose",
            "--output-format",
            "stream-json",
            "--input-format",
            "stream-json",
        ]);
        command.arg("--replay-user-messages");
        if let Some(model) = request.model(settings) {
            command.args(["--model", model]);
        }
        if let Some(id) = &request.conversation {
            command.args(["--resume", id.as_str()]);
        }
        // It reports cost only at the end of a turn, so inside one it has to keep the limit itself.
        if let Some(left) = request.usd_left {
            command
                .arg("--max-budget-usd")
                .arg(left.max(0.0001).to_string());
        }
        match &request.role {
            AgentRole::Worker => {
                command.args(match (settings.full_access, exec.is_root()) {
                    (true, false) => &["--permission-mode", "bypassPermissions"][..],
                    // It refuses that mode to root.
                    (true, true) => &[
                        "--permission-mode",
                        "acceptEdits",
                        "--allowedTools",
                        "Bash,WebFetch,WebSearch",
                    ],
                    (false, _) => &["--permission-mode", "acceptEdits"],
                });
            }
            AgentRole::Verifier(schema) => {
                command.args(CONFINED).args([
                    "--tools",
                    "Read,Grep,Glob",
                    "--json-schema",
                    &schema.to_string(),
                ]);
            }
            AgentRole::Judge { .. } => {
                command
                    .args(CONFINED)
                    .args(["--tools", "", "--no-session-persistence"])
                    .env("CLAUDE_CODE_MAX_RETRIES", "0");
            }
        }
        command.args(request.args(settings, &["--settings"]));
        io.send(&user_message(&request.prompt));
        (
            command,
            Box::new(Stream {
                spend: request.spent,
                ..Stream::default()
            }),
        )
    }
}

fn user_message(text: &str) -> Value {
    json!({"type": "user", "uuid": uuid::Uuid::new_v4().to_string(), "message": {"role": "user", "content": not_a_command(text)}})
}

#[derive(Default)]
struct Stream {
    lines: JsonLines,
    spend: Spend,
    /// Each block of a message repeats that message's usage.
    counted_message: String,
    queued_steers: Vec<Value>,
    background_tasks: usize,
    /// The kind of the last API error, which the result does not repeat.
    error: String,
}

impl Protocol for Stream {
    fn stdout(&mut self, bytes: &[u8], io: &mut Io) {
        for message in self.lines.push(bytes) {
            match (message["type"].text(), message["subtype"].text()) {
                ("system", "init") => {
                    io.name_conversation(message["session_id"].text());
                    if io.provisional.take().is_some() {
                        io.finish_tool(BACKGROUND, String::new(), false);
                    }
                }
                ("system", "api_retry") => Self::on_retry(&message, io),
                ("system", "background_tasks_changed") => {
                    self.background_tasks = message["tasks"].items().len()
                }
                // What it thinks is private, but that it thinks is a sign of life.
                ("system", "thinking_tokens") => io.show_life(),
                ("assistant", _) => self.on_assistant(&message, io),
                ("user", _) => self.on_user(&message, io),
                ("result", _) => self.on_result(&message, io),
                _ => {}
            }
        }
    }

    fn steer(&mut self, message: &str, io: &mut Io) {
        let message = user_message(message);
        self.queued_steers.push(message["uuid"].clone());
        io.send(&message);
    }

    fn interrupt(&mut self, io: &mut Io) -> bool {
        let request = json!({"subtype": "interrupt", "cancel_queued": true});
        io.send(&json!({"type": "control_request", "request_id": "stop", "request": request}));
        true
    }
}

impl Stream {
    /// Left alone, it retries a bad key for three minutes. The first try may only refresh a token.
    fn on_retry(message: &Value, io: &mut Io) {
        let (status, error) = (message["error_status"].as_u64(), message["error"].text());
        let fault = classify(status, error);
        if matches!(fault, AgentError::Credentials | AgentError::Quota)
            && message["attempt"].as_u64() > Some(1)
        {
            let text = format!(
                "Claude Code's request was refused: {error} (HTTP {}).",
                message["error_status"]
            );
            io.result = Some(TurnResult::Failed(fault, text));
        }
    }

    fn on_assistant(&mut self, event: &Value, io: &mut Io) {
        let message = &event["message"];
        if let Some(error) = event["error"].as_str() {
            return self.error = error.into();
        }
        if message["id"].text() != self.counted_message {
            self.counted_message = message["id"].text().into();
            let kinds = [
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
                "output_tokens",
            ];
            self.spend.tokens = self
                .spend
                .tokens
                .saturating_add(sum(&message["usage"], &kinds));
            io.emit(Activity::Spent(self.spend));
        }
        for block in message["content"].items() {
            match block["type"].text() {
                "text" => io.say(format!("{}\n", block["text"].text()).as_bytes()),
                "tool_use" => io.start_tool(
                    block["id"].text(),
                    block["name"].text(),
                    block["input"].arguments(),
                ),
                _ => {}
            }
        }
    }

    fn on_user(&mut self, event: &Value, io: &mut Io) {
        // A message is echoed when the model is given it, not when it is queued.
        if let Some(position) = self
            .queued_steers
            .iter()
            .position(|id| *id == event["uuid"])
        {
            self.queued_steers.remove(position);
            io.emit(Activity::SteerDelivered);
        }
        for block in event["message"]["content"].items() {
            io.finish_tool(
                block["tool_use_id"].text(),
                block["content"].content(),
                block["is_error"] == true,
            );
        }
    }

    fn on_result(&mut self, result: &Value, io: &mut Io) {
        let kinds = [
            "inputTokens",
            "cacheCreationInputTokens",
            "cacheReadInputTokens",
            "outputTokens",
        ];
        let models = result["modelUsage"]
            .as_object()
            .into_iter()
            .flat_map(|models| models.values());
        self.spend.tokens = self.spend.tokens.max(
            models
                .map(|usage| sum(usage, &kinds))
                .fold(0, u64::saturating_add),
        );
        self.spend.cost_usd = self
            .spend
            .cost_usd
            .max(result["total_cost_usd"].as_f64().unwrap_or_default());
        io.emit(Activity::Spent(self.spend));

        let text = result["result"].text();
        // An API error has the subtype `success` too.
        if result["is_error"] != false {
            let errors = result["errors"].items().iter().map(Json::text);
            let text = [text]
                .into_iter()
                .chain(errors)
                .collect::<Vec<_>>()
                .join("\n")
                .trim()
                .to_owned();
            let fault = match result["terminal_reason"].text() {
                "budget_exhausted" => AgentError::Budget,
                "prompt_too_long" => AgentError::Overflow,
                "max_turns" => AgentError::Setup,
                _ => classify(
                    result["api_error_status"].as_u64(),
                    &format!("{} {text}", self.error),
                ),
            };
            return io.result = Some(TurnResult::Failed(fault, text));
        }
        let reply = TurnResult::Replied(match &result["structured_output"] {
            Value::Null => text.to_owned(),
            structured => structured.to_string(),
        });
        if self.background_tasks == 0 && self.queued_steers.is_empty() {
            io.result = Some(reply);
        } else {
            // It starts another turn by itself, when a task ends or for the queued message.
            io.provisional = Some(reply);
            if self.background_tasks > 0 {
                io.start_tool(BACKGROUND, "wait", BACKGROUND.into());
            }
        }
    }
}

fn sum(usage: &Value, kinds: &[&str]) -> u64 {
    kinds
        .iter()
        .filter_map(|kind| usage[kind].as_u64())
        .fold(0, u64::saturating_add)
}
