//! How high the warnings got in true and in false runs.

use serde::Serialize;

use super::replay;
use crate::{
    model::{QuestionId, QuestionKind},
    timeline::Timeline,
};

/// The part of a run that is looked at.
#[derive(Clone, Copy)]
pub(super) enum Stretch {
    WholeRun,
    AfterWarmUp,
}

/// The two figures between which a threshold would have to lie. Each has a value for each
/// [`Stretch`], in that order.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Peaks {
    highest_false: [Option<f64>; 2],
    lowest_true: [Option<f64>; 2],
}

impl Peaks {
    /// Adds the highest answer of one run that has this `label`.
    pub fn add(&mut self, label: bool, stretch: Stretch, peak: f64) {
        if label {
            let lowest = self
                .lowest_true(stretch)
                .map_or(peak, |lowest| lowest.min(peak));
            self.lowest_true[stretch as usize] = Some(lowest);
        } else {
            let highest = self
                .highest_false(stretch)
                .map_or(peak, |highest| highest.max(peak));
            self.highest_false[stretch as usize] = Some(highest);
        }
    }

    pub fn highest_false(&self, stretch: Stretch) -> Option<f64> {
        self.highest_false[stretch as usize]
    }

    pub fn lowest_true(&self, stretch: Stretch) -> Option<f64> {
        self.lowest_true[stretch as usize]
    }

    /// Whether one threshold tells the true runs from the false ones.
    pub fn separable(&self, stretch: Stretch) -> Option<bool> {
        Some(self.lowest_true(stretch)? > self.highest_false(stretch)?)
    }
}

/// The highest answer to each warning in this stretch of the run.
pub(super) fn highest_answers(timeline: &Timeline, stretch: Stretch) -> Vec<(&QuestionId, f64)> {
    let from_ms = match stretch {
        Stretch::WholeRun => 0,
        Stretch::AfterWarmUp => timeline
            .first_work_ms()
            .min(timeline.baseline_ended_ms() + replay::warm_up(timeline).millis()),
    };
    let mut highest = Vec::new();
    for question in timeline.start.questions_of(QuestionKind::Warning) {
        let assessments = timeline
            .assessments()
            .filter(|(at_ms, _)| *at_ms >= from_ms);
        let answers = assessments
            .filter_map(|(_, assessment)| assessment.judgement.answers.get(&question.id));
        highest.extend(answers.reduce(f64::max).map(|peak| (&question.id, peak)));
    }
    highest
}
