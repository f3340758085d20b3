//! The state machine that decides when an agent's turn, its work on one prompt, is over. It does no
//! I/O and reads no clock.
//!
//! A reply is not always the end. Claude Code 2.1.358, for one, starts again by itself when a
//! background task ends, or when a steering message, which Foreman sends in mid-turn, came too late
//! for its last model call. Such a reply is provisional.
//!
//! ```text
//! Running ⇄ Provisional     the agent replied, but may go on by itself
//! Running, Provisional → Draining     the agent gave its result
//! any state → Stopping     Foreman asked for a stop
//! ```
//!
//! The turn ends, in any state, when the process exits or the state's deadline passes.

use std::time::{Duration, Instant};

use tracing::debug;

use super::interface::TurnResult;

/// How long an interrupted agent has to report what the turn cost. It is short, since a run that is
/// being cancelled cannot wait long.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(1);
/// How long an agent that has replied has to exit. It saves its conversation as it does so.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to wait for the commands that an agent left running. One may be a server, which never
/// ends.
const COMMANDS_TIMEOUT: Duration = Duration::from_secs(45);

/// How far the turn has come, going by the agent's messages.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum TurnProgress {
    /// The agent has ended its turn.
    Ended(TurnResult),
    /// The agent has replied, but a subagent or a steering message may start it again.
    ProvisionalReply(String),
    /// The agent has replied, and the end of a background command would start it again.
    ReplyBesideCommands(String),
    /// The agent has started to work, perhaps after a provisional reply.
    Working,
    /// The agent refused a steering message, so that message will not start it again.
    SteerRefused,
}

/// What to expect of an agent that was asked to stop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Interrupt {
    /// It was sent an interrupt, and gets a moment to answer and exit.
    AnswerExpected,
    /// It could not be sent one, so it is ended at once.
    NoAnswerExpected,
}

/// The phase that a turn is in.
#[derive(Debug, PartialEq)]
enum TurnState {
    /// The agent is at work.
    Running,
    /// The reply becomes the result, unless the agent starts again before the deadline.
    Provisional { reply: String, deadline: Instant },
    /// The result is known, and the process has until the deadline to exit.
    Draining {
        result: TurnResult,
        deadline: Instant,
    },
    /// Foreman asked for a stop, and the process has until the deadline to exit.
    Stopping { deadline: Instant },
}

/// One turn of an agent, from its start until its result is final.
#[derive(Debug)]
pub(super) struct Turn {
    state: TurnState,
    /// How long the agent has to start again after a provisional reply.
    provisional_timeout: Duration,
}

impl Turn {
    pub fn new(provisional_timeout: Duration) -> Self {
        Self {
            state: TurnState::Running,
            provisional_timeout,
        }
    }

    /// Whether the result is still undecided. Only then may the agent be sent more.
    pub fn is_open(&self) -> bool {
        matches!(
            self.state,
            TurnState::Running | TurnState::Provisional { .. }
        )
    }

    /// When to call [`Self::on_deadline`], if nothing else has ended the turn.
    pub fn deadline(&self) -> Option<Instant> {
        match self.state {
            // The caller watches a running agent for a hang.
            TurnState::Running => None,
            TurnState::Provisional { deadline, .. }
            | TurnState::Draining { deadline, .. }
            | TurnState::Stopping { deadline } => Some(deadline),
        }
    }

    pub fn on_progress(&mut self, progress: TurnProgress, now: Instant) {
        // The first result stands. An agent that is interrupted reports an error, for example.
        if !self.is_open() {
            return;
        }
        match progress {
            TurnProgress::Ended(result) => self.drain(result, now),
            TurnProgress::ProvisionalReply(reply) => {
                self.hold(reply, now + self.provisional_timeout);
            }
            TurnProgress::ReplyBesideCommands(reply) => {
                self.hold(reply, now + self.provisional_timeout.min(COMMANDS_TIMEOUT));
            }
            TurnProgress::Working => self.state = TurnState::Running,
            TurnProgress::SteerRefused => {
                // The reply was waiting for that message, so it is final.
                if let TurnState::Provisional { reply, .. } = &self.state {
                    self.drain(TurnResult::Replied(reply.clone()), now);
                }
            }
        }
    }

    /// Notes that Foreman asked for a stop, which overrides any result that the agent has given.
    pub fn on_stop(&mut self, interrupt: Interrupt, now: Instant) {
        let deadline = match interrupt {
            Interrupt::AnswerExpected => now + INTERRUPT_TIMEOUT,
            Interrupt::NoAnswerExpected => now,
        };
        self.state = TurnState::Stopping { deadline };
    }

    /// The result of a turn whose process has exited, or `None` if the agent gave none.
    pub fn on_exit(&self) -> Option<TurnResult> {
        match &self.state {
            TurnState::Running => None,
            TurnState::Provisional { reply, .. } => Some(TurnResult::Replied(reply.clone())),
            TurnState::Draining { result, .. } => Some(result.clone()),
            TurnState::Stopping { .. } => Some(TurnResult::Stopped),
        }
    }

    /// The result of a turn whose deadline has passed, or `None` if it has no deadline.
    pub fn on_deadline(&self) -> Option<TurnResult> {
        match &self.state {
            TurnState::Running => {}
            TurnState::Provisional { .. } => {
                debug!("the agent did not start again, so its provisional reply stands");
            }
            TurnState::Draining { .. } => {
                debug!("the agent gave its result and has not exited, so it is ended");
            }
            TurnState::Stopping { .. } => {
                debug!("gave up waiting for the agent to exit after a stop");
            }
        }
        self.on_exit()
    }

