//! Codex, through its app-server, which can be steered live.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    Activity, AgentRole, Request, TurnResult,
    adapter::{Adapter, Io, Json, JsonLines, Package, Protocol},
    provider_error::classify,
};
use crate::{
    model::{AgentError, Capabilities, Spend},
    process::ExecEnv,
    settings::{Settings, credentials::OPENAI_KEY},
};

const PACKAGE: Package = Package {
    program: "codex",
    name: "@openai/codex",
    version: "0.177.4",
};

pub(super) struct Codex;

impl Adapter for Codex {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            steers: true,
            resumable: true,
            reports_cost: false,
            reports_tokens: true,
        }
    }

    fn package(&self) -> Option<Package> {
        Some(PACKAGE)
    }

    fn uses_variable(&self, name: &str) -> bool {
        name.starts_with("OPENAI_") || name.starts_with("CODEX_")
    }

    fn start(
        &self,
        settings: &Settings,
        exec: &ExecEnv,
        request: &Request,
        io: &mut Io,
    ) -> (Command, Box<dyn Protocol>) {
        let mut command = exec.command(PACKAGE.program, &request.dir);
        command.arg("app-server");
        let sandbox = match request.role {
            AgentRole::Worker if settings.full_access => "danger-full-access",
            AgentRole::Worker => "workspace-write",
            _ => "read-only",
        };
        command.args(request.args(settings, &["-c", "--config"]));
        let mut thread = json!({"cwd": request.dir.to_string_lossy(), "approvalPolicy": "never", "sandbox": sandbox, "model": request.model(settings)});
        if let Some(id) = &request.conversation {
            thread["threadId"] = id.as_str().into();
        }
        // The app-server reads no key from the environment, except through a provider that names one.
        let provider = ["CODEX_API_KEY", OPENAI_KEY]
            .into_iter()
            .find(|name| exec.get(name).is_some())
            .map(|key| {
                let url = exec
                    .get("OPENAI_BASE_URL")
                    .map_or("https://api.openai.com/v1".into(), |url| {
                        url.to_string_lossy()
                    });
                json!({"name": "OpenAI", "base_url": url, "env_key": key, "wire_api": "responses"})
            });
        let client = json!({"name": "foreman", "version": env!("CARGO_PKG_VERSION")});
        call(io, "initialize", json!({"clientInfo": client}));
        (
            command,
            Box::new(Server {
                thread,
                provider,
                queued: vec![request.prompt.clone()],
                ..Server::default()
            }),
        )
    }
}

/// The method is its own id: no two calls that are in flight together need telling apart.
fn call(io: &mut Io, method: &str, params: Value) {
    io.send(&json!({"id": method, "method": method, "params": params}));
}

#[derive(Default)]
struct Server {
    lines: JsonLines,
    /// The parameters that start or resume the thread.
    thread: Value,
    provider: Option<Value>,
    thread_id: Option<String>,
    turn_id: Value,
    /// Messages that wait for the thread.
    queued: Vec<String>,
    /// Steering messages that the model has not been given yet.
    steers: Vec<String>,
    reply: String,
}

impl Protocol for Server {
    fn stdout(&mut self, bytes: &[u8], io: &mut Io) {
        for message in self.lines.push(bytes) {
            match (message["method"].as_str(), &message["id"]) {
                (Some(method), Value::Null) => self.on_notification(method, &message["params"], io),
                (Some(_), id) => {
                    io.send(&json!({"id": id, "error": {"code": -32601, "message": "Nobody is there to ask."}}))
                }
                (None, id) if message["error"].is_null() => self.on_response(id.text(), &message["result"], io),
                (None, id) => self.on_refusal(id.text(), message["error"]["message"].text(), io),
            }
        }
    }

    fn steer(&mut self, message: &str, io: &mut Io) {
        self.steers.push(message.into());
        self.queued.push(message.into());
        self.send_queued(io);
    }

    fn interrupt(&mut self, io: &mut Io) -> bool {
        call(
            io,
            "turn/interrupt",
            json!({"threadId": self.thread_id, "turnId": self.turn_id}),
        );
        true
    }
}

impl Server {
    fn on_refusal(&mut self, method: &str, error: &str, io: &mut Io) {
        match method {
            "turn/start" if !self.turn_id.is_null() => io.drop_steer(self.steers.pop()),
            "thread/resume" => {
                io.result = Some(TurnResult::Failed(AgentError::Crash, error.into()))
            }
            _ => io.fail_to_start(error),
        }
    }

