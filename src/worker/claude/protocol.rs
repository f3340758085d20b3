//! Foreman's side of one turn of Claude Code, from a prompt to its reply. It reports the messages
//! as activity, in the form that all agents share.
//!
//! Foreman sends the prompt as a user message, and Claude Code prints messages until a `result`.
//! That is not always the end: it starts again by itself when a background task ends, or for a
//! steering message, which Foreman sends in mid-turn to correct it. The reply is then only
//! provisional: it counts if the agent does not start again in time. All of this was seen in Claude
//! Code 2.1.358.
//!
//! Nothing here does I/O. All that is to be sent or reported goes into the [`Outbox`].

use std::{mem, time::Duration};

use serde_json::json;

use super::messages::{
    ApiRetry, AssistantLine, BackgroundTask, ClaudeBlock, ClaudeMessage, ClaudeUsage, RateLimit,
    System, TerminalReason, ToolResultMeta, TurnEnd, UserContent, UserLine,
};
use crate::{
    model::{AgentError, NoticeKind, Spend},
    worker::{
        json::{Id, JsonLine, JsonLines, Lenient},
        protocol::{Outbox, Protocol, ToolOutcome, escape_slash_command},
        provider_error::classify,
        spec::Launch,
        turn::Interrupt,
    },
};

/// The id and input of a made-up tool call, which shows that the agent waits and has not hung.
const BACKGROUND_WAIT: &str = "background tasks";

/// Sends the prompt, and returns the protocol that handles the rest of the turn.
pub fn start(launch: &Launch, out: &mut Outbox) -> Box<dyn Protocol> {
    send_user_message(&launch.request.prompt, out);
    Box::new(Claude {
        spend: launch.request.spent,
        ..Claude::default()
    })
}

/// Sends a message for the model, and returns the id that its echo will have.
fn send_user_message(text: &str, out: &mut Outbox) -> Id {
    let uuid = Id::Text(uuid::Uuid::new_v4().to_string());
    let message = json!({"role": "user", "content": escape_slash_command(text)});
    out.send(&json!({"type": "user", "uuid": uuid, "message": message}));
    uuid
}

/// The state of one turn's exchange with Claude Code.
#[derive(Default)]
struct Claude {
    lines: JsonLines,
    /// What the conversation has used so far, its earlier turns included.
    spend: Spend,
    /// The last message whose usage was added to `spend`.
    counted_message: Option<Id>,
    /// Steering messages that the model has not been given yet.
    pending_steers: Vec<Id>,
    background_tasks: Vec<Lenient<BackgroundTask>>,
    /// The kind of the last API error, which the result does not repeat.
    api_error: String,
}

impl Protocol for Claude {
    fn stdout(&mut self, bytes: &[u8], out: &mut Outbox) {
        for line in self.lines.push(bytes, out.log()) {
            self.on_line(&line, out);
        }
    }

    fn steer(&mut self, message: &str, out: &mut Outbox) {
        let id = send_user_message(message, out);
        self.pending_steers.push(id);
    }

    fn interrupt(&mut self, out: &mut Outbox) -> Interrupt {
        // Without `cancel_queued`, a steering message that is still queued would start a new turn.
        let request = json!({"subtype": "interrupt", "cancel_queued": true});
        out.send(&json!({"type": "control_request", "request_id": "stop", "request": request}));
        Interrupt::AnswerExpected
    }
}

impl Claude {
    fn on_line(&mut self, line: &JsonLine, out: &mut Outbox) {
        match line.parse() {
            Ok(ClaudeMessage::System(system)) => self.on_system(system, line, out),
            Ok(ClaudeMessage::Assistant(assistant)) => self.on_assistant(assistant, out),
            Ok(ClaudeMessage::User(user)) => self.on_user(user, out),
            Ok(ClaudeMessage::Result(end)) => self.on_result(end, out),
            Ok(ClaudeMessage::RateLimitEvent { rate_limit_info }) => {
                on_rate_limit(&rate_limit_info, out);
            }
            Ok(ClaudeMessage::Ignored) => {}
            Ok(ClaudeMessage::Unknown) => out.log().unknown(&line.kind()),
            // Nothing follows a result, so skipping one would leave the turn hanging.
            Err(error) if line.tag() == Some("result") => out.fail_unreadable("result", &error),
            Err(error) => out.log().skip(&line.kind(), error),
        }
    }

