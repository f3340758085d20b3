//! Counts true and false fires over labelled runs, one run at a time.
//!
//! A run that is labelled true deserved a warning, and one that is labelled false was healthy.

use indexmap::IndexMap;
use serde::Serialize;

use super::{
    back_to_work::BackToWork,
    label::MIN_RUNS,
    peaks::{Peaks, Stretch, highest_answers},
    replay::{self, Fire, Variant},
};
use crate::{
    model::{QuestionId, Rule},
    text,
    timeline::Timeline,
};

const DEFAULT_THRESHOLD: f64 = 0.8;
pub(super) const GUARDS: [Guards; 4] = [
    Guards {
        name: "neither",
        warm_up: false,
        confirm: false,
    },
    Guards {
        name: "warm-up",
        warm_up: true,
        confirm: false,
    },
    Guards {
        name: "confirmation",
        warm_up: false,
        confirm: true,
    },
    Guards {
        name: "both",
        warm_up: true,
        confirm: true,
    },
];

/// Which of the two protections against a false warning are on.
pub(super) struct Guards {
    pub name: &'static str,
    warm_up: bool,
    confirm: bool,
}

/// The figures of all the runs so far.
#[derive(Serialize)]
pub struct Calibration {
    pub(super) true_runs: usize,
    pub(super) false_runs: usize,
    pub(super) unlabelled: usize,
    /// Why each unreadable run was left out.
    pub(super) skipped: Vec<String>,
    pub(super) questions: IndexMap<QuestionId, Peaks>,
    /// Over all the warnings together.
    pub(super) overall: Peaks,
    /// For each threshold, a row with each of [`GUARDS`].
    pub(super) fires: Vec<Fires>,
    /// Runs in which some replays stay quiet where the real run acted.
    pub(super) left_the_path: Vec<String>,
    #[serde(skip_serializing_if = "BackToWork::is_empty")]
    pub(super) back_to_work: BackToWork,
}

/// In how many runs a warning acts under one variant.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Fires {
    #[serde(flatten)]
    pub variant: Variant,
    pub true_fires: usize,
    pub false_fires: usize,
    pub true_unknown: usize,
    pub false_unknown: usize,
}

impl Fires {
    fn new(variant: Variant) -> Self {
        Self {
            variant,
            true_fires: 0,
            false_fires: 0,
            true_unknown: 0,
            false_unknown: 0,
        }
    }

    fn count(&mut self, fire: Fire, label: bool) {
        match (fire, label) {
            (Fire::Fired, true) => self.true_fires += 1,
            (Fire::Fired, false) => self.false_fires += 1,
            (Fire::Unknown, true) => self.true_unknown += 1,
            (Fire::Unknown, false) => self.false_unknown += 1,
            (Fire::Quiet, _) => {}
        }
    }

    /// Lower is better. A healthy run stopped counts as two warnings missed, and an unknown as the
    /// worse case. Of equals, the one nearest the defaults wins.
    fn rank(&self, true_runs: usize) -> impl Ord + use<> {
        let errors = 2 * (self.false_fires + self.false_unknown) + (true_runs - self.true_fires);
        let distance = ((self.variant.threshold - DEFAULT_THRESHOLD).abs() * 100.0).round() as u32;
        (
            errors,
            !self.variant.warm_up,
            !self.variant.confirm,
            distance,
        )
    }
}

impl Default for Calibration {
    fn default() -> Self {
        let mut fires = Vec::new();
        for percent in (50..100).step_by(5) {
            let threshold = f64::from(percent) / 100.0;
            for Guards {
                warm_up, confirm, ..
            } in GUARDS
            {
                fires.push(Fires::new(Variant {
                    threshold,
                    warm_up,
                    confirm,
                }));
            }
        }
        Self {
            true_runs: 0,
            false_runs: 0,
            unlabelled: 0,
            skipped: Vec::new(),
            questions: IndexMap::new(),
            overall: Peaks::default(),
            fires,
            left_the_path: Vec::new(),
            back_to_work: BackToWork::default(),
        }
    }
}

impl Calibration {
    pub(super) fn add(&mut self, timeline: &Timeline, label: Option<bool>) {
        match label {
            Some(label) if timeline.start.mode.is_attached() => {
                return self.back_to_work.add(timeline, label);
            }
            Some(true) => self.true_runs += 1,
            Some(false) => self.false_runs += 1,
            None => self.unlabelled += 1,
        }
        let Some(label) = label else { return };
        let highest = self.add_peaks(timeline, label, Stretch::WholeRun);
        self.add_peaks(timeline, label, Stretch::AfterWarmUp);
        let mut quiet_replays = 0;
        for fires in &mut self.fires {
            let can_fire = highest >= fires.variant.threshold;
            let fire = if can_fire {
                replay::fire(timeline, fires.variant)
            } else {
                Fire::Quiet
            };
            fires.count(fire, label);
            if fire != Fire::Fired {
                quiet_replays += 1;
            }
        }
        self.left_the_path
            .extend(missed_intervention(timeline, quiet_replays));
    }

    /// Returns the highest answer to any warning.
    fn add_peaks(&mut self, timeline: &Timeline, label: bool, stretch: Stretch) -> f64 {
        let peaks = highest_answers(timeline, stretch);
        let highest = peaks.iter().map(|(_, peak)| *peak).fold(0.0, f64::max);
        for (id, peak) in peaks {
            let question = self.questions.entry(id.clone()).or_default();
            // A true run's warning is its highest one.
            if !label || peak == highest {
                question.add(label, stretch, peak);
            }
        }
        self.overall.add(label, stretch, highest);
        highest
    }

    /// The variant to recommend.
    pub(super) fn best(&self) -> Option<&Fires> {
        if !self.has_enough_runs() {
            return None;
        }
        let useful = self.fires.iter().filter(|fires| fires.true_fires > 0);
        useful.min_by_key(|fires| fires.rank(self.true_runs))
    }

    pub(super) fn has_enough_runs(&self) -> bool {
        self.true_runs.min(self.false_runs) >= MIN_RUNS
    }
}

/// Says so, if a judge's warning changed the course of the real run and not of every replay.
fn missed_intervention(timeline: &Timeline, quiet_replays: usize) -> Option<String> {
    if quiet_replays == 0 {
        return None;
    }
    let mut interventions = timeline.interventions();
    let (at_ms, decision) = interventions
        .find(|(_, decision)| matches!(decision.rule, Rule::Warning | Rule::NeedsHuman))?;
    Some(format!(
        "{}: {} at {} does not happen in {}",
        timeline.start.run,
        decision.action,
        text::duration(at_ms),
        text::count(quiet_replays, "replay")
    ))
}
