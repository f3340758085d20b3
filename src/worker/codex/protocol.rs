//! Foreman's side of one turn of `codex app-server`, from a prompt to its reply. It reports the
//! messages as activity, in the form that all agents share.
//!
//! Foreman calls `initialize`, `account/read`, `thread/start` or `thread/resume`, and `turn/start`,
//! each when the one before is answered. Notifications follow until `turn/completed`. A thread is
//! Codex's word for a conversation, and a steering message is one that Foreman sends in mid-turn to
//! correct the agent. The behaviour described here was seen in Codex 0.177.4.
//!
//! Nothing here does I/O. All that is to be sent or reported goes into the [`Outbox`].

use std::mem;

use serde_json::{Value, json};

use super::{
    ThreadParams,
    messages::{
        CodexCallResult, CodexItem, CodexResponse, CodexToolCall, CodexToolStatus, CodexTurn,
        ItemParams, NamedToolCall, Notification, TurnStatus, UserInputRequest,
    },
    provider_for_key,
};
use crate::{
    model::{AgentError, NoticeKind, Spend},
    settings::credentials::OPENAI_KEY,
    worker::{
        json::{Id, JsonLine, JsonLines, METHOD_NOT_FOUND, ParseError},
        protocol::{Outbox, Protocol, ToolOutcome},
        spec::Launch,
        turn::Interrupt,
    },
};

/// The methods that Foreman calls.
const METHODS: [&str; 6] = [
    "initialize",
    "account/read",
    "thread/start",
    "thread/resume",
    "turn/start",
    "turn/interrupt",
];

/// Sends `initialize`, and returns the protocol that handles the rest of the turn.
pub fn start(launch: &Launch, out: &mut Outbox) -> Box<dyn Protocol> {
    let client = json!({"name": "foreman", "version": env!("CARGO_PKG_VERSION")});
    call("initialize", &json!({"clientInfo": client}), out);
    Box::new(Codex {
        lines: JsonLines::default(),
        thread_params: ThreadParams::new(launch),
        provider_for_key: provider_for_key(launch.exec),
        thread_id: None,
        turn_id: None,
        unsent: vec![launch.request.prompt.clone()],
        pending_steers: Vec::new(),
        reply: Ok(String::new()),
    })
}

/// Calls `method`. Its name is also the call's id, since no two calls of one method need telling
/// apart.
fn call(method: &str, params: &Value, out: &mut Outbox) {
    out.send(&json!({"id": method, "method": method, "params": params}));
}

/// The state of one turn's exchange with Codex.
struct Codex {
    lines: JsonLines,
    thread_params: ThreadParams,
    /// The provider's entry that makes Codex use the key in its environment, if it has one there.
    provider_for_key: Option<Value>,
    thread_id: Option<Id>,
    turn_id: Option<Id>,
    /// Messages that wait for the thread to open.
    unsent: Vec<String>,
    /// Steering messages that the model has not been given yet.
    pending_steers: Vec<String>,
    /// The agent's last message, if no tool call came after it.
    reply: Result<String, ParseError>,
}

impl Protocol for Codex {
    fn stdout(&mut self, bytes: &[u8], out: &mut Outbox) {
        for line in self.lines.push(bytes, out.log()) {
            match (line.method(), line.id()) {
                (Some(_), None) => self.on_notification(&line, out),
                // Every request is refused, since nobody is there to answer. If it asks the user
                // something, the questions are kept for the run's report.
                (Some(_), Some(id)) => {
                    if let Ok(UserInputRequest { params }) = line.parse() {
                        out.notice_questions(&params);
                    }
                    out.log().skip(&line.kind(), "refused the request");
                    let error =
                        json!({"code": METHOD_NOT_FOUND, "message": "Nobody is there to ask."});
                    out.send(&json!({"id": id, "error": error}));
                }
                (None, _) => self.on_response(&line, out),
            }
        }
    }

    fn steer(&mut self, message: &str, out: &mut Outbox) {
        self.pending_steers.push(message.into());
        self.unsent.push(message.into());
        self.send_unsent(out);
    }

    fn interrupt(&mut self, out: &mut Outbox) -> Interrupt {
        let params = json!({"threadId": self.thread_id, "turnId": self.turn_id});
        call("turn/interrupt", &params, out);
        Interrupt::AnswerExpected
    }
}