    /// Keeps `reply` as the provisional one. A further provisional reply never makes the wait
    /// longer.
    fn hold(&mut self, reply: String, mut deadline: Instant) {
        if let TurnState::Provisional {
            deadline: earlier, ..
        } = self.state
        {
            deadline = deadline.min(earlier);
        }
        self.state = TurnState::Provisional { reply, deadline };
    }

    /// Settles the result, and sets how long the process has left to exit.
    fn drain(&mut self, result: TurnResult, now: Instant) {
        let deadline = match result {
            TurnResult::Replied(_) => now + EXIT_TIMEOUT,
            TurnResult::Failed(..) | TurnResult::Stopped => now,
        };
        self.state = TurnState::Draining { result, deadline };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::AgentError;

    const SECOND: Duration = Duration::from_secs(1);
    const PROVISIONAL: Duration = Duration::from_secs(60);

    fn start() -> (Turn, Instant) {
        (Turn::new(PROVISIONAL), Instant::now())
    }

    fn replied(text: &str) -> TurnResult {
        TurnResult::Replied(text.into())
    }

    fn failed() -> TurnResult {
        TurnResult::Failed(AgentError::Outage, "529".into())
    }

    #[test]
    fn a_running_turn_has_no_deadline_and_no_result() {
        let (turn, _) = start();
        assert!(turn.is_open());
        assert_eq!(turn.deadline(), None);
        assert_eq!(turn.on_exit(), None);
    }

    #[test]
    fn a_reply_leaves_the_agent_time_to_exit() {
        let (mut turn, now) = start();
        turn.on_progress(TurnProgress::Ended(replied("Done.")), now);
        assert!(!turn.is_open());
        assert_eq!(turn.deadline(), Some(now + EXIT_TIMEOUT));
        assert_eq!(turn.on_exit(), Some(replied("Done.")));
        assert_eq!(turn.on_deadline(), Some(replied("Done.")));
    }

    #[test]
    fn a_failure_ends_the_turn_at_once_and_nothing_later_replaces_it() {
        let (mut turn, now) = start();
        turn.on_progress(TurnProgress::Ended(failed()), now);
        turn.on_progress(TurnProgress::Working, now + SECOND);
        turn.on_progress(TurnProgress::Ended(replied("Done.")), now + SECOND);
        assert_eq!(turn.deadline(), Some(now));
        assert_eq!(turn.on_deadline(), Some(failed()));
    }

    #[test]
    fn the_last_provisional_reply_stands_at_the_first_ones_deadline() {
        let (mut turn, now) = start();
        turn.on_progress(TurnProgress::ProvisionalReply("One.".into()), now);
        turn.on_progress(TurnProgress::ProvisionalReply("Two.".into()), now + SECOND);
        assert!(turn.is_open());
        assert_eq!(turn.deadline(), Some(now + PROVISIONAL));
        assert_eq!(turn.on_deadline(), Some(replied("Two.")));
        assert_eq!(turn.on_exit(), Some(replied("Two.")));
    }

    #[test]
    fn a_server_that_is_left_running_costs_under_a_minute() {
        let (mut turn, now) = start();
        turn.on_progress(TurnProgress::ReplyBesideCommands("Done.".into()), now);
        assert_eq!(turn.deadline(), Some(now + SECOND * 45));
        assert_eq!(turn.on_deadline(), Some(replied("Done.")));
    }

    #[test]
    fn more_work_discards_a_provisional_reply() {
        let (mut turn, now) = start();
        turn.on_progress(TurnProgress::ProvisionalReply("One.".into()), now);
        turn.on_progress(TurnProgress::Working, now);
        assert_eq!(turn.state, TurnState::Running);
    }

    #[test]
    fn a_refused_steer_ends_only_a_turn_that_has_replied() {
        let (mut turn, now) = start();
        turn.on_progress(TurnProgress::SteerRefused, now);
        assert_eq!(turn.state, TurnState::Running);
        turn.on_progress(TurnProgress::ProvisionalReply("One.".into()), now);
        turn.on_progress(TurnProgress::SteerRefused, now);
        assert!(!turn.is_open());
        assert_eq!(turn.on_exit(), Some(replied("One.")));
    }

    #[test]
    fn a_stop_waits_for_an_answer_but_does_not_take_it_as_the_result() {
        let (mut turn, now) = start();
        turn.on_stop(Interrupt::AnswerExpected, now);
        turn.on_progress(TurnProgress::Ended(failed()), now);
        assert!(!turn.is_open());
        assert_eq!(turn.deadline(), Some(now + INTERRUPT_TIMEOUT));
        assert_eq!(turn.on_exit(), Some(TurnResult::Stopped));
    }

    #[test]
    fn a_stop_overrides_a_reply() {
        let (mut turn, now) = start();
        turn.on_progress(TurnProgress::Ended(replied("Done.")), now);
        turn.on_stop(Interrupt::NoAnswerExpected, now + SECOND);
        assert_eq!(turn.deadline(), Some(now + SECOND));
        assert_eq!(turn.on_deadline(), Some(TurnResult::Stopped));
    }
}
