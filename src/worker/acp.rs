//! Any agent that speaks the Agent Client Protocol.

use std::{collections::HashMap, process::Command};

use serde_json::{Value, json};

use super::{
    Activity, AgentRole, Request, TurnResult,
    adapter::{Adapter, Io, Json, JsonLines, Package, Protocol, not_a_command},
    provider_error::classify,
};
use crate::{
    model::{AgentError, Capabilities, Spend},
    process::{ExecEnv, Tail},
    settings::{Settings, credentials::is_model_variable},
};

/// What sets one such agent apart.
pub(super) struct Acp {
    pub package: Option<Package>,
    pub capabilities: Capabilities,
    pub uses_variable: fn(&str) -> bool,
    pub command: fn(&Settings, &ExecEnv, &Request) -> Command,
}

/// The protocol leaves a second prompt during a turn undefined, and makes usage optional.
pub(super) const ANY: Acp = Acp {
    package: None,
    capabilities: Capabilities {
        steers: false,
        resumable: true,
        reports_cost: false,
        reports_tokens: false,
    },
    uses_variable: is_model_variable,
    command: |settings, exec, request| exec.shell(&settings.worker_script(), &request.dir),
};

impl Adapter for Acp {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn package(&self) -> Option<Package> {
        self.package
    }

    fn uses_variable(&self, name: &str) -> bool {
        (self.uses_variable)(name)
    }

    fn start(
        &self,
        settings: &Settings,
        exec: &ExecEnv,
        request: &Request,
        io: &mut Io,
    ) -> (Command, Box<dyn Protocol>) {
        let allowed: Option<&[&str]> = match request.role {
            AgentRole::Worker if settings.full_access => None,
            AgentRole::Worker => Some(&["read", "search", "think", "edit", "move", "delete"]),
            AgentRole::Verifier(_) => Some(&["read", "search", "think"]),
            AgentRole::Judge { .. } => Some(&[]),
        };
        let mut client = Client {
            allowed,
            dir: request.dir.to_string_lossy().into(),
            session: request.conversation.as_ref().map(ToString::to_string),
            queued: vec![request.prompt.clone()],
            before: request.spent,
            spend: request.spent,
            ..Client::default()
        };
        client.call(
            "initialize",
            json!({"protocolVersion": 1, "clientCapabilities": {}}),
            io,
        );
        ((self.command)(settings, exec, request), Box::new(client))
    }
}

#[derive(Default)]
struct Client {
    lines: JsonLines,
    /// The kinds of tool that get permission. `None` is all.
    allowed: Option<&'static [&'static str]>,
    dir: String,
    session: Option<String>,
    /// Without it, each turn is a new conversation that is told the job again.
    can_load: bool,
    /// Until then, updates replay an earlier conversation.
    is_open: bool,
    queued: Vec<String>,
    calls: u64,
    /// The method of each call that awaits its response.
    awaited: HashMap<u64, &'static str>,
    /// What is known of each tool call that has not ended.
    tools: HashMap<String, Value>,
    steer_waits: bool,
    reply: Tail,
    /// What the conversation had used before this turn.
    before: Spend,
    spend: Spend,
}

impl Protocol for Client {
    fn stdout(&mut self, bytes: &[u8], io: &mut Io) {
        for message in self.lines.push(bytes) {
            let (id, params) = (&message["id"], &message["params"]);
            match message["method"].as_str() {
                Some("session/update") if self.is_open => self.on_update(&params["update"], io),
                Some("session/request_permission") => {
                    io.send(&json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": self.permit(params)}}))
                }
                Some(_) if id.is_null() => {}
                Some(_) => io.send(
                    &json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}),
                ),
                None => {
                    if let Some(method) = id.as_u64().and_then(|id| self.awaited.remove(&id)) {
                        self.on_response(method, &message, io);
                    }
                }
            }
        }
    }

    fn steer(&mut self, message: &str, io: &mut Io) {
        self.queued.push(message.into());
        self.send_queued(io);
        // It reaches the model after the running tool, or the next one.
        self.steer_waits = true;
    }

    fn interrupt(&mut self, io: &mut Io) -> bool {
        io.send(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.session}}));
        self.is_open
    }
}

