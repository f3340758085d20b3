//! Turns an ACP agent's messages into activity.
//!
//! Foreman calls `initialize`, `session/new` or `session/load`, and `session/prompt`, each when
//! the one before is answered. Updates follow until the prompt is answered.

use std::{collections::HashMap, mem};

use serde_json::{Value, json};

use super::{
    messages::{
        Call, CallError, CallResult, ContentBlock, PermissionParams, Response, StopReason,
        ToolCallUpdate, Update, UpdateParams,
    },
    permission::AllowedTools,
    tool_call::ToolCall,
};
use crate::{
    model::{AgentError, NoticeKind, Spend},
    process::Tail,
    worker::{
        json::{Id, JsonLines, Line, METHOD_NOT_FOUND, ParseError},
        launch::Launch,
        outbox::Outbox,
        protocol::{Protocol, escape_slash_command},
        provider_error::classify,
        turn::Interrupt,
    },
};

/// ACP's error code for an agent that needs a login or a key.
const AUTH_REQUIRED: i64 = -32000;

/// Is called when the session is open, with its model if the agent names one. Says what is wrong.
type SessionCheck = Box<dyn Fn(Option<&str>) -> Result<(), String> + Send>;

pub fn start(launch: &Launch, out: &mut Outbox) -> Box<dyn Protocol> {
    start_with_check(launch, out, Box::new(|_| Ok(())))
}

/// No prompt is sent if the session fails `check_session`.
pub fn start_with_check(
    launch: &Launch,
    out: &mut Outbox,
    check_session: SessionCheck,
) -> Box<dyn Protocol> {
    let request = launch.request;
    let mut client = Client {
        lines: JsonLines::default(),
        check_session,
        allowed_tools: AllowedTools::new(launch),
        dir: request.dir.to_string_lossy().into(),
        session_id: request
            .conversation
            .as_ref()
            .map(|id| Id::Text(id.to_string())),
        can_load_session: false,
        is_session_open: false,
        unsent: vec![request.prompt.clone()],
        calls_made: 0,
        unanswered: HashMap::new(),
        tool_calls: HashMap::new(),
        is_steer_pending: false,
        reply: Reply::default(),
        tokens_before: request.spent.tokens,
        spend: request.spent,
    };
    let params = json!({"protocolVersion": 1, "clientCapabilities": {}});
    client.call(Method::Initialize, &params, out);
    Box::new(client)
}

/// A method that Foreman calls.
#[derive(Clone, Copy)]
enum Method {
    Initialize,
    NewSession,
    LoadSession,
    Prompt,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Initialize => "initialize",
            Self::NewSession => "session/new",
            Self::LoadSession => "session/load",
            Self::Prompt => "session/prompt",
        }
    }
}

/// The state of one turn's exchange with an ACP agent.
struct Client {
    lines: JsonLines,
    check_session: SessionCheck,
    allowed_tools: AllowedTools,
    dir: String,
    session_id: Option<Id>,
    /// Without it, each turn is a new conversation that is told the job again.
    can_load_session: bool,
    is_session_open: bool,
    /// Messages that wait for the session to open.
    unsent: Vec<String>,
    calls_made: u64,
    /// Foreman's calls that await a response, by id.
    unanswered: HashMap<String, Method>,
    /// The tool calls that have not ended, by id.
    tool_calls: HashMap<String, ToolCall>,
    is_steer_pending: bool,
    reply: Reply,
    /// What the conversation had used before this turn.
    tokens_before: u64,
    spend: Spend,
}

/// What the agent has said since its last tool call.
#[derive(Default)]
struct Reply {
    text: Tail,
    /// Why a chunk could not be read.
    error: Option<ParseError>,
}

impl Protocol for Client {
    fn stdout(&mut self, bytes: &[u8], out: &mut Outbox) {
        for line in self.lines.push(bytes, out.log()) {
            self.on_line(&line, out);
        }
    }

    fn steer(&mut self, message: &str, out: &mut Outbox) {
        self.unsent.push(message.into());
        self.send_unsent(out);
        // It reaches the model after the running tool, or the next one.
        self.is_steer_pending = true;
    }