    fn on_system(&mut self, system: System, line: &JsonLine, out: &mut Outbox) {
        match system {
            System::Init { session_id } => {
                let id = session_id.or_default("session id", out.log());
                out.conversation(&id);
                out.working();
                // The agent has started again, so its wait for background tasks is over.
                if out.is_tool_running(BACKGROUND_WAIT) {
                    out.finish_tool(BACKGROUND_WAIT, String::new(), ToolOutcome::Succeeded);
                }
            }
            System::ApiRetry(retry) => on_retry(retry, out),
            System::BackgroundTasksChanged { tasks } => {
                self.background_tasks = tasks.unwrap_or_default();
            }
            System::PermissionDenied {
                tool_use_id,
                message,
            } => {
                let why = message.or_default("denial", out.log());
                out.tool_blocked(NoticeKind::DeniedTool, &tool_use_id.to_string(), &why);
            }
            System::Informational {
                content,
                prevent_continuation: Some(true),
            } => {
                let content = content.or_default("notice", out.log());
                // The notice goes on to repeat the whole prompt.
                let why = content.split("Original prompt:").next().unwrap_or_default();
                out.notice(NoticeKind::Hook, why.into());
            }
            // A Stop hook has kept the agent from ending its turn as often as Claude Code allows.
            System::Notification { key, text }
                if key.get().is_some_and(|key| key == "stop-hook-block-cap") =>
            {
                let text = text.or_default("notification", out.log());
                out.notice(NoticeKind::Hook, text);
            }
            System::ThinkingTokens => out.heartbeat(),
            System::Ignored | System::Informational { .. } | System::Notification { .. } => {}
            System::Unknown => out.log().unknown(&line.kind()),
        }
    }

    fn on_assistant(&mut self, assistant: AssistantLine, out: &mut Outbox) {
        // An API error stands in place of the message. Its kind is kept to classify the result.
        if let Some(error) = assistant.error.optional("assistant error", out.log()) {
            self.api_error = error;
            return;
        }
        let message = assistant.message.or_default("assistant message", out.log());
        // Each block of a message comes on its own line with the same usage, which must count once.
        if message.id != self.counted_message {
            self.counted_message = message.id;
            let usage = message.usage.or_default("assistant usage", out.log());
            self.spend.tokens = self.spend.tokens.saturating_add(usage.total());
            out.spent(self.spend);
        }
        for block in message.content.or_default("assistant content", out.log()) {
            match block.optional("assistant block", out.log()) {
                Some(ClaudeBlock::Text { text }) => out.text_line(&text),
                Some(ClaudeBlock::ToolUse { id, name, input }) => {
                    out.notice_questions(&input);
                    out.start_tool(&id.to_string(), &name, input.to_string());
                }
                Some(ClaudeBlock::ToolResult { .. } | ClaudeBlock::Ignored) | None => {}
            }
        }
    }

    fn on_user(&mut self, user: UserLine, out: &mut Outbox) {
        // A message is echoed when the model is given it, not when it is queued.
        if let Some(uuid) = user.uuid
            && let Some(position) = self.pending_steers.iter().position(|id| *id == uuid)
        {
            self.pending_steers.remove(position);
            out.steer_delivered();
        }
        let message = user.message.optional("user message", out.log());
        let Some(UserContent::Blocks(blocks)) = message.map(|message| message.content) else {
            return;
        };
        let meta = user.tool_result_meta.or_default("result's meta", out.log());
        for block in blocks {
            if let Some(ClaudeBlock::ToolResult {
                tool_use_id,
                content,
                is_error,
            }) = block.optional("user block", out.log())
            {
                let content = content.or_default("tool result", out.log());
                let output = content.into_text(out.log());
                if is_blocked_by_a_hook(&tool_use_id, &meta) {
                    out.tool_blocked(NoticeKind::Hook, &tool_use_id.to_string(), &output);
                }
                let outcome = match is_error {
                    Some(true) => ToolOutcome::Failed,
                    Some(false) | None => ToolOutcome::Succeeded,
                };
                out.finish_tool(&tool_use_id.to_string(), output, outcome);
            }
        }
    }

    fn on_result(&mut self, mut end: TurnEnd, out: &mut Outbox) {
        self.count_totals(&mut end, out);
        if end.is_error {
            self.on_failure(end, out);
            return;
        }
        let reply = match end.structured_output {
            Some(structured) => Ok(structured.to_string()),
            None => end.result.required("result"),
        };
        match reply {
            Ok(reply) => self.on_reply(reply, out),
            Err(error) => out.fail_unreadable("result", &error),
        }
    }