impl Client {
    fn call(&mut self, method: &'static str, params: Value, io: &mut Io) {
        self.calls += 1;
        self.awaited.insert(self.calls, method);
        io.send(&json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params}));
    }

    fn send_queued(&mut self, io: &mut Io) {
        if self.is_open {
            for text in std::mem::take(&mut self.queued) {
                self.call(
                    "session/prompt",
                    json!({"sessionId": self.session, "prompt": [{"type": "text", "text": not_a_command(&text)}]}),
                    io,
                );
            }
        }
    }

    fn on_response(&mut self, method: &str, response: &Value, io: &mut Io) {
        let (result, error) = (&response["result"], &response["error"]);
        if !error.is_null() {
            let message = format!(
                "{} {}",
                error["message"].text(),
                error["data"]["details"].text()
            );
            let status = error["code"]
                .as_u64()
                .or(error["data"]["statusCode"].as_u64());
            return match method {
                "session/prompt" => {
                    io.result = Some(TurnResult::Failed(
                        classify(status, &format!("{message} {}", error["data"])),
                        message,
                    ))
                }
                _ if error["code"] == -32000 => {
                    io.result = Some(TurnResult::Failed(AgentError::Credentials, message))
                }
                "session/load" => io.result = Some(TurnResult::Failed(AgentError::Crash, message)),
                _ => io.fail_to_start(&message),
            };
        }
        match method {
            "initialize" => {
                self.can_load = result["agentCapabilities"]["loadSession"] == true;
                let params = json!({"cwd": self.dir, "mcpServers": []});
                match self.session.clone() {
                    Some(id) => self.call(
                        "session/load",
                        json!({"sessionId": id, "cwd": self.dir, "mcpServers": []}),
                        io,
                    ),
                    None => self.call("session/new", params, io),
                }
            }
            "session/prompt" => self.on_prompt_ended(result, io),
            _ => {
                let id = self
                    .session
                    .get_or_insert_with(|| result["sessionId"].text().into());
                if self.can_load {
                    io.name_conversation(id);
                }
                self.is_open = true;
                self.send_queued(io);
            }
        }
    }

    fn on_prompt_ended(&mut self, result: &Value, io: &mut Io) {
        if let Some(tokens) = result["usage"]["totalTokens"].as_u64() {
            self.spend.tokens = self
                .spend
                .tokens
                .max(self.before.tokens.saturating_add(tokens));
            io.emit(Activity::Spent(self.spend));
        }
        if self.awaited.is_empty() {
            io.result = Some(match result["stopReason"].text() {
                "cancelled" => TurnResult::Failed(
                    AgentError::Crash,
                    "The agent cancelled its own turn.".into(),
                ),
                "max_tokens" => TurnResult::Failed(
                    AgentError::Overflow,
                    "The agent reached its limit of tokens.".into(),
                ),
                _ => TurnResult::Replied(self.reply.take()),
            });
        }
    }

    fn on_update(&mut self, update: &Value, io: &mut Io) {
        match update["sessionUpdate"].text() {
            "agent_message_chunk" => {
                let text = update["content"]["text"].text().as_bytes();
                self.reply.push(text);
                io.say(text);
            }
            "agent_thought_chunk" => io.show_life(),
            "tool_call" | "tool_call_update" => self.on_tool(update, io),
            // One comes with each model call, and the context is what that call was billed for.
            "usage_update" => {
                self.spend.tokens = self
                    .spend
                    .tokens
                    .saturating_add(update["used"].as_u64().unwrap_or_default());
                self.spend.cost_usd = self
                    .spend
                    .cost_usd
                    .max(update["cost"]["amount"].as_f64().unwrap_or_default());
                io.emit(Activity::Spent(self.spend));
            }
            _ => {}
        }
    }

    fn on_tool(&mut self, update: &Value, io: &mut Io) {
        let id = update["toolCallId"].text();
        let known = self
            .tools
            .entry(id.into())
            .or_insert_with(|| json!({"kind": "other"}));
        for (name, value) in update
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
        {
            known[name] = value.clone();
        }
        self.reply.take();
        let status = known["status"].text();
        if status == "pending" {
            return io.show_life();
        }
        let blocks = known["content"].items();
        // An agent that gives no arguments shows an edit as its diff.
        let edits: String = blocks
            .iter()
            .filter(|block| block["type"] == "diff")
            .map(|diff| format!("\n{}", diff["newText"].text()))
            .collect();
        let input = known.get("rawInput").map_or_else(
            || format!("{}{edits}", known["title"].text()),
            Json::arguments,
        );
        io.start_tool(id, known["kind"].text(), input);
        if matches!(status, "completed" | "failed") {
            let output: Vec<_> = blocks
                .iter()
                .map(|block| block["content"]["text"].text())
                .collect();
            let exit = known["rawOutput"]["metadata"]["exit"]
                .as_i64()
                .unwrap_or_default();
            io.finish_tool(id, output.join("\n"), status == "failed" || exit != 0);
            self.tools.remove(id);
            if std::mem::take(&mut self.steer_waits) {
                io.emit(Activity::SteerDelivered);
            }
        }
    }

    fn permit(&self, request: &Value) -> Value {
        let call = &request["toolCall"];
        let kind = call["kind"]
            .as_str()
            .or_else(|| self.tools.get(call["toolCallId"].text())?["kind"].as_str());
        let allowed = self
            .allowed
            .is_none_or(|kinds| kind.is_some_and(|kind| kinds.contains(&kind)));
        let wanted = if allowed { "allow_once" } else { "reject_once" };
        match request["options"]
            .items()
            .iter()
            .find(|option| option["kind"] == wanted)
        {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        }
    }
}