    fn interrupt(&mut self, out: &mut Outbox) -> Interrupt {
        let params = json!({"sessionId": self.session_id});
        out.send(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}));
        if self.is_session_open {
            Interrupt::AnswerExpected
        } else {
            Interrupt::NoAnswerExpected
        }
    }
}

impl Client {
    fn call(&mut self, method: Method, params: &Value, out: &mut Outbox) {
        self.calls_made += 1;
        let id = self.calls_made;
        self.unanswered.insert(id.to_string(), method);
        out.send(&json!({"jsonrpc": "2.0", "id": id, "method": method.name(), "params": params}));
    }

    fn send_unsent(&mut self, out: &mut Outbox) {
        if !self.is_session_open {
            return;
        }
        for text in mem::take(&mut self.unsent) {
            let prompt = json!([{"type": "text", "text": escape_slash_command(&text)}]);
            let params = json!({"sessionId": self.session_id, "prompt": prompt});
            self.call(Method::Prompt, &params, out);
        }
    }

    fn on_line(&mut self, line: &Line, out: &mut Outbox) {
        match (line.method(), line.id()) {
            // Until the session is open, updates replay an earlier conversation.
            (Some("session/update"), _) if !self.is_session_open => {}
            (Some("session/update"), _) => match line.parse::<Call<UpdateParams>>() {
                Ok(call) => self.on_update(call.params.update, out),
                Err(error) => out.log().skip("session/update", error),
            },
            (Some("session/request_permission"), id) => {
                let outcome = match self.choose_permission(line, out) {
                    Some(option) => json!({"outcome": "selected", "optionId": option}),
                    None => json!({"outcome": "cancelled"}),
                };
                out.send(&json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}}));
            }
            (Some(_), Some(id)) => {
                out.log().skip(&line.kind(), "refused the request");
                let error = json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                out.send(&json!({"jsonrpc": "2.0", "id": id, "error": error}));
            }
            (None, Some(id)) => match self.unanswered.remove(&id.to_string()) {
                Some(method) => self.on_response(method, line, out),
                None => out.log().skip("response", "it answers no call"),
            },
            (_, None) => out.log().unknown(&line.kind()),
        }
    }

    /// `None` cancels the request.
    fn choose_permission(&self, line: &Line, out: &mut Outbox) -> Option<Id> {
        let log = out.log();
        let params = match line.parse::<Call<PermissionParams>>() {
            Ok(call) => call.params,
            Err(error) => {
                log.skip("session/request_permission", error);
                return None;
            }
        };
        let call = params.tool_call.or_default("permission's tool call", log);
        let earlier_kind = self.tool_calls.get(&call.id()).map(ToolCall::kind);
        let kind = call.kind.optional("tool kind", log);
        let options = params
            .options
            .into_iter()
            .filter_map(|option| option.optional("permission option", log))
            .collect();
        let kind = kind.as_deref().or(earlier_kind);
        if !self.allowed_tools.allows(kind) {
            let title = call.title.or_default("tool title", log);
            let text = format!("{}: {title}", kind.unwrap_or("other"));
            out.notice(NoticeKind::DeniedTool, text);
        }
        self.allowed_tools.choose(kind, options)
    }

    fn on_response(&mut self, method: Method, line: &Line, out: &mut Outbox) {
        let response: Response = match line.parse() {
            Ok(response) => response,
            Err(error) => {
                out.fail_unreadable(method.name(), &error);
                return;
            }
        };
        if let Some(error) = response.error {
            on_failed_call(method, &error, out);
            return;
        }
        let result = response.result.unwrap_or_default();
        match method {
            Method::Initialize => self.on_initialized(result, out),
            Method::NewSession | Method::LoadSession => self.on_session_opened(result, out),
            Method::Prompt => self.on_prompt_answered(result, out),
        }
    }

    fn on_initialized(&mut self, result: CallResult, out: &mut Outbox) {
        let capabilities = result
            .agent_capabilities
            .or_default("capabilities", out.log());
        self.can_load_session = capabilities.load_session == Some(true);
        if let Some(id) = &self.session_id {
            let params = json!({"sessionId": id, "cwd": self.dir, "mcpServers": []});
            self.call(Method::LoadSession, &params, out);
        } else {
            let params = json!({"cwd": self.dir, "mcpServers": []});
            self.call(Method::NewSession, &params, out);
        }
    }

    fn on_session_opened(&mut self, result: CallResult, out: &mut Outbox) {
        tracing::debug!("the session's model is {:?}", result.model());
        if let Err(problem) = (self.check_session)(result.model()) {
            out.fail(AgentError::Setup, problem);
            return;
        }
        // An agent that has only one session may give it no id.
        let new_id = result.session_id.unwrap_or(Id::Text(String::new()));
        let id = self.session_id.get_or_insert(new_id);
        if self.can_load_session {
            out.conversation(&id.to_string());
        }
        self.is_session_open = true;
        self.send_unsent(out);
    }

    fn on_prompt_answered(&mut self, result: CallResult, out: &mut Outbox) {
        if let Some(usage) = result.usage.optional("usage", out.log()) {
            let tokens = self.tokens_before.saturating_add(usage.total_tokens);
            self.spend.tokens = self.spend.tokens.max(tokens);
            out.spent(self.spend);
        }
        // A steering message is a second prompt, and the turn ends when both are answered.
        if !self.unanswered.is_empty() {
            return;
        }
        match result.stop_reason {
            Some(StopReason::Cancelled) => {
                let message = "The agent cancelled its own turn.";
                out.fail(AgentError::Crash, message.into());
            }
            Some(StopReason::MaxTokens) => {
                let message = "The agent reached its limit of tokens.";
                out.fail(AgentError::Overflow, message.into());
            }
            Some(StopReason::MaxTurnRequests) => {
                let notice = "The agent reached its limit of steps for one turn.";
                out.notice(NoticeKind::MaxTurns, notice.into());
                out.reply(self.reply.text.take());
            }
            Some(StopReason::Other) | None => {
                let text = self.reply.text.take();
                match &self.reply.error {
                    Some(error) if text.is_empty() => {
                        out.fail_unreadable("agent_message_chunk", error);
                    }
                    _ => out.reply(text),
                }
            }
        }
    }

    fn on_update(&mut self, update: Update, out: &mut Outbox) {
        match update {
            Update::AgentMessageChunk { content } => {
                match content
                    .required("content")
                    .and_then(ContentBlock::into_text)
                {
                    Ok(text) => {
                        self.reply.text.push(text.as_bytes());
                        out.text(text.as_bytes());
                    }
                    Err(error) => {
                        out.log().skip("agent_message_chunk", &error);
                        out.heartbeat();
                        self.reply.error = Some(error);
                    }
                }
            }
            Update::AgentThoughtChunk => out.heartbeat(),
            Update::ToolCall(update) => self.on_tool_call(*update, out),
            Update::Usage { used, cost } => {
                let tokens = used.or_default("usage tokens", out.log());
                let cost = cost.or_default("usage cost", out.log());
                self.spend.tokens = self.spend.tokens.saturating_add(tokens);
                self.spend.cost_usd = self.spend.cost_usd.max(cost.amount);
                out.spent(self.spend);
            }
            Update::Ignored => {}
        }
    }

    fn on_tool_call(&mut self, update: ToolCallUpdate, out: &mut Outbox) {
        self.reply = Reply::default();
        let id = update.id();
        if let Some(input) = &update.raw_input {
            out.notice_questions(input);
        }
        let call = self.tool_calls.entry(id.clone()).or_default();
        call.apply(update, out.log());
        if call.is_pending() {
            out.heartbeat();
            return;
        }
        out.start_tool(&id, call.kind(), call.input());
        let Some(outcome) = call.outcome() else {
            return;
        };
        out.finish_tool(&id, call.output(), outcome);
        self.tool_calls.remove(&id);
        if self.is_steer_pending {
            self.is_steer_pending = false;
            out.steer_delivered();
        }
    }
}

fn on_failed_call(method: Method, error: &CallError, out: &mut Outbox) {
    let message = error.text();
    match method {
        Method::Prompt => {
            let cause = classify(error.http_status(), &format!("{message} {}", error.data));
            out.fail(cause, message);
        }
        _ if error.code.get() == Some(&AUTH_REQUIRED) => out.fail(AgentError::Credentials, message),
        Method::LoadSession => out.fail(AgentError::Crash, message),
        Method::Initialize | Method::NewSession => out.fail_to_start(message),
    }
}
