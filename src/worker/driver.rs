//! Runs an agent's process for one turn, from a prompt to its reply. It does the I/O for each
//! agent's adapter, the code that knows its command line and protocol.
//!
//! One loop waits for the agent's output, the caller's controls (a message for the agent, or a
//! stop) and the next deadline. Output goes to the agent's [`Protocol`], which parses it and fills
//! an [`Outbox`]. From there, input goes back to the process, activity to the caller, and progress
//! to the [`Turn`] state machine, which says when the turn is over.
//!
//! The agent's text is sampled: it is collected, and reported at intervals, so that a flood of
//! output does not become a flood of events.
//!
//! The worker does the job, the verifier reviews the work, and the judge answers yes/no questions
//! about the run. Any of them may be the agent.

use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tracing::debug;

use super::{
    handle::AgentOptions,
    interface::{Activity, AgentRole, Control, TurnResult},
    protocol::{Outbox, Protocol},
    spec::{AgentSpec, Launch},
    turn::{Interrupt, Turn},
};
use crate::{
    clock,
    model::{AgentError, Exit},
    process::{Child, Output, Tail},
};

/// Runs one turn, passing each activity to `report`, and ends its processes.
pub(super) async fn run<F: Future<Output = ()>>(
    spec: &AgentSpec,
    launch: &Launch<'_>,
    mut controls: mpsc::UnboundedReceiver<Control>,
    report: impl Fn(Activity) -> F,
) -> TurnResult {
    // The protocol starts before the process, since an adapter may read files that its agent
    // changes as it starts.
    let mut driver = Driver::start(spec, launch);
    let mut child = match Child::spawn((spec.command)(launch)) {
        Ok(child) => child,
        Err(error) => {
            let message = format!("The agent could not be started: {error}");
            return TurnResult::Failed(AgentError::Setup, message);
        }
    };
    let result = loop {
        driver.advance_turn();
        driver.write_input(&mut child);
        for activity in driver.out.take_activity() {
            report(activity).await;
        }
        tokio::select! {
            output = child.next() => match output {
                Output::Stdout(bytes) => driver.on_stdout(bytes),
                Output::Stderr(bytes) => driver.on_stderr(bytes),
                Output::Exited(exit) => break driver.on_exit(exit),
            },
            Some(control) = controls.recv() => driver.on_control(control),
            () = sleep_until(driver.sample_due()) => driver.sample(),
            () = sleep_until(driver.turn.deadline()) => {
                if let Some(result) = driver.turn.on_deadline() {
                    break result;
                }
            }
        }
    };
    // Ending descendants also ends every orphan that Foreman has adopted. A judge runs beside the
    // worker, and must not end the worker's.
    if !matches!(launch.request.role, AgentRole::Judge { .. }) {
        child.end_with_descendants().await;
    }
    for activity in driver.out.finish() {
        report(activity).await;
    }
    result
}

/// All the state of a running turn, apart from its process.
struct Driver {
    protocol: Box<dyn Protocol>,
    out: Outbox,
    turn: Turn,
    /// The end of stderr, which explains an exit that the protocol does not.
    stderr: Tail,
    sample_interval: Duration,
    /// The earliest time at which text may be reported again.
    next_sample: Instant,
}

impl Driver {
    fn start(spec: &AgentSpec, launch: &Launch) -> Self {
        let now = clock::now();
        let mut out = Outbox::new(spec.package);
        Self {
            protocol: (spec.start)(launch, &mut out),
            out,
            // An agent that has replied, but may go on by itself, has as long to do so as it may
            // be silent.
            turn: Turn::new(launch.options.idle_seconds.duration()),
            stderr: Tail::default(),
            sample_interval: sample_interval(launch.options),
            next_sample: now,
        }
    }

    /// Passes on to the state machine what the protocol has reported.
    fn advance_turn(&mut self) {
        let now = clock::now();
        for progress in self.out.take_progress() {
            self.turn.on_progress(progress, now);
        }
    }

    fn write_input(&mut self, child: &mut Child) {
        let input = self.out.take_input();
        if !input.is_empty() {
            child.send(input);
        }
        // Closing its input is how an agent is told to exit, once the turn has a result.
        if self.out.is_input_closed() || !self.turn.is_open() {
            child.close_stdin();
        }
    }

    fn on_stdout(&mut self, bytes: &[u8]) {
        self.protocol.stdout(bytes, &mut self.out);
    }

    fn on_stderr(&mut self, bytes: &[u8]) {
        self.stderr.push(bytes);
        self.protocol.stderr(bytes, &mut self.out);
    }

    /// The result of the turn, given that the process has exited.
    fn on_exit(&mut self, exit: Exit) -> TurnResult {
        match self.turn.on_exit() {
            Some(result) => result,
            None => self.protocol.exited(exit, &self.stderr.text()),
        }
    }

    fn on_control(&mut self, control: Control) {
        match control {
            Control::Steer(message) if self.turn.is_open() => {
                self.protocol.steer(&message, &mut self.out);
            }
            Control::Steer(_) => debug!("dropped a steering message: the turn has ended"),
            Control::Stop if self.turn.is_open() => {
                let interrupt = self.protocol.interrupt(&mut self.out);
                debug!(?interrupt, "interrupted the agent");
                self.turn.on_stop(interrupt, clock::now());
            }
            Control::Stop => {
                debug!("stopped an agent whose turn had already ended");
                self.turn.on_stop(Interrupt::NoAnswerExpected, clock::now());
            }
        }
    }

    /// When to report the text that has been collected. `None` if there is no new output.
    fn sample_due(&self) -> Option<Instant> {
        if self.out.has_unsampled_output() {
            Some(self.next_sample)
        } else {
            None
        }
    }

    fn sample(&mut self) {
        self.out.sample();
        self.next_sample = clock::now() + self.sample_interval;
    }
}

/// The least time between two reports of text.
///
/// It is short enough that a busy agent never looks hung, and that the judge sees fresh output each
/// time that it is asked, which is at most once in `min-interval-seconds`.
fn sample_interval(options: AgentOptions) -> Duration {
    let within_idle = options.idle_seconds.duration() / 4;
    let within_assessments = options.min_interval_seconds.duration() / 2;
    within_idle
        .min(within_assessments)
        .clamp(Duration::from_millis(10), Duration::from_secs(1))
}

/// Waits until `time`, or for ever if there is none.
async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) => clock::sleep_until(time).await,
        None => std::future::pending().await,
    }
}
