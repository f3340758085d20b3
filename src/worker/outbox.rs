//! Where a protocol puts what it wants done.

use std::{collections::HashMap, mem, time::Duration};

use serde_json::Value;
use tracing::debug;

use super::{
    activity::{Activity, TurnResult},
    json::{ParseError, SkipLog, ToolInput},
    package::Package,
    provider_error::classify,
    turn::Progress,
};
use crate::{
    model::{AgentError, ConversationId, NoticeKind, Spend},
    process::Tail,
};

/// The queues between a protocol, which fills them, and the driver, which empties them: input
/// for the agent, activity for the caller, and progress for the state machine.
pub(super) struct Outbox {
    /// The agent's package, for error messages.
    package: Option<Package>,
    input: Vec<u8>,
    is_input_closed: bool,
    activity: Vec<Activity>,
    progress: Vec<Progress>,
    /// By the agent's id for the call.
    running_tools: HashMap<String, RunningTool>,
    /// The agent's text that has not been reported yet.
    text: Tail,
    has_unsampled_output: bool,
    skipped: SkipLog,
}

/// A tool call that has started and not finished.
struct RunningTool {
    name: String,
    input: String,
}

/// The way that a tool call ended, by the agent's account.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ToolOutcome {
    Succeeded,
    Failed,
}

impl Outbox {
    pub fn new(package: Option<Package>) -> Self {
        Self {
            package,
            input: Vec::new(),
            is_input_closed: false,
            activity: Vec::new(),
            progress: Vec::new(),
            running_tools: HashMap::new(),
            text: Tail::default(),
            has_unsampled_output: false,
            skipped: SkipLog::default(),
        }
    }

    // Input for the agent.

    pub fn send(&mut self, message: &Value) {
        self.send_line(&message.to_string());
    }

    pub fn send_line(&mut self, line: &str) {
        self.input.extend_from_slice(line.as_bytes());
        self.input.push(b'\n');
    }

    pub fn close_input(&mut self) {
        self.is_input_closed = true;
    }

    // Activity for the caller.

    /// Reports the agent's id for the conversation, unless it is empty.
    pub fn conversation(&mut self, id: &str) {
        if id.is_empty() {
            self.skipped
                .skip("conversation id", "it is missing or empty");
        } else {
            self.activity
                .push(Activity::Conversation(ConversationId::new(id)));
        }
    }

    /// Reports what the whole conversation has used.
    pub fn spent(&mut self, total: Spend) {
        self.activity.push(Activity::Spent(total));
    }

    pub fn steer_delivered(&mut self) {
        self.activity.push(Activity::SteerDelivered);
    }

    pub fn provider_failed(&mut self, message: String, resets_in: Option<Duration>) {
        self.flush_text();
        self.activity
            .push(Activity::ProviderFailed { message, resets_in });
    }

    pub fn notice(&mut self, kind: NoticeKind, text: String) {
        self.activity.push(Activity::Notice(kind, text));
    }

    /// Does nothing unless `input` is that of a tool for asking the user.
    pub fn notice_questions(&mut self, input: &ToolInput) {
        if let Some(questions) = input.questions() {
            self.notice(NoticeKind::Question, questions);
        }
    }

    /// Reports that the running call `id` was not let through.
    pub fn tool_blocked(&mut self, kind: NoticeKind, id: &str, why: &str) {
        let call = self.running_tools.get(id);
        let call = call.map(|it| format!("{}: {}\n", it.name, it.input));
        self.notice(kind, call.unwrap_or_default() + why);
    }

    /// Adds to the agent's text. It may stop in the middle of a line.
    pub fn text(&mut self, bytes: &[u8]) {
        self.text.push(bytes);
        self.heartbeat();
    }

    pub fn text_line(&mut self, line: &str) {
        self.text(line.as_bytes());
        self.text(b"\n");
    }

    /// The agent is at work on something that is private, or not worth showing.
    pub fn heartbeat(&mut self) {
        self.has_unsampled_output = true;
    }

    /// For a tool that is already running, this only updates its name and input.
    pub fn start_tool(&mut self, id: &str, name: &str, input: String) {
        if !self.running_tools.contains_key(id) {
            self.flush_text();
            self.activity.push(Activity::ToolStarted {
                tool: name.into(),
                input: input.clone(),
            });
        }
        let tool = RunningTool {
            name: name.into(),
            input,
        };
        self.running_tools.insert(id.into(), tool);
    }

