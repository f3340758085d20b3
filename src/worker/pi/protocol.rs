//! Foreman's side of one turn of Pi in its RPC mode, from a prompt to its reply. It reports Pi's
//! messages as activity, in the form that all agents share.
//!
//! Foreman sends `get_state`, to learn the conversation's id, and then the prompt. Events follow
//! until `agent_settled`, when the last model call gives the turn's result. A steering message,
//! which corrects the agent in mid-turn, is a further prompt. The behaviour described here was seen
//! in Pi 1.11.0.
//!
//! Nothing here does I/O. All that is to be sent or reported goes into the [`Outbox`].

use serde_json::json;

use super::messages::{AssistantMessage, ChatMessage, PiEvent, PiResponse, PiStopReason, PiUsage};
use crate::{
    model::Spend,
    worker::{
        json::{JsonLine, JsonLines, ParseError},
        protocol::{Outbox, Protocol, ToolOutcome, escape_slash_command},
        provider_error::classify,
        spec::Launch,
        turn::Interrupt,
    },
};

/// Sends the first commands, and returns the protocol that handles the rest of the turn.
pub fn start(launch: &Launch, out: &mut Outbox) -> Box<dyn Protocol> {
    out.send(&json!({"type": "get_state"}));
    send_prompt(&escape_slash_command(&launch.request.prompt), out);
    Box::new(Pi {
        spend: launch.request.spent,
        ..Pi::default()
    })
}

/// Sends a message for the model, in the one form that works whether Pi is busy or idle.
///
/// A plain `prompt` is rejected while it is busy, and a `steer` starts nothing while it is idle.
fn send_prompt(text: &str, out: &mut Outbox) {
    out.send(&json!({"type": "prompt", "message": text, "streamingBehavior": "steer"}));
}

/// The state of one turn's exchange with Pi.
#[derive(Default)]
struct Pi {
    lines: JsonLines,
    /// What the conversation has used so far, its earlier turns included.
    spend: Spend,
    /// Steering messages that the model has not been given yet.
    pending_steers: Vec<String>,
    /// How the latest model call ended. Only that decides the turn, since an earlier one may have
    /// been retried.
    last_call: Option<ModelCall>,
}

/// The way that one model call ended.
enum ModelCall {
    Replied(String),
    Failed(String),
    Unreadable(ParseError),
}

impl Protocol for Pi {
    fn stdout(&mut self, bytes: &[u8], out: &mut Outbox) {
        for line in self.lines.push(bytes, out.log()) {
            match line.parse() {
                Ok(event) => self.on_event(event, &line, out),
                Err(error) => self.on_unreadable(error, &line, out),
            }
        }
    }

    fn steer(&mut self, message: &str, out: &mut Outbox) {
        let message = escape_slash_command(message);
        send_prompt(&message, out);
        self.pending_steers.push(message);
    }

    fn interrupt(&mut self, out: &mut Outbox) -> Interrupt {
        out.send(&json!({"type": "abort"}));
        Interrupt::AnswerExpected
    }
}

impl Pi {
    fn on_event(&mut self, event: PiEvent, line: &JsonLine, out: &mut Outbox) {
        match event {
            PiEvent::Response(response) => self.on_response(response, out),
            PiEvent::AgentStart => out.working(),
            PiEvent::AgentSettled => self.on_settled(out),
            PiEvent::MessageUpdate | PiEvent::ToolExecutionUpdate => out.heartbeat(),
            PiEvent::MessageEnd { message } => self.on_chat_message(message, out),
            PiEvent::ToolExecutionStart {
                tool_call_id,
                tool_name,
                args,
            } => {
                out.notice_questions(&args);
                out.start_tool(&tool_call_id.to_string(), &tool_name, args.to_string());
            }
            PiEvent::ToolExecutionEnd {
                tool_call_id,
                result,
                is_error,
            } => {
                let result = result.or_default("tool result", out.log());
                let output = result.content.into_text(out.log());
                let outcome = match is_error {
                    Some(true) => ToolOutcome::Failed,
                    Some(false) | None => ToolOutcome::Succeeded,
                };
                out.finish_tool(&tool_call_id.to_string(), output, outcome);
            }
            // Nobody is there to answer, so the question is cancelled at once.
            PiEvent::ExtensionUiRequest => {
                let id = line.id();
                out.send(&json!({"type": "extension_ui_response", "id": id, "cancelled": true}));
            }
            PiEvent::AutoRetryStart { error_message } => {
                let message = error_message.or_default("retry error", out.log());
                out.provider_failed(message, None);
            }
            PiEvent::Ignored => {}
            PiEvent::Unknown => out.log().unknown(&line.kind()),
        }
    }

