//! Watches each try of the verifier, the agent that reviews the work, by the rules of `watch.rs`.
//!
//! To *steer* the verifier is to send it a message in mid-turn. One that is stopped for a hang or a
//! loop has had a try without a verdict, and the reason becomes that try's error. So the next
//! verifier is told of it, and so is the person if there is no next one. Times are milliseconds
//! since the start of the run.

use std::borrow::Cow;

use super::{
    run_state::RunState,
    warnings::Steering,
    watch::{AgentWatch, WatchOutcome},
    wording::trouble,
};
use crate::{
    model::{Actor, AgentError, Event, VerifierRun},
    secrets::Redacted,
};

/// Where the verifier's current try stands.
#[derive(Debug, Default)]
pub(super) enum VerifierWatch {
    /// No verifier runs, or its copy of the project is still being prepared. An install there may
    /// take long, and has a limit of its own.
    #[default]
    NotStarted,
    Running(Box<RunningVerifier>),
    /// It has been told to stop. `fault` is set if its provider is to blame.
    Stopping {
        why: Redacted,
        fault: Option<AgentError>,
    },
}

/// A verifier in mid-turn.
#[derive(Debug)]
pub(super) struct RunningVerifier {
    watch: AgentWatch,
    /// It is steered once in a try, whether for a hang or for a loop.
    steering: Steering,
    /// The input of the latest tool call that it began.
    latest_step: Option<Redacted>,
}

impl VerifierWatch {
    /// Takes in `event` if it is the activity of this turn's verifier, and returns whether it was.
    #[must_use]
    pub fn observe(&mut self, run: &RunState, event: &Event) -> bool {
        let verifier = Actor::verifier(run.turn);
        // The supervisor sends an empty output as it starts the agent.
        if matches!((&*self, event), (Self::NotStarted, Event::Output { by, .. }) if *by == verifier)
        {
            *self = Self::Running(Box::new(RunningVerifier {
                watch: AgentWatch::new(verifier, run.now),
                steering: Steering::NotSent,
                latest_step: None,
            }));
        }
        let Self::Running(running) = self else {
            return false;
        };
        match event {
            Event::SteerDelivered { by } if *by == verifier => {
                running.steering.note_delivered(run.now);
                return true;
            }
            Event::ToolStarted { by, input, .. } if *by == verifier => {
                running.latest_step = Some(input.clone());
            }
            _ => {}
        }
        running.watch.observe(run.now, event)
    }

    /// Steers or stops a verifier that is in trouble, and returns when to look again.
    pub fn advance(&mut self, run: &mut RunState) -> Option<u64> {
        let Self::Running(running) = self else {
            return None;
        };
        if running.watch.is_held_up_by_an_outage(run) {
            if let WatchOutcome::Wait(until) = running.watch.wait_for_the_provider(run) {
                return until;
            }
            *self = Self::Stopping {
                why: run.outage.error().cloned().unwrap_or_default(),
                fault: Some(AgentError::Outage),
            };
            return None;
        }
        let mut timers = vec![running.watch.hang_at(run)];
        for alarm in running.watch.alarms(run) {
            match running.watch.respond(run, &alarm, &mut running.steering) {
                WatchOutcome::Wait(until) => timers.extend(until),
                WatchOutcome::Stopped { .. } => {
                    let latest_step = running.latest_step.as_ref();
                    let why = trouble::why_verifier_was_stopped(&alarm.trouble, latest_step);
                    *self = Self::Stopping { why, fault: None };
                    return None;
                }
            }
        }
        timers.into_iter().filter(|at| *at > run.now).min()
    }

    /// Returns `event`, with the reason filled in if it is the end of a verifier that was stopped.
    ///
    /// The verifier may end by itself just as it is stopped. Its verdict or its failure then stands.
    pub fn explain<'a>(&self, event: &'a Event) -> Cow<'a, Event> {
        match (self, event) {
            (Self::Stopping { why, fault }, Event::VerifierEnded(ended))
                if ended.verdict.is_none() && ended.fault.is_none() =>
            {
                Cow::Owned(Event::VerifierEnded(VerifierRun {
                    error: Some(why.clone()),
                    fault: *fault,
                    ..ended.clone()
                }))
            }
            _ => Cow::Borrowed(event),
        }
    }
}