    fn on_response(&mut self, method: &str, result: &Value, io: &mut Io) {
        match method {
            "initialize" => {
                io.send(&json!({"method": "initialized"}));
                call(io, "account/read", json!({}));
            }
            "account/read" => {
                // A login, or a provider of the user's own, goes before a key.
                if result["account"].is_null() && result["requiresOpenaiAuth"] == true {
                    let Some(provider) = self.provider.take() else {
                        let advice = format!("Codex has no key and no login: set {OPENAI_KEY}.");
                        return io.result =
                            Some(TurnResult::Failed(AgentError::Credentials, advice));
                    };
                    self.thread["modelProvider"] = "foreman".into();
                    self.thread["config"] = json!({"model_providers.foreman": provider});
                }
                let method = if self.thread["threadId"].is_null() {
                    "thread/start"
                } else {
                    "thread/resume"
                };
                call(io, method, self.thread.take());
            }
            "thread/start" | "thread/resume" => {
                let id = self.thread_id.insert(result["thread"]["id"].text().into());
                io.name_conversation(id);
                self.send_queued(io);
            }
            "turn/start" => self.turn_id = result["turn"]["id"].clone(),
            _ => {}
        }
    }

    /// During a turn this steers it, and unlike `turn/steer` it cannot come too late.
    fn send_queued(&mut self, io: &mut Io) {
        if let Some(thread) = &self.thread_id {
            for text in self.queued.drain(..) {
                call(
                    io,
                    "turn/start",
                    json!({"threadId": thread, "input": [{"type": "text", "text": text}]}),
                );
            }
        }
    }

    fn on_notification(&mut self, method: &str, params: &Value, io: &mut Io) {
        let is_own = params["threadId"].as_str() == self.thread_id.as_deref();
        let item = &params["item"];
        match (method, item["type"].text()) {
            ("turn/started", _) if is_own => io.provisional = None,
            ("turn/completed", _) if is_own => self.on_turn_completed(&params["turn"], io),
            ("thread/tokenUsage/updated", _) if is_own => {
                let tokens = params["tokenUsage"]["total"]["totalTokens"]
                    .as_u64()
                    .unwrap_or_default();
                io.emit(Activity::Spent(Spend {
                    tokens,
                    cost_usd: 0.0,
                }));
            }
            ("item/completed", "userMessage") => {
                if let Some(position) = self
                    .steers
                    .iter()
                    .position(|steer| *steer == item["content"].content())
                {
                    self.steers.remove(position);
                    io.emit(Activity::SteerDelivered);
                }
            }
            ("item/completed", "agentMessage") => {
                io.say(format!("{}\n", item["text"].text()).as_bytes());
                if is_own {
                    self.reply = item["text"].text().into();
                }
            }
            ("item/commandExecution/outputDelta" | "item/completed", "" | "reasoning") => {
                io.show_life()
            }
            (
                "item/started",
                kind @ ("commandExecution" | "fileChange" | "mcpToolCall" | "webSearch"),
            ) => {
                self.reply.clear();
                let input = ["command", "changes", "arguments", "query"]
                    .iter()
                    .find_map(|field| item.get(field));
                let input = input.map(|input| {
                    input
                        .as_str()
                        .map_or_else(|| input.to_string(), String::from)
                });
                io.start_tool(item["id"].text(), kind, input.unwrap_or_default());
            }
            ("item/completed", _) => {
                let output = item["aggregatedOutput"]
                    .as_str()
                    .map_or_else(|| item["result"]["content"].content(), String::from);
                io.finish_tool(
                    item["id"].text(),
                    output,
                    matches!(item["status"].text(), "failed" | "declined"),
                );
            }
            _ => {}
        }
    }

    fn on_turn_completed(&mut self, turn: &Value, io: &mut Io) {
        let reply = TurnResult::Replied(std::mem::take(&mut self.reply));
        match turn["status"].text() {
            "completed" if self.steers.is_empty() => io.result = Some(reply),
            "completed" => io.provisional = Some(reply),
            _ => {
                let (message, info) = (
                    turn["error"]["message"].text(),
                    &turn["error"]["codexErrorInfo"],
                );
                let status = info.as_object().and_then(|kinds| {
                    kinds
                        .values()
                        .find_map(|kind| kind["httpStatusCode"].as_u64())
                });
                io.result = Some(TurnResult::Failed(
                    classify(status, &format!("{message} {info}")),
                    message.into(),
                ));
            }
        }
    }
}