    /// Handles a line that cannot be parsed. It is skipped, unless the turn's result depends on it.
    fn on_unreadable(&mut self, error: ParseError, line: &JsonLine, out: &mut Outbox) {
        match line.tag() {
            // A response may be the refusal of the prompt, after which nothing would follow.
            Some(kind @ ("agent_settled" | "response")) => out.fail_unreadable(kind, &error),
            // It may be the reply. A later model call would show that it was not.
            Some(kind @ "message_end") => {
                out.log().skip(kind, &error);
                self.last_call = Some(ModelCall::Unreadable(error));
            }
            _ => out.log().skip(&line.kind(), error),
        }
    }

    fn on_response(&mut self, response: PiResponse, out: &mut Outbox) {
        if response.success == Some(false) {
            let error = response.error.or_default("response error", out.log());
            // The commands carry no ids, so a refusal is taken to be of the last message sent.
            match self.pending_steers.pop() {
                Some(_) => out.steer_refused(),
                None => out.fail_to_start(error),
            }
        } else if response.command.or_default("response command", out.log()) == "get_state" {
            let state = response.data.or_default("state", out.log());
            out.conversation(&state.session_id);
        }
    }

    fn on_chat_message(&mut self, message: ChatMessage, out: &mut Outbox) {
        match message {
            ChatMessage::Assistant(message) => self.on_model_call(message, out),
            ChatMessage::User { content } => {
                let content = content.or_default("user content", out.log());
                let text = content.into_text(out.log());
                // A message enters the conversation when the model is given it.
                if let Some(position) = self.pending_steers.iter().position(|sent| *sent == text) {
                    self.pending_steers.remove(position);
                    out.steer_delivered();
                }
            }
            ChatMessage::Ignored => {}
            ChatMessage::Unknown => out.log().skip("message_end", "unknown role"),
        }
    }

    fn on_model_call(&mut self, message: AssistantMessage, out: &mut Outbox) {
        let usage = message.usage.or_default("usage", out.log());
        self.count(usage, out);
        let content = message.content.required("content");
        let reply = content.and_then(|content| content.into_reply(out.log()));
        match &reply {
            Ok(text) => out.text_line(text),
            Err(error) => out.log().skip("assistant content", error),
        }
        self.last_call = Some(match (message.stop_reason, reply) {
            (Some(PiStopReason::Error | PiStopReason::Aborted), _) => {
                ModelCall::Failed(message.error_message.or_default("error message", out.log()))
            }
            (_, Ok(text)) => ModelCall::Replied(text),
            (_, Err(error)) => ModelCall::Unreadable(error),
        });
    }

    fn count(&mut self, usage: PiUsage, out: &mut Outbox) {
        let tokens = usage.total_tokens.or_default("usage tokens", out.log());
        self.spend.tokens = self.spend.tokens.saturating_add(tokens);
        self.spend.cost_usd += usage.cost.or_default("usage cost", out.log()).total;
        out.spent(self.spend);
    }

    /// Ends the turn by its last model call. Nothing else shows a failure: Pi exits with 0 after
    /// one too.
    fn on_settled(&mut self, out: &mut Outbox) {
        let last_call = self.last_call.take();
        match last_call.unwrap_or(ModelCall::Replied(String::new())) {
            ModelCall::Replied(reply) if self.pending_steers.is_empty() => out.reply(reply),
            // A steering message that came too late for this run of the agent starts another. This
            // reply counts only if that does not happen in time.
            ModelCall::Replied(reply) => out.reply_provisionally(reply),
            ModelCall::Failed(message) => {
                // The message starts with the HTTP status, if there was one.
                let status = message.get(..3).and_then(|digits| digits.parse().ok());
                out.fail(classify(status, &message), message);
            }
            ModelCall::Unreadable(error) => out.fail_unreadable("message_end", &error),
        }
    }
}
