//! Foreman's side of one turn in the Agent Client Protocol (ACP), from a prompt to the agent's
//! reply. It reports the agent's messages as activity, in the form that all agents share.
//!
//! Foreman calls `initialize`, then `session/new` or `session/load` to open a conversation, and
//! then `session/prompt`, each when the one before is answered. Updates follow until the prompt is
//! answered: see <https://agentclientprotocol.com/protocol/prompt-turn>. A steering message, which
//! corrects the agent in mid-turn, is a second prompt.
//!
//! Nothing here does I/O. All that is to be sent or reported goes into the [`Outbox`].

use std::{collections::HashMap, mem};

use serde_json::{Value, json};

use super::{
    messages::{
        AcpCallError, AcpCallResult, AcpResponse, AcpStopReason, AgentCall, ContentBlock,
        PermissionParams, ToolCallUpdate, Update, UpdateParams,
    },
    tools::{AcpToolCall, AllowedTools},
};
use crate::{
    model::{AgentError, NoticeKind, Spend},
    process::Tail,
    worker::{
        json::{Id, JsonLine, JsonLines, METHOD_NOT_FOUND, ParseError},
        protocol::{Outbox, Protocol, escape_slash_command},
        provider_error::classify,
        spec::Launch,
        turn::Interrupt,
    },
};

/// ACP's error code for an agent that needs a login or a key.
const AUTH_REQUIRED: i64 = -32000;

/// A check of the session once it is open. It gets the session's model, if the agent names one, and
/// its error says what is wrong.
type SessionCheck = Box<dyn Fn(Option<&str>) -> Result<(), String> + Send>;

/// Sends `initialize`, and returns the protocol that handles the rest of the turn.
pub fn start(launch: &Launch, out: &mut Outbox) -> Box<dyn Protocol> {
    start_with_check(launch, out, Box::new(|_| Ok(())))
}

/// As [`start`], but the turn fails before any prompt is sent if the session fails `check_session`.
pub fn start_with_check(
    launch: &Launch,
    out: &mut Outbox,
    check_session: SessionCheck,
) -> Box<dyn Protocol> {
    let request = launch.request;
    let mut client = AcpClient {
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
        reply: ReplySoFar::default(),
        tokens_before: request.spent.tokens,
        spend: request.spent,
    };
    // Foreman offers no file system and no terminal, so the agent uses its own.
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
struct AcpClient {
    lines: JsonLines,
    check_session: SessionCheck,
    allowed_tools: AllowedTools,
    /// The directory that the agent works in.
    dir: String,
    /// The session to resume, or the one that was opened. `None` until a new one is open.
    session_id: Option<Id>,
    /// Whether the agent can resume a session. If not, each turn is a new conversation that is told
    /// the job again.
    can_load_session: bool,
    is_session_open: bool,
    /// Messages that wait for the session to open.
    unsent: Vec<String>,
    /// How many calls Foreman has made, which is also the id of the last.
    calls_made: u64,
    /// Foreman's calls that await a response, by id.
    unanswered: HashMap<String, Method>,
    /// The tool calls that have not ended, by id.
    tool_calls: HashMap<String, AcpToolCall>,
    /// Whether a steering message has been sent that the model is not known to have.
    is_steer_pending: bool,
    reply: ReplySoFar,
    /// What the conversation had used before this turn.
    tokens_before: u64,
    /// What the conversation has used so far, this turn included.
    spend: Spend,
}

/// What the agent has said since its last tool call. If the turn ends now, that is its reply.
#[derive(Default)]
struct ReplySoFar {
    text: Tail,
    /// Why a chunk could not be read.
    error: Option<ParseError>,
}

impl Protocol for AcpClient {
    fn stdout(&mut self, bytes: &[u8], out: &mut Outbox) {
        for line in self.lines.push(bytes, out.log()) {
            self.on_line(&line, out);
        }
    }

    fn steer(&mut self, message: &str, out: &mut Outbox) {
        self.unsent.push(message.into());
        self.send_unsent(out);
        // ACP has no receipt for it. In OpenCode 1.19.5 it reaches the model after the running
        // tool, or the next one.
        self.is_steer_pending = true;
    }

    fn interrupt(&mut self, out: &mut Outbox) -> Interrupt {
        let params = json!({"sessionId": self.session_id});
        out.send(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}));
        // Before the session is open, there is no prompt for the agent to cancel and answer.
        if self.is_session_open {
            Interrupt::AnswerExpected
        } else {
            Interrupt::NoAnswerExpected
        }
    }
}

impl AcpClient {
    fn call(&mut self, method: Method, params: &Value, out: &mut Outbox) {
        self.calls_made += 1;
        let id = self.calls_made;
        self.unanswered.insert(id.to_string(), method);
        out.send(&json!({"jsonrpc": "2.0", "id": id, "method": method.name(), "params": params}));
    }

