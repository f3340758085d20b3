//! Pi, in its RPC mode, which can be steered live.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    Activity, AgentRole, Request, TurnResult,
    adapter::{Adapter, Io, Json, JsonLines, Package, Protocol, not_a_command},
    provider_error::classify,
};
use crate::{
    model::{Capabilities, Spend},
    process::ExecEnv,
    settings::{Settings, credentials::is_model_variable},
};

const PACKAGE: Package = Package {
    program: "pi",
    name: "@earendil-works/pi-coding-agent",
    version: "1.11.0",
};

pub(super) struct Pi;

impl Adapter for Pi {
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
        is_model_variable(name) || name.starts_with("PI_")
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
            .args(["--mode", "rpc"])
            .env("PI_TELEMETRY", "0")
            .env("PI_SKIP_VERSION_CHECK", "1");
        if let Some(model) = request.model(settings) {
            command.args(["--model", model]);
        }
        if let Some(id) = &request.conversation {
            command.args(["--session", id.as_str()]);
        }
        match request.role {
            AgentRole::Worker => &mut command,
            AgentRole::Verifier(_) => {
                command.args(["--tools", "read,grep,find,ls", "--no-session"])
            }
            AgentRole::Judge { .. } => command.args(["--no-tools", "--no-session"]),
        };
        command.args(request.args(settings, &["--provider", "--model"]));
        io.send(&json!({"type": "get_state"}));
        prompt(&request.prompt, io);
        (
            command,
            Box::new(Rpc {
                spend: request.spent,
                ..Rpc::default()
            }),
        )
    }
}

/// This one form works whether the agent is busy or idle.
fn prompt(text: &str, io: &mut Io) {
    io.send(
        &json!({"type": "prompt", "message": not_a_command(text), "streamingBehavior": "steer"}),
    );
}

#[derive(Default)]
struct Rpc {
    lines: JsonLines,
    spend: Spend,
    /// Steering messages that the model has not been given yet.
    steers: Vec<String>,
    reply: String,
    /// Of the last model call. An earlier one may have been retried.
    error: Option<String>,
}

impl Protocol for Rpc {
    fn stdout(&mut self, bytes: &[u8], io: &mut Io) {
        for event in self.lines.push(bytes) {
            match event["type"].text() {
                "response" if event["success"] == false && !self.steers.is_empty() => {
                    io.drop_steer(self.steers.pop())
                }
                "response" if event["success"] == false => io.fail_to_start(event["error"].text()),
                "response" if event["command"] == "get_state" => {
                    io.name_conversation(event["data"]["sessionId"].text())
                }
                "agent_start" => io.provisional = None,
                "message_update" | "tool_execution_update" => io.show_life(),
                "message_end" => self.on_message(&event["message"], io),
                "tool_execution_start" => io.start_tool(
                    event["toolCallId"].text(),
                    event["toolName"].text(),
                    event["args"].arguments(),
                ),
                "tool_execution_end" => io.finish_tool(
                    event["toolCallId"].text(),
                    event["result"]["content"].content(),
                    event["isError"] == true,
                ),
                "extension_ui_request" => io.send(
                    &json!({"type": "extension_ui_response", "id": event["id"], "cancelled": true}),
                ),
                "agent_settled" => self.on_settled(io),
                _ => {}
            }
        }
    }

    fn steer(&mut self, message: &str, io: &mut Io) {
        self.steers.push(not_a_command(message));
        prompt(message, io);
    }

    fn interrupt(&mut self, io: &mut Io) -> bool {
        io.send(&json!({"type": "abort"}));
        true
    }
}

impl Rpc {
    fn on_message(&mut self, message: &Value, io: &mut Io) {
        let text = message["content"].content();
        if message["role"] == "assistant" {
            let usage = &message["usage"];
            self.spend.tokens = self
                .spend
                .tokens
                .saturating_add(usage["totalTokens"].as_u64().unwrap_or_default());
            self.spend.cost_usd += usage["cost"]["total"].as_f64().unwrap_or_default();
            io.emit(Activity::Spent(self.spend));
            io.say(format!("{text}\n").as_bytes());
            self.error = matches!(message["stopReason"].text(), "error" | "aborted")
                .then(|| message["errorMessage"].text().into());
            self.reply = text;
        } else if let Some(position) = self
            .steers
            .iter()
            .position(|steer| message["role"] == "user" && *steer == text)
        {
            self.steers.remove(position);
            io.emit(Activity::SteerDelivered);
        }
    }

    /// It exits with 0 after a failure too, so only the last message tells.
    fn on_settled(&mut self, io: &mut Io) {
        let reply = TurnResult::Replied(std::mem::take(&mut self.reply));
        match self.error.take() {
            Some(error) => {
                let status = error.get(..3).and_then(|digits| digits.parse().ok());
                io.result = Some(TurnResult::Failed(classify(status, &error), error));
            }
            None if self.steers.is_empty() => io.result = Some(reply),
            None => io.provisional = Some(reply),
        }
    }
}
