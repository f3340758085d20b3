//! What an adapter, the code that knows one agent's messages, does while the agent runs.
//!
//! Each adapter implements [`Protocol`], which is fed the bytes that the agent prints during one
//! turn, from a prompt to its reply. It does no I/O itself: it puts what it wants done into an
//! [`Outbox`], and the driver, which owns the process, carries that out. A steering message is one
//! that Foreman sends in mid-turn to correct the agent.

use std::{collections::HashMap, mem, time::Duration};

use serde_json::Value;
use tracing::debug;

use super::{
    interface::{Activity, TurnResult},
    json::{ParseError, SkipLog, ToolInput},
    provider_error::classify,
    spec::Package,
    turn::{Interrupt, TurnProgress},
};
use crate::{
    model::{AgentError, ConversationId, Exit, NoticeKind, Spend},
    process::Tail,
    text,
};

/// How many bytes at the end of stderr are searched for the cause of an early exit.
const STDERR_CLASSIFIED: usize = 2000;

/// Foreman's side of the exchange with an agent, for one turn. A test can drive it with recorded
/// output.
pub(super) trait Protocol: Send {
    /// Takes the next bytes of stdout, which may stop in the middle of a line.
    fn stdout(&mut self, bytes: &[u8], out: &mut Outbox);

    /// Takes the next bytes of stderr. The driver keeps their end for [`Self::exited`] in any case.
    fn stderr(&mut self, _bytes: &[u8], _out: &mut Outbox) {}

    /// Sends a steering message, if the agent takes any in mid-turn.
    fn steer(&mut self, _message: &str, _out: &mut Outbox) {
        debug!("dropped a steering message: this agent takes none");
    }

    /// Asks the agent to end its turn now.
    fn interrupt(&mut self, _out: &mut Outbox) -> Interrupt {
        Interrupt::NoAnswerExpected
    }

    /// The result of a turn whose process ended before the protocol gave one.
    fn exited(&mut self, exit: Exit, stderr: &str) -> TurnResult {
        let how = if exit.passed() {
            "exited in mid-turn".into()
        } else {
            exit.to_string()
        };
        let cause = cause_of_exit(exit, stderr);
        TurnResult::Failed(cause, format!("The agent {how}.\n{stderr}"))
    }
}

/// Why a process exited in mid-turn, going by its status and the end of its stderr.
fn cause_of_exit(exit: Exit, stderr: &str) -> AgentError {
    if exit.is_missing_command() {
        return AgentError::Setup;
    }
    match classify(None, &text::tail(stderr, STDERR_CLASSIFIED)) {
        // A real outage shows in the protocol. Waiting would not help a process that dies.
        AgentError::Outage => AgentError::Crash,
        cause => cause,
    }
}

/// Puts a word in front of a message that starts with a slash.
///
/// An agent would run such a message as one of its own commands, and report success without calling
/// the model (seen in Claude Code 2.1.358, with `/context`).
pub(super) fn escape_slash_command(text: &str) -> String {
    if text.starts_with('/') {
        format!("Next: {text}")
    } else {
        text.to_owned()
    }
}

/// The queues between a protocol, which fills them, and the driver, which empties them: input for
/// the agent, activity for the caller, and progress for the state machine that decides when the
/// turn is over.
pub(super) struct Outbox {
    /// The agent's package, for error messages.
    package: Option<Package>,
    input: Vec<u8>,
    is_input_closed: bool,
    activity: Vec<Activity>,
    progress: Vec<TurnProgress>,
    /// The tool calls that have not finished, by the agent's id for each.
    running_tools: HashMap<String, RunningTool>,
    /// The agent's text that has not been reported yet.
    text: Tail,
    /// Whether the agent has given a sign of life since its text was last reported.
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

    /// Queues `message` for the agent's stdin, as one line of JSON.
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

