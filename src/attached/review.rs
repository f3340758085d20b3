//! The loop of one review: the policy's tasks, one after another, until there is an answer.

use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    executor::Executor,
    hook_event::Answer,
    open_run::OpenRun,
    session::{Session, State},
};
use crate::{
    logging,
    model::Event,
    policy::{Effect, Notice, Policy, Task},
    util::blocking,
};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// The review of one reply. The session is locked only while a line is written.
pub struct Review {
    session: Session,
    run: OpenRun,
    reply: String,
}

/// What follows an event.
enum Next {
    Task(Task),
    Answer(Answer),
}

impl Review {
    pub(super) fn new(session: Session, run: OpenRun, reply: &str) -> Self {
        let reply = reply.into();
        Self {
            session,
            run,
            reply,
        }
    }

    /// `cancel` is a signal from the agent, which means that the person has pressed Esc.
    pub async fn carry_out(&self, cancel: &CancellationToken) -> Result<Answer> {
        let variables = self.run.variables(&[&self.reply]);
        logging::init(variables.redactor());
        logging::write_to(&self.run.dir);
        let last = tokio::select! {
            biased;
            () = cancel.cancelled() => Event::Cancelled,
            () = self.until_abandoned() => Event::Cancelled,
            result = self.ask_the_policy() => match result {
                Ok(answer) => return Ok(answer),
                Err(error) => Event::Failed { message: variables.redactor().clean_error(&error) },
            },
        };
        match self.feed(&mut self.run.policy_for(&last)?, last)? {
            Next::Answer(answer) => Ok(answer),
            Next::Task(_) => Ok(Answer::default()),
        }
    }

    /// Until a newer request has ended the run, or the shell or agent above this process is gone.
    async fn until_abandoned(&self) {
        let parent = std::os::unix::process::parent_id();
        let is_open = || self.session.update(|state| self.own_run(state).is_some());
        while std::os::unix::process::parent_id() == parent && is_open().unwrap_or(false) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn ask_the_policy(&self) -> Result<Answer> {
        let (run, reply) = (self.run.clone(), self.reply.clone());
        let executor = blocking(move || Executor::new(&run, &reply)).await?;
        let mut event = executor.turn_ended(&self.reply);
        let mut policy = self.run.policy_for(&event)?;
        loop {
            match self.feed(&mut policy, event)? {
                Next::Task(task) => event = executor.carry_out(task).await?,
                Next::Answer(answer) => return Ok(answer),
            }
        }
    }

    fn own_run<'a>(&self, state: &'a mut State) -> Option<&'a mut OpenRun> {
        state.run.as_mut().filter(|run| run.dir == self.run.dir)
    }

    fn feed(&self, policy: &mut Policy, event: Event) -> Result<Next> {
        self.session.update(|state| {
            let Some(run) = self.own_run(state) else {
                return Ok(Next::Answer(Answer::default()));
            };
            // The last effect is the one to act on. Any before it is only a line of the record.
            Ok(match run.feed(policy, event)?.pop() {
                Some(Effect::Start(task)) => Next::Task(task),
                Some(Effect::Record(decision)) => {
                    let notice = Notice::of_decision(&decision);
                    Next::Answer(state.answer(decision.message, notice))
                }
                Some(Effect::End(summary)) => {
                    run.close();
                    state.run = None;
                    Next::Answer(state.answer(None, Notice::of_ending(&summary)))
                }
                _ => Next::Answer(Answer::default()),
            })
        })?
    }
}
