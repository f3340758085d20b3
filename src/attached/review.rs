//! Reviews one reply of a person's own agent, when its turn has ended.
//!
//! A review is a loop in the hook's process: it gives an event to the policy, which takes the
//! decisions, carries out the task that the policy asks for, and gives it the result. That goes on
//! until the policy sends the agent back or ends the run. The person does not have to wait for it:
//! Esc, a new message or a closed session cancels the review.

use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    executor::ReviewExecutor,
    hook_event::HookAnswer,
    open_run::OpenRun,
    session::{AgentSession, SessionState},
};
use crate::{
    logging,
    model::Event,
    policy::{Effect, Notice, Policy, Task},
    util::blocking,
};

/// How often a review looks whether it is still wanted.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The review of one reply.
///
/// The agent's session is locked only while a line of the run's record is written, so that another
/// hook can end the run meanwhile.
pub struct ReplyReview {
    session: AgentSession,
    run: OpenRun,
    reply: String,
}

/// What follows an event: one more task, or the answer that ends the review.
enum AfterEvent {
    Task(Task),
    Answer(HookAnswer),
}

impl ReplyReview {
    pub(super) fn new(session: AgentSession, run: OpenRun, reply: &str) -> Self {
        let reply = reply.into();
        Self {
            session,
            run,
            reply,
        }
    }

    /// Carries out the review, and returns what to tell the agent and the person.
    ///
    /// `cancel` is a signal to this process. Claude Code 2.1.358 sends SIGTERM when the person
    /// presses Esc.
    pub async fn carry_out(&self, cancel: &CancellationToken) -> Result<HookAnswer> {
        let variables = self.run.variables(&[&self.reply]);
        logging::init(variables.redactor());
        logging::write_to(&self.run.dir);
        // Unless the review ends by itself, this is the event that cuts it short.
        let last = tokio::select! {
            biased;
            () = cancel.cancelled() => Event::Cancelled,
            () = self.until_abandoned() => Event::Cancelled,
            result = self.ask_the_policy() => match result {
                Ok(answer) => return Ok(answer),
                Err(error) => Event::Failed { message: variables.redactor().clean_error(&error) },
            },
        };
        // The policy of the review was dropped with it, so another is restored to end the run.
        match self.feed(&mut self.run.policy_for(&last)?, last)? {
            AfterEvent::Answer(answer) => Ok(answer),
            AfterEvent::Task(_) => Ok(HookAnswer::default()),
        }
    }

    /// Waits until a newer request has ended the run, or the shell or agent above this process is
    /// gone.
    async fn until_abandoned(&self) {
        let parent = std::os::unix::process::parent_id();
        // A process whose parent has ended is given another: see `getppid(2)`.
        while std::os::unix::process::parent_id() == parent && self.is_run_open() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    fn is_run_open(&self) -> bool {
        let is_open = self.session.update(|state| self.own_run(state).is_some());
        // Closing the session removes its directory, and the state with it.
        is_open.unwrap_or_else(|error| {
            tracing::debug!("the session is gone: {error:#}");
            false
        })
    }

    /// Carries out the policy's tasks, one after another, until it has an answer.
    async fn ask_the_policy(&self) -> Result<HookAnswer> {
        let (run, reply) = (self.run.clone(), self.reply.clone());
        let executor = blocking(move || ReviewExecutor::new(&run, &reply)).await?;
        let mut event = executor.turn_ended(&self.reply);
        let mut policy = self.run.policy_for(&event)?;
        loop {
            match self.feed(&mut policy, event)? {
                AfterEvent::Task(task) => event = executor.carry_out(task).await?,
                AfterEvent::Answer(answer) => return Ok(answer),
            }
        }
    }

    /// The session's open run, if that is still the one under review.
    fn own_run<'a>(&self, state: &'a mut SessionState) -> Option<&'a mut OpenRun> {
        state.run.as_mut().filter(|run| run.dir == self.run.dir)
    }

    /// Records `event` and gives it to the policy. If the run has ended meanwhile, there is nothing
    /// to say.
    fn feed(&self, policy: &mut Policy, event: Event) -> Result<AfterEvent> {
        self.session.update(|state| {
            let Some(run) = self.own_run(state) else {
                return Ok(AfterEvent::Answer(HookAnswer::default()));
            };
            // The last effect is the one to act on. Any before it is only a line of the record.
            Ok(match run.feed(policy, event)?.pop() {
                Some(Effect::Start(task)) => AfterEvent::Task(task),
                // A decision with no task after it is the answer, such as to send the agent back.
                Some(Effect::Record(decision)) => {
                    let notice = Notice::of_decision(&decision);
                    AfterEvent::Answer(state.answer(decision.message, notice))
                }
                Some(Effect::End(summary)) => {
                    run.close();
                    state.run = None;
                    AfterEvent::Answer(state.answer(None, Notice::of_ending(&summary)))
                }
                _ => AfterEvent::Answer(HookAnswer::default()),
            })
        })?
    }
}
