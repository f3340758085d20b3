//! Feeds a recorded run to the production policy, as it was set or with other settings.

use crate::model::Seconds;
use crate::{
    model::{Action, Assessment, Event, QuestionKind, RequestId, Rule, TurnId},
    policy::{Effect, Policy, Task},
    settings::Settings,
    timeline::Timeline,
};

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Variant {
    pub threshold: f64,
    pub warm_up: bool,
    pub confirm: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fire {
    Fired,
    Quiet,
    /// A warning was pending, and the answer that would settle it was never recorded.
    Unknown,
}

/// Whether a judge's warning acts in this run under `variant`.
pub fn fire(timeline: &Timeline, variant: Variant) -> Fire {
    let mut start = timeline.start.clone();
    let warnings = start
        .questions
        .iter_mut()
        .filter(|question| question.kind == QuestionKind::Warning);
    warnings.for_each(|question| question.threshold = Some(variant.threshold));
    start.settings.confirm_warnings = variant.confirm;
    start.settings.warmup_seconds = if variant.warm_up {
        warm_up(timeline)
    } else {
        Seconds(0.0)
    };
    let mut policy = Policy::new(start);
    let mut asked = None;
    for record in &timeline.records {
        let mut step = |event: &Event, asked: &mut Option<(RequestId, TurnId)>| {
            for effect in policy.step(record.at_ms, event) {
                if let Effect::Start(Task::Assess(order)) = effect {
                    *asked = Some((order.request, order.turn));
                }
            }
        };
        // Other settings ask at other times, so a recorded answer goes to whichever request is open.
        match &record.event {
            Event::Assessed(assessment) => {
                step(&Event::Woke, &mut asked);
                if let Some((request, _)) = asked.take_if(|(_, turn)| *turn == assessment.turn) {
                    step(
                        &Event::Assessed(Assessment {
                            request,
                            ..assessment.clone()
                        }),
                        &mut asked,
                    );
                }
            }
            Event::Unchanged { .. } | Event::SnapshotFailed { .. } => {}
            event => step(event, &mut asked),
        }
        if policy.has_confirmed_a_warning() {
            return Fire::Fired;
        }
    }
    if policy.has_a_pending_warning() {
        Fire::Unknown
    } else {
        Fire::Quiet
    }
}

/// The run's own warm-up, or the usual one if it had none.
pub fn warm_up(timeline: &Timeline) -> Seconds {
    Some(timeline.start.settings.warmup_seconds)
        .filter(|seconds| seconds.0 > 0.0)
        .unwrap_or_else(|| Settings::default().warmup_seconds)
}

/// When a judge's warning first changed the course of the recorded run.
pub fn first_intervention(timeline: &Timeline) -> Option<(u64, Action)> {
    let mut interventions = timeline.interventions();
    interventions
        .find(|(_, decision)| matches!(decision.rule, Rule::Warning | Rule::NeedsHuman))
        .map(|(at, decision)| (at, decision.action))
}