    /// Sends each waiting message as a prompt, if the session is open.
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

    fn on_line(&mut self, line: &JsonLine, out: &mut Outbox) {
        match (line.method(), line.id()) {
            // Until the session is open, updates replay an earlier conversation.
            (Some("session/update"), _) if !self.is_session_open => {}
            (Some("session/update"), _) => match line.parse::<AgentCall<UpdateParams>>() {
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
            // Any other request is refused, so that the agent does not wait for an answer.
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

    /// The option with which to answer a request for permission. `None` cancels the request.
    fn choose_permission(&self, line: &JsonLine, out: &mut Outbox) -> Option<Id> {
        let log = out.log();
        let params = match line.parse::<AgentCall<PermissionParams>>() {
            Ok(call) => call.params,
            Err(error) => {
                log.skip("session/request_permission", error);
                return None;
            }
        };
        let call = params.tool_call.or_default("permission's tool call", log);
        // The request may leave out the tool's kind, if an earlier update gave it.
        let earlier_kind = self.tool_calls.get(&call.id()).map(AcpToolCall::kind);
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

    fn on_response(&mut self, method: Method, line: &JsonLine, out: &mut Outbox) {
        let response: AcpResponse = match line.parse() {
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

    fn on_initialized(&mut self, result: AcpCallResult, out: &mut Outbox) {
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

    fn on_session_opened(&mut self, result: AcpCallResult, out: &mut Outbox) {
        tracing::debug!("the session's model is {:?}", result.model());
        if let Err(problem) = (self.check_session)(result.model()) {
            out.fail(AgentError::Setup, problem);
            return;
        }
        // An agent that has only one session may give it no id.
        let new_id = result.session_id.unwrap_or(Id::Text(String::new()));
        let id = self.session_id.get_or_insert(new_id);
        // The next turn would resume a reported id, so it is reported only if the agent can do
        // that.
        if self.can_load_session {
            out.conversation(&id.to_string());
        }
        self.is_session_open = true;
        self.send_unsent(out);
    }

    fn on_prompt_answered(&mut self, result: AcpCallResult, out: &mut Outbox) {
        if let Some(usage) = result.usage.optional("usage", out.log()) {
            // The updates may have counted these tokens already, so the larger total stands.
            let tokens = self.tokens_before.saturating_add(usage.total_tokens);
            self.spend.tokens = self.spend.tokens.max(tokens);
            out.spent(self.spend);
        }
        // A steering message is a second prompt, and the turn ends when both are answered.
        if !self.unanswered.is_empty() {
            return;
        }
        match result.stop_reason {
            // If Foreman asked for the cancel, the turn counts as stopped and this is ignored.
            Some(AcpStopReason::Cancelled) => {
                let message = "The agent cancelled its own turn.";
                out.fail(AgentError::Crash, message.into());
            }
            Some(AcpStopReason::MaxTokens) => {
                let message = "The agent reached its limit of tokens.";
                out.fail(AgentError::Overflow, message.into());
            }
            // The work may be finished all the same, so this is no failure.
            Some(AcpStopReason::MaxTurnRequests) => {
                let notice = "The agent reached its limit of steps for one turn.";
                out.notice(NoticeKind::MaxTurns, notice.into());
                out.reply(self.reply.text.take());
            }
            Some(AcpStopReason::Other) | None => {
                let text = self.reply.text.take();
                // A reply that could not be read must not pass for an empty one.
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
        // What the agent said before a tool call is no part of its final reply.
        self.reply = ReplySoFar::default();
        let id = update.id();
        if let Some(input) = &update.raw_input {
            out.notice_questions(input);
        }
        let call = self.tool_calls.entry(id.clone()).or_default();
        call.apply(update, out.log());
        // The call's input may be incomplete, so it is only a sign of life so far.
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
        // The end of a tool call is taken as the moment when the model gets the message.
        if self.is_steer_pending {
            self.is_steer_pending = false;
            out.steer_delivered();
        }
    }
}

/// Ends the turn because the agent answered one of Foreman's calls with an error.
fn on_failed_call(method: Method, error: &AcpCallError, out: &mut Outbox) {
    let message = error.text();
    match method {
        Method::Prompt => {
            let cause = classify(error.http_status(), &format!("{message} {}", error.data));
            out.fail(cause, message);
        }
        _ if error.code.get() == Some(&AUTH_REQUIRED) => out.fail(AgentError::Credentials, message),
        // A crash makes Foreman start a fresh agent with a new session, which may well open.
        Method::LoadSession => out.fail(AgentError::Crash, message),
        Method::Initialize | Method::NewSession => out.fail_to_start(message),
    }
}
