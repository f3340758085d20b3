//! The one loop. It records each event, asks the policy, and carries out the effects. It decides
//! nothing.

mod parts;
mod save;
mod tasks;
mod turns;

use std::{sync::Arc, time::Duration};

use anyhow::{Error, Result};
use tokio::{
    sync::mpsc,
    task::{JoinError, JoinSet},
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

pub use self::{
    parts::{Parts, Plan},
    save::{Deliver, PATCH},
};
use self::{tasks::Fingerprint, turns::Turns};
use crate::{
    error::SetupError,
    model::{Event, Record, TreeState},
    observe::RecentActivity,
    policy::{Effect, Policy},
    process::reaper,
    timeline::TimelineWriter,
    worker::Activity,
};

/// Small, so that an agent which floods is slowed down and memory stays flat.
const INBOX: usize = 16;

enum Message {
    Event(Event),
    /// From the conversation with this number.
    Activity(usize, Activity),
    Snapshot(Fingerprint),
    Failure(Error),
}

struct Supervisor<'a> {
    parts: Arc<Parts>,
    policy: Policy,
    journal: RecentActivity,
    writer: TimelineWriter,
    on_record: &'a mut dyn FnMut(&Record),
    began: Instant,
    wake_at: Option<Instant>,
    outbox: mpsc::Sender<Message>,
    /// All but the agent's turns, which are stopped and not aborted.
    tasks: JoinSet<()>,
    assessing: Option<tokio::task::AbortHandle>,
    turns: Turns,
    last_sent: Option<Fingerprint>,
    /// The work that the gates are looking at.
    inspected: Option<TreeState>,
    cancel: CancellationToken,
    failure: Option<Error>,
    ended: bool,
}

/// Runs the job to its end, which is then in the timeline. An error is Foreman's own failure, or
/// a [`SetupError`]; the work is saved all the same.
pub async fn supervise(
    parts: Parts,
    cancel: CancellationToken,
    on_record: &mut dyn FnMut(&Record),
) -> Result<()> {
    let writer = TimelineWriter::create(&parts.run_dir).map_err(SetupError::from)?;
    crate::logging::write_to(&parts.run_dir);
    let first = Event::Started(Box::new(parts.start.clone()));
    let (outbox, mut inbox) = mpsc::channel(INBOX);
    let mut supervisor = Supervisor {
        policy: Policy::new(parts.start.clone()),
        parts: Arc::new(parts),
        journal: RecentActivity::default(),
        writer,
        on_record,
        began: Instant::now(),
        wake_at: None,
        outbox,
        tasks: JoinSet::new(),
        assessing: None,
        turns: Turns::default(),
        last_sent: None,
        inspected: None,
        cancel: cancel.clone(),
        failure: None,
        ended: false,
    };
    supervisor.feed(first);
    let mut cancelled = false;
    while !supervisor.ended {
        let wake_at = supervisor.wake_at;
        tokio::select! {
            biased;
            () = cancel.cancelled(), if !cancelled => {
                cancelled = true;
                supervisor.feed(Event::Cancelled);
            }
            Some(message) = inbox.recv() => supervisor.receive(message),
            Some(joined) = supervisor.tasks.join_next() => supervisor.joined(joined),
            () = sleep_until(wake_at.unwrap_or(supervisor.began)), if wake_at.is_some() => {
                supervisor.wake_at = None;
                supervisor.feed(Event::Woke);
            }
        }
    }
    supervisor.tasks.shutdown().await;
    reaper::kill_all().await;
    supervisor.failure.map_or(Ok(()), Err)
}

impl Supervisor<'_> {
    fn receive(&mut self, message: Message) {
        match message {
            Message::Event(event) => self.feed(event),
            Message::Activity(conversation, activity) => {
                if let Some(event) =
                    self.turns
                        .event_for(conversation, activity, &self.parts.redactor)
                {
                    self.feed(event);
                }
            }
            Message::Snapshot(fingerprint) => self.last_sent = Some(fingerprint),
            Message::Failure(error) => self.fail(error),
        }
    }

    fn joined(&mut self, joined: Result<(), JoinError>) {
        if let Some(panic) = joined.err().filter(JoinError::is_panic) {
            self.fail(panic.into());
        }
    }

    fn fail(&mut self, error: Error) {
        if self.failure.is_none() {
            let message = self.parts.redactor.clean_error(&error);
            self.failure = Some(error);
            self.feed(Event::Failed { message });
        }
    }

    /// The policy sees exactly what the timeline holds, so a replay gives the same decisions.
    fn feed(&mut self, event: Event) {
        let at_ms = self.began.elapsed().as_millis() as u64;
        let (record, mut written) = self.record(at_ms, event);
        for effect in self.policy.step(at_ms, &record.event) {
            match effect {
                Effect::Decide(decision) => {
                    let tried = self.journal.activity();
                    written = written.and(self.record(at_ms, Event::Decided(decision.clone())).1);
                    self.act(&decision, &tried);
                }
                Effect::CheckJob => self.screen(),
                Effect::Assess { ask, turn, force } => self.assess(ask, turn, force),
                Effect::CheckReply { turn, screen } => self.review(turn, screen),
                Effect::Inspect { turn, work } => self.inspect(turn, work),
                Effect::Prove { work, within_ms } => {
                    self.prove(work, Duration::from_millis(within_ms))
                }
                Effect::Save { work, outcome } => self.save(work, outcome),
                Effect::WakeAt(at_ms) => {
                    self.wake_at = Some(self.began + Duration::from_millis(at_ms))
                }
                Effect::End(ending) => {
                    written = written.and(self.record(at_ms, Event::Ended(ending)).1);
                    self.ended = true;
                }
            }
        }
        if let Err(error) = written {
            self.fail(error);
        }
    }

    fn record(&mut self, at_ms: u64, event: Event) -> (Record, Result<()>) {
        let record = Record { at_ms, event };
        let written = self.writer.append(&record);
        self.journal.add(&record);
        (self.on_record)(&record);
        (record, written)
    }

    /// Runs `task` beside the loop, and feeds its result back.
    fn spawn<F>(&mut self, task: impl FnOnce(Arc<Parts>) -> F) -> tokio::task::AbortHandle
    where
        F: Future<Output = Result<Event>> + Send + 'static,
    {
        let (task, outbox) = (task(self.parts.clone()), self.outbox.clone());
        self.tasks.spawn(async move {
            outbox
                .send(task.await.map_or_else(Message::Failure, Message::Event))
                .await
                .ok();
        })
    }
}
