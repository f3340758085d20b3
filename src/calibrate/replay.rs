//! Feeds a recorded run to the production policy, with other settings for its warnings.

use crate::{
    model::{Assessment, Event, QuestionKind, RequestId, Seconds, TurnId},
    policy::{Effect, Policy, Task},
    settings::Settings,
    timeline::Timeline,
};

/// One choice of settings for the warnings.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub(super) struct Variant {
    pub threshold: f64,
    pub warm_up: bool,
    pub confirm: bool,
}

/// Whether a judge's warning acts in a replay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fire {
    Fired,
    Quiet,
    /// A warning was pending, and the answer that would settle it was never recorded.
    Unknown,
}

/// A policy with other settings. It asks for assessments at other times than the recorded one did,
/// so each recorded answer goes to whichever request is open.
struct Replay {
    policy: Policy,
    open_request: Option<(RequestId, TurnId)>,
}

pub(super) fn fire(timeline: &Timeline, variant: Variant) -> Fire {
    let mut replay = Replay::new(timeline, variant);
    for record in &timeline.records {
        match &record.event {
            Event::Assessed(assessment) => replay.answer(record.at_ms, assessment),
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
                self.open_request = Some((order.request, order.turn));
            }
        }
    }

    fn answer(&mut self, at_ms: u64, recorded: &Assessment) {
        self.step(at_ms, &Event::Woke);
        if let Some((request, _)) = self
            .open_request
            .take_if(|(_, turn)| *turn == recorded.turn)
        {
            self.step(
                at_ms,
                &Event::Assessed(Assessment {
                    request,
                    ..recorded.clone()
                }),
            );
        }
    }
}

/// The run's own warm-up, or the usual one if it had none.
pub(super) fn warm_up(timeline: &Timeline) -> Seconds {
    let own = timeline.start.settings.warmup_seconds;
    if own.0 > 0.0 {
        own
    } else {
        Settings::default().warmup_seconds
    }
}