impl Codex {
    fn on_response(&mut self, line: &JsonLine, out: &mut Outbox) {
        let id = line.id().map(Id::to_string).unwrap_or_default();
        let method = METHODS.into_iter().find(|method| *method == id);
        match (method, line.parse::<CodexResponse>()) {
            (
                _,
                Ok(CodexResponse {
                    error: Some(error), ..
                }),
            ) => {
                self.on_refusal(&id, error.message.unwrap_or_default(), out);
            }
            (Some(method), Ok(response)) => {
                let result = response.result.or_default(method, out.log());
                self.on_result(method, result, out);
            }
            (Some(method), Err(error)) => out.fail_unreadable(method, &error),
            (None, _) => out.log().skip(&line.kind(), "it answers no call"),
        }
    }

    /// Handles an error in answer to the call of `method`.
    fn on_refusal(&mut self, method: &str, error: String, out: &mut Outbox) {
        match method {
            // The turn has started, so this call was a steering message.
            "turn/start" if self.turn_id.is_some() => {
                if self.pending_steers.pop().is_some() {
                    out.steer_refused();
                }
            }
            // A crash makes Foreman start a fresh agent with a new thread, which may well open.
            "thread/resume" => out.fail(AgentError::Crash, error),
            _ => out.fail_to_start(error),
        }
    }

    fn on_result(&mut self, method: &str, result: CodexCallResult, out: &mut Outbox) {
        match method {
            "initialize" => {
                out.send(&json!({"method": "initialized"}));
                call("account/read", &json!({}), out);
            }
            "account/read" => self.open_thread(&result, out),
            "thread/start" | "thread/resume" => match result.thread.required("thread") {
                Ok(thread) => {
                    out.conversation(&thread.id.to_string());
                    self.thread_id = Some(thread.id);
                    self.send_unsent(out);
                }
                Err(error) => out.fail_unreadable(method, &error),
            },
            "turn/start" => {
                let turn = result.turn.optional("turn/start", out.log());
                self.turn_id = turn.map(|turn| turn.id);
            }
            // The answer to `turn/interrupt` says nothing.
            _ => {}
        }
    }

    /// Starts or resumes the thread, with the credentials that the result of `account/read` calls
    /// for.
    fn open_thread(&mut self, account: &CodexCallResult, out: &mut Outbox) {
        // A login, or a provider of the user's own, goes before a key.
        if account.account.is_none() && account.requires_openai_auth == Some(true) {
            let Some(provider) = &self.provider_for_key else {
                let advice = format!("Codex has no key and no login: set {OPENAI_KEY}.");
                out.fail(AgentError::Credentials, advice);
                return;
            };
            self.thread_params.use_provider(provider);
        }
        call(self.thread_params.method(), &json!(self.thread_params), out);
    }

    /// Sends each waiting message, if the thread is open.
    ///
    /// During a turn, `turn/start` steers it. `turn/steer` would too, but fails if the turn has
    /// just ended.
    fn send_unsent(&mut self, out: &mut Outbox) {
        let Some(thread) = &self.thread_id else {
            return;
        };
        for text in self.unsent.drain(..) {
            let params = json!({"threadId": thread, "input": [{"type": "text", "text": text}]});
            call("turn/start", &params, out);
        }
    }

    /// Whether `thread_id` is this turn's thread. Subagents have threads of their own, whose turns
    /// and replies are not this turn's.
    fn is_own(&self, thread_id: &Id) -> bool {
        self.thread_id.as_ref() == Some(thread_id)
    }