    /// Reports that the model has been given a steering message.
    pub fn steer_delivered(&mut self) {
        self.activity.push(Activity::SteerDelivered);
    }

    /// Reports a failed model call that the agent may try again. `resets_in` is the time until a
    /// subscription's limit lifts.
    pub fn provider_failed(&mut self, message: String, resets_in: Option<Duration>) {
        self.flush_text();
        self.activity
            .push(Activity::ProviderFailed { message, resets_in });
    }

    /// Reports something that may explain why the work is not done, such as a denied tool.
    pub fn notice(&mut self, kind: NoticeKind, text: String) {
        self.activity.push(Activity::Notice(kind, text));
    }

    /// Reports the questions in `input`, if it is that of a tool for asking the user.
    pub fn notice_questions(&mut self, input: &ToolInput) {
        if let Some(questions) = input.questions() {
            self.notice(NoticeKind::Question, questions);
        }
    }

    /// Reports that the running call `id` was not let through.
    pub fn tool_blocked(&mut self, kind: NoticeKind, id: &str, why: &str) {
        let text = match self.running_tools.get(id) {
            Some(call) => format!("{}: {}\n{why}", call.name, call.input),
            None => why.to_owned(),
        };
        self.notice(kind, text);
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

    /// Notes that the agent is at work on something that is private, or not worth showing, so that
    /// it is not taken to have hung.
    pub fn heartbeat(&mut self) {
        self.has_unsampled_output = true;
    }

    /// Reports the start of a tool call. For one that is running already, this only updates its
    /// name and input.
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

    /// Reports the end of the running call `id`, with the name and the input that it started with.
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

    /// Says that the agent has started to work, so that a reply given to
    /// [`Self::reply_provisionally`] does not count.
    pub fn working(&mut self) {
        self.progress.push(TurnProgress::Working);
    }

    /// Ends the turn with the agent's reply.
    pub fn reply(&mut self, reply: String) {
        self.progress
            .push(TurnProgress::Ended(TurnResult::Replied(reply)));
    }

    /// Gives a reply after which the agent may start again by itself. It counts if the agent does
    /// not do so in time.
    pub fn reply_provisionally(&mut self, reply: String) {
        self.progress.push(TurnProgress::ProvisionalReply(reply));
    }

    /// Gives a provisional reply where only the end of a background command could start the agent
    /// again. The wait is shorter, since that command may be a server.
    pub fn reply_beside_commands(&mut self, reply: String) {
        self.progress.push(TurnProgress::ReplyBesideCommands(reply));
    }

    /// Says that the agent refused a steering message. That is no reason to fail the turn, or to
    /// wait any longer for the message.
    pub fn steer_refused(&mut self) {
        debug!("dropped a steering message: the agent refused it");
        self.steer_delivered();
        self.progress.push(TurnProgress::SteerRefused);
    }

    /// Ends the turn with a failure.
    pub fn fail(&mut self, cause: AgentError, message: String) {
        self.progress
            .push(TurnProgress::Ended(TurnResult::Failed(cause, message)));
    }

    /// Ends the turn because the agent refused a request before any model was called.
    ///
    /// A fresh agent would refuse it as well, so an unknown cause counts as a fault of the set-up,
    /// and not as a crash to retry.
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
                 your command runs: {error}."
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

    pub fn take_progress(&mut self) -> Vec<TurnProgress> {
        mem::take(&mut self.progress)
    }

    pub fn has_unsampled_output(&self) -> bool {
        self.has_unsampled_output
    }

    /// Reports the complete lines of text. With none, the empty text shows that the agent lives.
    ///
    /// An incomplete line is held back, because it may end in half of a secret, which could not be
    /// redacted.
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

    /// Reports all the text so far, so that it comes before whatever is reported next.
    fn flush_text(&mut self) {
        self.has_unsampled_output = false;
        let text = self.text.take();
        if !text.trim().is_empty() {
            self.activity.push(Activity::Text(text));
        }
    }
}