    /// Raises the spending to the totals in a result. They are not added, since the messages of the
    /// turn have been counted already.
    fn count_totals(&mut self, end: &mut TurnEnd, out: &mut Outbox) {
        let models = mem::take(&mut end.model_usage).or_default("result usage", out.log());
        let tokens = models
            .values()
            .map(ClaudeUsage::total)
            .fold(0, u64::saturating_add);
        let cost = mem::take(&mut end.total_cost_usd).or_default("result cost", out.log());
        self.spend.tokens = self.spend.tokens.max(tokens);
        self.spend.cost_usd = self.spend.cost_usd.max(cost);
        out.spent(self.spend);
    }

    fn on_failure(&self, end: TurnEnd, out: &mut Outbox) {
        let mut lines = vec![end.result.or_default("result text", out.log())];
        lines.extend(end.errors.or_default("result errors", out.log()));
        let message = lines.join("\n").trim().to_owned();
        let cause = match end.terminal_reason.or_default("result reason", out.log()) {
            TerminalReason::BudgetExhausted => AgentError::Budget,
            TerminalReason::PromptTooLong => AgentError::Overflow,
            // The work may be finished all the same.
            TerminalReason::MaxTurns => {
                out.notice(NoticeKind::MaxTurns, message);
                out.reply(String::new());
                return;
            }
            TerminalReason::Other => {
                let status = end.api_error_status.optional("result status", out.log());
                classify(status, &format!("{} {message}", self.api_error))
            }
        };
        out.fail(cause, message);
    }

    /// Ends the turn with `reply`, or holds it as provisional if the agent may start again.
    fn on_reply(&self, reply: String, out: &mut Outbox) {
        if self.background_tasks.is_empty() && self.pending_steers.is_empty() {
            out.reply(reply);
            return;
        }
        // It starts another turn by itself, when a task ends or for the queued message.
        let mut tasks = self.background_tasks.iter();
        let are_commands = tasks.all(|task| task.get().is_some_and(BackgroundTask::is_a_command));
        // Foreman waits less long for mere shell commands, since one may be a server that never
        // ends.
        if are_commands && self.pending_steers.is_empty() {
            out.reply_beside_commands(reply);
        } else {
            out.reply_provisionally(reply);
        }
        if !self.background_tasks.is_empty() {
            out.start_tool(BACKGROUND_WAIT, "wait", BACKGROUND_WAIT.into());
        }
    }
}

/// Reports a failed model call, or ends the turn if retrying it cannot help.
///
/// Left alone, Claude Code tries a bad key 11 times over three minutes. The first retry is let
/// through, since it may only be refreshing a token.
fn on_retry(retry: ApiRetry, out: &mut Outbox) {
    let error = retry.error.or_default("retry error", out.log());
    let cause = classify(retry.error_status, &error);
    let is_lasting = matches!(cause, AgentError::Credentials | AgentError::Quota);
    let status = match retry.error_status {
        Some(status) => format!(" (HTTP {status})"),
        None => String::new(),
    };
    if is_lasting && retry.attempt.is_some_and(|attempt| attempt > 1) {
        let message = format!("Claude Code's request was refused: {error}{status}.");
        out.fail(cause, message);
    } else if !is_lasting {
        out.provider_failed(format!("{error}{status}"), None);
    }
}

/// Reports that a subscription's limit holds the agent up, and how long it will.
fn on_rate_limit(limit: &RateLimit, out: &mut Outbox) {
    let reset = limit.resets_at.map(jiff::Timestamp::from_second);
    if let Some(Ok(reset)) = reset
        && limit.status == "rejected"
        && limit.is_using_overage != Some(true)
    {
        let kind = limit.rate_limit_type.as_deref().unwrap_or("usage");
        // A time that has passed gives a negative duration, which becomes no wait.
        let wait = Duration::try_from(reset.duration_since(jiff::Timestamp::now()));
        out.provider_failed(
            format!("The subscription's {kind} limit is reached, until {reset}."),
            Some(wait.unwrap_or_default()),
        );
    }
}

fn is_blocked_by_a_hook(call: &Id, meta: &[ToolResultMeta]) -> bool {
    meta.iter()
        .any(|it| it.id == *call && it.refused_by.as_deref() == Some("hook"))
}