    fn on_notification(&mut self, line: &JsonLine, out: &mut Outbox) {
        match line.parse() {
            Ok(Notification::TurnStarted { params }) => {
                if self.is_own(&params.thread_id) {
                    out.working();
                }
            }
            Ok(Notification::TurnCompleted { params }) => {
                if self.is_own(&params.thread_id) {
                    match params.turn.required("turn") {
                        Ok(turn) => self.on_turn_completed(turn, out),
                        Err(error) => out.fail_unreadable("turn/completed", &error),
                    }
                }
            }
            Ok(Notification::TokenUsageUpdated { params }) => {
                if self.is_own(&params.thread_id) {
                    let tokens = params.token_usage.total.total_tokens;
                    out.spent(Spend {
                        tokens,
                        // Codex reports no cost.
                        cost_usd: 0.0,
                    });
                }
            }
            Ok(Notification::ItemStarted { params }) => {
                if let Some(NamedToolCall { name, call }) = params.item.into_tool_call() {
                    // What the agent said before a tool call is no part of its final reply. A
                    // subagent's call says nothing about that.
                    if params.thread_id.is_none_or(|id| self.is_own(&id)) {
                        self.reply = Ok(String::new());
                    }
                    out.start_tool(&call.id.to_string(), name, call.input());
                }
            }
            Ok(Notification::ItemCompleted { params }) => self.on_item_completed(params, out),
            Ok(Notification::CommandOutput) => out.heartbeat(),
            Ok(Notification::Error { params }) => {
                let error = params.error.or_default("error", out.log());
                // Any other cause shows in `turn/completed`, if it lasts.
                if error.cause() == AgentError::Outage {
                    out.provider_failed(error.message.unwrap_or_default(), None);
                }
            }
            Ok(Notification::Ignored) => {}
            Ok(Notification::Unknown) => out.log().unknown(&line.kind()),
            // Nothing follows the end of a turn, so skipping it would leave the turn hanging.
            Err(error) if line.method() == Some("turn/completed") => {
                out.fail_unreadable("turn/completed", &error);
            }
            Err(error) => out.log().skip(&line.kind(), error),
        }
    }

    fn on_item_completed(&mut self, params: ItemParams, out: &mut Outbox) {
        match params.item {
            CodexItem::UserMessage { content } => {
                let content = content.or_default("user content", out.log());
                let text = content.into_text(out.log());
                // A message comes back as an item when the model is given it.
                if let Some(position) = self.pending_steers.iter().position(|sent| *sent == text) {
                    self.pending_steers.remove(position);
                    out.steer_delivered();
                }
            }
            CodexItem::AgentMessage { text, questions } => {
                let text = text.required("text");
                if let (Ok(text), Some(_)) = (&text, questions) {
                    out.notice(NoticeKind::Question, text.clone());
                }
                match &text {
                    Ok(text) => out.text_line(text),
                    Err(error) => out.log().skip("agentMessage", error),
                }
                match params.thread_id {
                    Some(id) if self.is_own(&id) => self.reply = text,
                    Some(_) => {}
                    // This may be the reply, and must not pass for an empty one.
                    None => self.reply = Err(ParseError::missing_field("threadId")),
                }
            }
            CodexItem::Reasoning => out.heartbeat(),
            CodexItem::CommandExecution(call)
            | CodexItem::FileChange(call)
            | CodexItem::McpToolCall(call)
            | CodexItem::WebSearch(call) => finish_tool(call, out),
        }
    }

    fn on_turn_completed(&mut self, turn: CodexTurn, out: &mut Outbox) {
        let reply = mem::replace(&mut self.reply, Ok(String::new()));
        match (turn.status, reply) {
            (TurnStatus::Completed, Ok(reply)) if self.pending_steers.is_empty() => {
                out.reply(reply);
            }
            // A steering message that came too late for this turn starts another. This reply counts
            // only if that does not happen in time.
            (TurnStatus::Completed, Ok(reply)) => out.reply_provisionally(reply),
            (TurnStatus::Completed, Err(error)) => out.fail_unreadable("agentMessage", &error),
            (TurnStatus::Other, _) => {
                let error = turn.error.or_default("turn error", out.log());
                out.fail(error.cause(), error.message.unwrap_or_default());
            }
        }
    }
}

/// Reports the end of a tool call, and also that it was denied if it was.
fn finish_tool(call: CodexToolCall, out: &mut Outbox) {
    let output = match call.aggregated_output.optional("command output", out.log()) {
        Some(output) => output,
        None => {
            let result = call.result.or_default("tool result", out.log());
            result.content.into_text(out.log())
        }
    };
    let outcome = match call.status.optional("tool status", out.log()) {
        Some(CodexToolStatus::Failed) => ToolOutcome::Failed,
        Some(CodexToolStatus::Declined) => {
            out.tool_blocked(NoticeKind::DeniedTool, &call.id.to_string(), &output);
            ToolOutcome::Failed
        }
        Some(CodexToolStatus::Other) | None => ToolOutcome::Succeeded,
    };
    out.finish_tool(&call.id.to_string(), output, outcome);
}