    pub fn is_tool_running(&self, id: &str) -> bool {
        self.running_tools.contains_key(id)
    }

    pub fn finish_tool(&mut self, id: &str, output: String, outcome: ToolOutcome) {
        let Some(tool) = self.running_tools.remove(id) else {
            self.skipped
                .skip("tool result", "no such tool call is running");
            return;
        };
        self.flush_text();
        self.activity.push(Activity::ToolFinished {
            tool: tool.name,
            input: tool.input,
            output,
            failed: outcome == ToolOutcome::Failed,
        });
    }

    // Progress for the state machine.

    /// The agent has started to work, so an earlier provisional reply no longer counts.
    pub fn working(&mut self) {
        self.progress.push(Progress::Working);
    }

    /// Ends the turn with the agent's reply.
    pub fn reply(&mut self, reply: String) {
        self.progress
            .push(Progress::Ended(TurnResult::Replied(reply)));
    }

    /// Gives the reply that counts if the agent does not start again in time.
    pub fn reply_provisionally(&mut self, reply: String) {
        self.progress.push(Progress::ProvisionalReply(reply));
    }

    /// As [`Self::reply_provisionally`], where only a command that is still running could start it.
    pub fn reply_beside_commands(&mut self, reply: String) {
        self.progress.push(Progress::ReplyBesideCommands(reply));
    }

    /// A refused steering message is no reason to fail the turn, or to wait any longer.
    pub fn steer_refused(&mut self) {
        debug!("dropped a steering message: the agent refused it");
        self.steer_delivered();
        self.progress.push(Progress::SteerRefused);
    }

    /// Ends the turn with a failure.
    pub fn fail(&mut self, cause: AgentError, message: String) {
        self.progress
            .push(Progress::Ended(TurnResult::Failed(cause, message)));
    }

    /// The agent refused a request before any model was called, so a fresh one would as well.
    pub fn fail_to_start(&mut self, message: String) {
        let cause = match classify(None, &message) {
            AgentError::Crash => AgentError::Setup,
            cause => cause,
        };
        self.fail(cause, message);
    }

    /// Ends the turn because a message that it depends on cannot be read. The likely cause is
    /// another version of the agent, which a retry would not cure.
    pub fn fail_unreadable(&mut self, kind: &str, error: &ParseError) {
        self.skipped.skip(kind, error);
        let message = match self.package {
            Some(Package {
                program,
                name,
                version,
            }) => format!(
                "Foreman cannot read the `{kind}` message from `{program}`: {error}. \
                 It is tested with version {version}: `npm install -g {name}@{version}`."
            ),
            None => format!(
                "Foreman cannot read the `{kind}` message from the agent that \
                 `worker-command` runs: {error}."
            ),
        };
        self.fail(AgentError::Setup, message);
    }

    /// The log of what the protocol could not use.
    pub fn log(&mut self) -> &mut SkipLog {
        &mut self.skipped
    }

    // The driver's side.

    pub fn take_input(&mut self) -> Vec<u8> {
        mem::take(&mut self.input)
    }

    pub fn is_input_closed(&self) -> bool {
        self.is_input_closed
    }

    pub fn take_activity(&mut self) -> Vec<Activity> {
        mem::take(&mut self.activity)
    }

    pub fn take_progress(&mut self) -> Vec<Progress> {
        mem::take(&mut self.progress)
    }

    pub fn has_anything_to_report(&self) -> bool {
        self.has_unsampled_output || !self.activity.is_empty()
    }

    pub fn has_unsampled_output(&self) -> bool {
        self.has_unsampled_output
    }

    /// Reports the complete lines of text. With none, the empty text shows that the agent lives.
    pub fn sample(&mut self) {
        self.has_unsampled_output = false;
        self.activity.push(Activity::Text(self.text.take_lines()));
    }

    /// Returns all the activity that is left at the end of the turn.
    pub fn finish(mut self) -> Vec<Activity> {
        self.skipped.log_totals();
        self.flush_text();
        self.activity
    }

    fn flush_text(&mut self) {
        self.has_unsampled_output = false;
        let text = self.text.take();
        if !text.trim().is_empty() {
            self.activity.push(Activity::Text(text));
        }
    }
}
