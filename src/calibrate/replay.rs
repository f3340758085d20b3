//! Feeds a recorded run to the real policy, with other settings for its warnings.
//!
//! The policy takes every decision from events alone, so a run's timeline (its record of events) is
//! enough to ask what other settings would have done. A warning is a high answer from the judge,
//! such as that the agent is stuck, and an assessment is one round of its answers. A replay has
//! only the answers that were recorded, and calls no judge. The judge is usually a small model,
//! which answers yes/no questions about a run with probabilities.

use crate::{
    model::{Assessment, Event, QuestionKind, RequestId, Seconds, TurnId},
    policy::{Effect, Policy, Task},
    settings::Settings,
    timeline::Timeline,
};

/// One choice of settings for the warnings.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub(super) struct Variant {
    /// The probability from which an answer is high.
    pub threshold: f64,
    /// Whether warnings are ignored at the start of the run.
    pub warm_up: bool,
    /// Whether a warning needs two high answers in a row.
    pub confirm: bool,
}

/// Whether a judge's warning acts in a replay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fire {
    Fired,
    Quiet,
    /// A warning was pending after one high answer, and the next was never recorded.
    Unknown,
}

/// A policy with other settings. It asks for assessments at other times than the recorded one did,
/// so each recorded answer goes to whichever request is open.
struct Replay {
    policy: Policy,
    open_request: Option<OpenRequest>,
}

/// A request for the judge's answers that the replayed policy is waiting on.
struct OpenRequest {
    id: RequestId,
    /// The agent's turn, from a prompt to its reply, that the request is about.
    turn: TurnId,
}

/// Replays `timeline` under `variant`, as far as the first warning that acts.
pub(super) fn fire(timeline: &Timeline, variant: Variant) -> Fire {
    let mut replay = Replay::new(timeline, variant);
    for record in &timeline.records {
        match &record.event {
            Event::Assessed(assessment) => replay.answer(record.at_ms, assessment),
            // Each of these closed a request of the recorded policy without an answer, and must not
            // close one of the replay.
            Event::Unchanged { .. } | Event::SnapshotFailed { .. } => {}
            event => replay.step(record.at_ms, event),
        }
        if replay.policy.has_confirmed_a_warning() {
            return Fire::Fired;
        }
    }
    if replay.policy.has_a_pending_warning() {
        Fire::Unknown
    } else {
        Fire::Quiet
    }
}

impl Replay {
    fn new(timeline: &Timeline, variant: Variant) -> Self {
        let mut start = timeline.start.clone();
        for question in &mut start.questions {
            if question.kind == QuestionKind::Warning {
                question.threshold = Some(variant.threshold);
            }
        }
        start.settings.confirm_warnings = variant.confirm;
        start.settings.warmup_seconds = if variant.warm_up {
            warm_up(timeline)
        } else {
            Seconds(0.0)
        };
        Self {
            policy: Policy::new(start),
            open_request: None,
        }
    }

    fn step(&mut self, at_ms: u64, event: &Event) {
        for effect in self.policy.step(at_ms, event) {
            if let Effect::Start(Task::Assess(order)) = effect {
                self.open_request = Some(OpenRequest {
                    id: order.request,
                    turn: order.turn,
                });
            }
        }
    }

    /// Gives the policy a recorded answer, if it is waiting for one about the same turn.
    fn answer(&mut self, at_ms: u64, recorded: &Assessment) {
        // The policy is woken first, so that it asks for an assessment if one is due.
        self.step(at_ms, &Event::Woke);
        if let Some(open) = self.open_request.take_if(|open| open.turn == recorded.turn) {
            self.step(
                at_ms,
                &Event::Assessed(Assessment {
                    request: open.id,
                    ..recorded.clone()
                }),
            );
        }
    }
}

/// How long warnings are ignored at the start: the run's own time, or the usual one if it had none.
pub(super) fn warm_up(timeline: &Timeline) -> Seconds {
    let own = timeline.start.settings.warmup_seconds;
    if own.0 > 0.0 {
        own
    } else {
        Settings::default().warmup_seconds
    }
}
