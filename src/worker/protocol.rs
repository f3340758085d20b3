//! What an adapter does while its agent runs.

use tracing::debug;

use super::{activity::TurnResult, outbox::Outbox, provider_error::classify, turn::Interrupt};
use crate::{
    model::{AgentError, Exit},
    text,
};

/// How much of the end of stderr is searched for the cause of an early exit.
const STDERR_CLASSIFIED: usize = 2000;

/// Foreman's side of the exchange with an agent, for one turn. It does no I/O, so a recording
/// can drive it: bytes come in, and all that it wants done goes into the [`Outbox`].
pub(super) trait Protocol: Send {
    fn stdout(&mut self, bytes: &[u8], out: &mut Outbox);

    fn stderr(&mut self, _bytes: &[u8], _out: &mut Outbox) {}

    /// Sends a message in mid-turn.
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

/// A message that starts with a slash would run as a command, and never reach the model.
pub(super) fn escape_slash_command(text: &str) -> String {
    if text.starts_with('/') {
        format!("Next: {text}")
    } else {
        text.to_owned()
    }
}
