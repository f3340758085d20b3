//! The wait for a worker that was told to stop.

use crate::{
    model::{Event, Rule},
    policy::{run_state::RunState, transition::Handled, turns},
};

/// Waiting for the worker to stop, before it or a fresh one starts. It holds why the worker was stopped.
#[derive(Debug)]
pub struct Stopping {
    pub rule: Rule,
    pub reason: String,
}

impl Stopping {
    pub fn handle(&self, run: &mut RunState, event: &Event) -> Handled {
        match event {
            // The worker may end by itself just as it is stopped.
            Event::WorkerStopped { turn }
            | Event::TurnEnded { turn, .. }
            | Event::WorkerFailed { turn, .. }
                if *turn == run.turn =>
            {
                Handled::Leave(match self.rule {
                    Rule::ProviderOutage => turns::back_off(run),
                    rule => turns::retry(run, rule, &self.reason, None),
                })
            }
            _ => Handled::Ignored,
        }
    }
}
