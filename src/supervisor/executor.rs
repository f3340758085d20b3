//! Starts the tasks that the policy, which takes the decisions, asks for, and hands their results
//! back as events.
//!
//! The tasks run beside the supervisor's loop, which so stays free to react to a cancel or a timer.
//! Most are one future with one result. An agent's turn is different: it sends many events as it
//! works, takes messages in mid-turn, and has to be stopped in good order.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinHandle, JoinSet},
};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug_span};

use super::{
    agents::{self, TurnChannels},
    assessing, checking,
    context::RunContext,
    save,
};
use crate::{
    model::{Actor, Event},
    policy::{SaveOrder, Task},
    worker::Control,
};

/// How many of an agent's events may wait for the loop. It is small, so that an agent which floods
/// is slowed down and memory stays flat.
const QUEUED_EVENTS: usize = 16;
/// How long saving waits for an agent's turn to stop. A turn answers sooner than this, unless it is
/// still preparing the verifier's copy of the project.
const STOP_TIMEOUT: Duration = Duration::from_millis(2500);

/// Takes tasks in and gives events out. It knows what is running, and nothing about the state of
/// the run.
pub(super) struct TaskExecutor {
    context: Arc<RunContext>,
    cancel: CancellationToken,
    /// The channel for the events of an agent's turn.
    sender: mpsc::Sender<Result<Event>>,
    receiver: mpsc::Receiver<Result<Event>>,
    /// Every task but an agent's turn, which has to be stopped and cannot simply be aborted.
    tasks: JoinSet<Result<Event>>,
    /// The latest call to the judge, the model that watches the run. A newer call replaces it.
    assessment: Option<AbortHandle>,
    turn: Option<RunningTurn>,
}

/// The latest turn of an agent: the worker that does the job, or the verifier that reviews it.
struct RunningTurn {
    agent: Actor,
    controls: mpsc::UnboundedSender<Control>,
    task: JoinHandle<()>,
}

impl TaskExecutor {
    pub fn new(context: Arc<RunContext>, cancel: CancellationToken) -> Self {
        let (sender, receiver) = mpsc::channel(QUEUED_EVENTS);
        Self {
            context,
            cancel,
            sender,
            receiver,
            tasks: JoinSet::new(),
            assessment: None,
            turn: None,
        }
    }

    /// Starts `task`, and returns at once. The results come from [`Self::next_event`].
    pub fn start(&mut self, task: Task) {
        let name: &str = (&task).into();
        let _span = debug_span!("effect", name).entered();
        tracing::debug!("started");
        let context = self.context.clone();
        match task {
            Task::RunWorker(order) => {
                self.spawn_turn(Actor::worker(order.turn), |channels| {
                    agents::run_worker(context, order, channels)
                });
            }
            Task::TryVerifier { turn, allowance } => {
                self.spawn_turn(Actor::verifier(turn), |channels| {
                    agents::try_verifier(context, allowance, channels)
                });
            }
            Task::RunVerifier(order) => {
                self.spawn_turn(Actor::verifier(order.turn), |channels| {
                    agents::run_verifier(context, *order, channels)
                });
            }
            Task::Steer { agent, message } => self.control(agent, Control::Steer(message)),
            Task::Stop(agent) => self.control(agent, Control::Stop),
            Task::Assess(order) => self.replace_assessment(assessing::assess(context, order)),
            Task::CheckJob
            | Task::CheckReply { .. }
            | Task::WriteInstruction(_)
            | Task::RunBaseline { .. }
            | Task::Inspect { .. }
            | Task::Prove { .. }
            | Task::RunProbes { .. } => self.spawn(checking::check(context, task)),
            Task::Save(order) => self.stop_all_and_save(order),
        }
    }

    /// Waits for the next result. An error is Foreman's own failure. Safe to cancel.
    pub async fn next_event(&mut self) -> Result<Event> {
        loop {
            // A task's result comes before activity, so that a flood of output cannot hold it back.
            tokio::select! {
                biased;
                // Counts of tokens and failed model calls come before the end of a turn, which they
                // may explain.
                Some(event) = self.context.ledger.next_event() => return Ok(event),
                // A refusal is a host that the restricted network did not let a program reach.
                Some(event) = self.context.next_refusal() => return Ok(event),
                Some(joined) = self.tasks.join_next() => match joined {
                    Ok(result) => return result,
                    Err(error) if error.is_panic() => return Err(error.into()),
                    Err(_) => tracing::debug!("dropped an assessment that a newer one replaced"),
                },
                Some(result) = self.receiver.recv() => return result,
            }
        }
    }

    /// Aborts the tasks that are still running, and waits until they have ended.
    pub async fn shut_down(&mut self) {
        self.tasks.shutdown().await;
    }

    fn spawn(&mut self, task: impl Future<Output = Result<Event>> + Send + 'static) {
        self.tasks.spawn(task.in_current_span());
    }

    fn replace_assessment(&mut self, task: impl Future<Output = Result<Event>> + Send + 'static) {
        let handle = self.tasks.spawn(task.in_current_span());
        if let Some(outdated) = self.assessment.replace(handle) {
            outdated.abort();
        }
    }

    /// Starts an agent's turn. Its last event follows all its activity, because both go through one
    /// channel.
    fn spawn_turn<F>(&mut self, agent: Actor, run: impl FnOnce(TurnChannels) -> F)
    where
        F: Future<Output = Result<Event>> + Send + 'static,
    {
        // The ledger, which counts tokens, reports failed model calls for this turn from here on.
        self.context.ledger.begin_turn(agent.turn);
        let (controls, control_receiver) = mpsc::unbounded_channel();
        let sender = self.sender.clone();
        let channels = TurnChannels {
            agent,
            controls: control_receiver,
            events: sender.clone(),
        };
        let running =
            tokio::spawn(run(channels).instrument(debug_span!("turn", number = agent.turn.0)));
        // A second task waits for the first, so that a panic becomes a result and the loop is not
        // left waiting.
        let task = tokio::spawn(async move {
            let result = running.await.unwrap_or_else(|panic| Err(panic.into()));
            // This fails only if the run is over, and nobody wants the result.
            sender.send(result).await.ok();
        });
        self.turn = Some(RunningTurn {
            agent,
            controls,
            task,
        });
    }

    /// Passes `control` to the turn of `agent`. That turn may just have ended by itself.
    fn control(&self, agent: Actor, control: Control) {
        let is_sent = match &self.turn {
            Some(turn) if turn.agent == agent => turn.controls.send(control).is_ok(),
            _ => false,
        };
        if !is_sent {
            tracing::debug!("no turn is running");
        }
    }

    /// Stops everything that could still change the files, and then saves the work.
    fn stop_all_and_save(&mut self, order: SaveOrder) {
        let turn = self.turn.take();
        if let Some(turn) = &turn {
            // This fails if the turn has already ended.
            turn.controls.send(Control::Stop).ok();
        }
        let mut tasks = std::mem::take(&mut self.tasks);
        let stop_all = async move {
            tasks.shutdown().await;
            if let Some(turn) = turn {
                // If the turn does not stop in time, saving goes on and kills its processes.
                tokio::time::timeout(STOP_TIMEOUT, turn.task).await.ok();
            }
        };
        self.spawn(save::save(
            self.context.clone(),
            order,
            stop_all,
            self.cancel.clone(),
        ));
    }
}
