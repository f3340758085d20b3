//! Counts how often the judge's warnings would act in labelled runs, under each choice of settings.
//!
//! A run that is labelled true deserved a warning, and one that is labelled false was healthy. A
//! warning, such as that the supervised agent is stuck, fires when it acts on that agent, so good
//! settings fire in the true runs and in no false one. Each run is replayed from its timeline (its
//! record of events) at every threshold, with and without two guards: the warm-up, which ignores
//! warnings at the start of a run, and confirmation, which waits for a second high answer. The
//! judge is usually a small model, which answers yes/no questions about a run with probabilities.

use indexmap::IndexMap;
use serde::Serialize;

use super::{
    back_to_work::BackToWork,
    replay::{self, Fire, Variant},
};
use crate::{
    model::{QuestionId, QuestionKind, Rule},
    text,
    timeline::Timeline,
};

/// How many runs of each label a recommendation needs. With fewer, one odd run would decide it.
pub(super) const MIN_RUNS: usize = 5;
const DEFAULT_THRESHOLD: f64 = 0.8;
/// Every combination of the guards, in the order of the report's columns.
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
    /// How high each warning got in the true and in the false runs.
    pub(super) questions: IndexMap<QuestionId, Peaks>,
    /// The same for the highest warning of each run, whichever that was.
    pub(super) overall: Peaks,
    /// For each threshold, a row with each of [`GUARDS`].
    pub(super) fires: Vec<WarningFires>,
    /// A line for each run in which some replays stay quiet where the real run acted.
    pub(super) left_the_path: Vec<String>,
    /// The figures of the runs in a person's own agent, which are counted apart.
    #[serde(skip_serializing_if = "BackToWork::is_empty")]
    pub(super) back_to_work: BackToWork,
}

/// In how many true and false runs a warning acts under one choice of settings.
///
/// A run is unknown if a warning would need a confirming answer that was never recorded.
#[derive(Clone, Copy, Serialize)]
pub(super) struct WarningFires {
    #[serde(flatten)]
    pub variant: Variant,
    pub true_fires: usize,
    pub false_fires: usize,
    pub true_unknown: usize,
    pub false_unknown: usize,
}

impl WarningFires {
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

    /// A key for choosing the best settings, in which lower is better.
    ///
    /// A healthy run stopped counts as two warnings missed, and an unknown as the worse case. Of
    /// equals, the one nearest the defaults wins.
    fn rank(&self, true_runs: usize) -> impl Ord + use<> {
        let errors = 2 * (self.false_fires + self.false_unknown) + (true_runs - self.true_fires);
        // The distance is in hundredths, because a float has no `Ord`.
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
                fires.push(WarningFires::new(Variant {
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
    /// Adds one run to the figures.
    pub(super) fn add(&mut self, timeline: &Timeline, label: Option<bool>) {
        let Some(label) = label else {
            self.unlabelled += 1;
            return;
        };
        // The label of a run in a person's own agent is about its reply, and not about warnings.
        if timeline.start.mode.is_attached() {
            self.back_to_work.add(timeline, label);
            return;
        }
        if label {
            self.true_runs += 1;
        } else {
            self.false_runs += 1;
        }
        let highest = self.add_peaks(timeline, label, Stretch::WholeRun);
        self.add_peaks(timeline, label, Stretch::AfterWarmUp);
        let mut quiet_replays = 0;
        for fires in &mut self.fires {
            // If no answer reaches the threshold, the replay can be skipped.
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

    /// Records how high each warning got in this stretch of the run, and returns the highest of
    /// all.
    fn add_peaks(&mut self, timeline: &Timeline, label: bool, stretch: Stretch) -> f64 {
        let peaks = highest_answers(timeline, stretch);
        let highest = peaks.values().copied().fold(0.0, f64::max);
        for (id, peak) in peaks {
            let question = self.questions.entry(id.clone()).or_default();
            // A true run deserved one warning, taken to be its highest. Its other answers say
            // nothing about how low a deserved warning can be.
            if !label || peak == highest {
                question.add(label, stretch, peak);
            }
        }
        self.overall.add(label, stretch, highest);
        highest
    }

    /// The settings to recommend, or `None` if there are too few runs or nothing catches a true
    /// one.
    pub(super) fn best(&self) -> Option<&WarningFires> {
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

/// A line for the report, if a judge's warning changed the course of the real run and not of every
/// replay.
fn missed_intervention(timeline: &Timeline, quiet_replays: usize) -> Option<String> {
    if quiet_replays == 0 {
        return None;
    }
    // A decision's rule names its reason. A warning that a person is needed has a rule of its own.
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

    /// Whether one threshold tells the true runs from the false ones, or `None` without both.
    pub fn separable(&self, stretch: Stretch) -> Option<bool> {
        Some(self.lowest_true(stretch)? > self.highest_false(stretch)?)
    }
}

/// The highest answer to each warning in this stretch of the run.
fn highest_answers(timeline: &Timeline, stretch: Stretch) -> IndexMap<&QuestionId, f64> {
    let from_ms = match stretch {
        Stretch::WholeRun => 0,
        // The warm-up ends with the first change or reply, or when its time is up. That time counts
        // from the end of the baseline, the run of the tests on the old code.
        Stretch::AfterWarmUp => timeline
            .first_work_ms()
            .min(timeline.baseline_ended_ms() + replay::warm_up(timeline).millis()),
    };
    let mut highest = IndexMap::new();
    for question in timeline.start.questions_of(QuestionKind::Warning) {
        let assessments = timeline
            .assessments()
            .filter(|(at_ms, _)| *at_ms >= from_ms);
        let answers = assessments
            .filter_map(|(_, assessment)| assessment.judgement.answers.get(&question.id));
        if let Some(peak) = answers.reduce(f64::max) {
            highest.insert(&question.id, peak);
        }
    }
    highest
}
