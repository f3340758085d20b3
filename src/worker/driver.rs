//! Connects an adapter's protocol to its process for one turn.

use std::time::Duration;

use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until},
};

use super::{Activity, AgentRole, Request, TurnResult, Worker, adapter::Io};
use crate::{
    model::AgentError,
    process::{Child, Output, Tail},
};

/// An interrupted agent reports what the turn cost. A cancel cannot wait long for that.
const INTERRUPT_WAIT: Duration = Duration::from_millis(1000);
/// An agent saves its conversation as it exits.
const EXIT_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub enum Control {
    Steer(String),
    Stop,
}

impl Worker {
    /// Runs one turn. When it returns, no process of the turn is alive.
    pub async fn run<F: Future<Output = ()>>(
        &self,
        request: &Request,
        mut controls: mpsc::UnboundedReceiver<Control>,
        report: impl Fn(Activity) -> F,
    ) -> TurnResult {
        let mut io = Io::default();
        let (command, mut protocol) =
            self.adapter
                .start(&self.settings, &self.exec, request, &mut io);
        let mut child = match Child::spawn(command) {
            Ok(child) => child,
            Err(error) => {
                return TurnResult::Failed(
                    AgentError::Setup,
                    format!("The agent could not be started: {error}"),
                );
            }
        };
        let mut stderr = Tail::default();
        let mut result = None;
        let mut give_up_at = None;
        let mut settle_at = None;
        let mut sample_at = Instant::now();
        // The policy watches a worker for a hang, and sees nothing of a verifier.
        let patience = matches!(request.role, AgentRole::Verifier(_))
            .then(|| self.settings.idle_seconds.duration() * 3);
        let mut active_at = Instant::now();
        let result = loop {
            if io.has_news() || !io.activity.is_empty() {
                active_at = Instant::now();
            }
            if let Some(new) = io.result.take().filter(|_| result.is_none()) {
                let wait = if matches!(new, TurnResult::Replied(_)) {
                    EXIT_WAIT
                } else {
                    Duration::ZERO
                };
                (result, give_up_at) = (Some(new), Some(Instant::now() + wait));
                io.close_input = true;
            }
            settle_at = io.provisional.as_ref().map(|_| {
                settle_at.unwrap_or(Instant::now() + self.settings.idle_seconds.duration())
            });
            if !io.input.is_empty() {
                child.send(std::mem::take(&mut io.input));
            }
            if io.close_input {
                child.close_stdin();
            }
            for activity in std::mem::take(&mut io.activity) {
                report(activity).await;
            }
            tokio::select! {
                output = child.next() => match output {
                    Output::Stdout(bytes) => protocol.stdout(bytes, &mut io),
                    Output::Stderr(bytes) => {
                        stderr.push(bytes);
                        protocol.stderr(bytes, &mut io);
                    }
                    Output::Exited(exit) => {
                        let result = result.or(io.provisional.take());
                        break result.unwrap_or_else(|| protocol.exited(exit, &stderr.text()));
                    }
                },
                Some(control) = controls.recv() => match control {
                    Control::Steer(message) if result.is_none() => protocol.steer(&message, &mut io),
                    Control::Steer(_) => {}
                    Control::Stop => {
                        let answers = result.is_none() && protocol.interrupt(&mut io);
                        io.close_input = true;
                        give_up_at = Some(Instant::now() + if answers { INTERRUPT_WAIT } else { Duration::ZERO });
                        result = Some(TurnResult::Stopped);
                    }
                },
                () = at(Some(sample_at).filter(|_| io.has_news())) => {
                    io.sample();
                    sample_at = Instant::now() + self.sample_interval();
                }
                () = at(settle_at) => break result.or(io.provisional.take()).unwrap_or(TurnResult::Stopped),
                () = at(patience.filter(|_| result.is_none()).map(|patience| active_at + patience)) => {
                    break TurnResult::Failed(AgentError::Crash, "It hung, and was stopped.".into());
                }
                () = at(give_up_at) => break result.unwrap_or(TurnResult::Stopped),
            }
        };
        // A judge runs beside the worker, whose orphans are not its to end.
        if !matches!(request.role, AgentRole::Judge { .. }) {
            child.end_with_descendants().await;
        }
        io.flush();
        for activity in io.activity {
            report(activity).await;
        }
        result
    }
}

async fn at(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}
