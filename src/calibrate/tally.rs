//! Counts true and false fires over labelled runs, one run at a time.

use indexmap::IndexMap;
use serde::Serialize;

use super::replay::{self, Fire, Variant};
use crate::model::QuestionId;
use crate::{model::QuestionKind, text, timeline::Timeline};

/// Of each label. With fewer, one odd run would choose the settings.
pub(super) const FEWEST_RUNS: usize = 5;
/// Whether each has warm-up, and confirmation.
pub(super) const GUARDS: [(bool, bool); 4] =
    [(false, false), (true, false), (false, true), (true, true)];

#[derive(Serialize)]
pub struct Calibration {
    pub(super) true_runs: usize,
    pub(super) false_runs: usize,
    pub(super) unlabelled: usize,
    /// Why each unreadable run was left out.
    pub skipped: Vec<String>,
    pub(super) questions: IndexMap<QuestionId, Peaks>,
    /// Over all the warnings together.
    pub(super) overall: Peaks,
    pub(super) fires: Vec<Fires>,
    /// Runs in which some replays stay quiet where the real run acted.
    pub(super) left_the_path: Vec<String>,
}

/// Each is over the whole run, and then without the warm-up.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Peaks {
    pub highest_false: [Option<f64>; 2],
    pub lowest_true: [Option<f64>; 2],
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Fires {
    #[serde(flatten)]
    pub variant: Variant,
    pub true_fires: usize,
    pub false_fires: usize,
    pub true_unknown: usize,
    pub false_unknown: usize,
}

impl Peaks {
    fn add(&mut self, label: bool, stretch: usize, peak: f64) {
        let (kept, pick): (_, fn(f64, f64) -> f64) = if label {
            (&mut self.lowest_true[stretch], f64::min)
        } else {
            (&mut self.highest_false[stretch], f64::max)
        };
        *kept = Some(kept.map_or(peak, |kept| pick(kept, peak)));
    }

    pub fn separable(&self, stretch: usize) -> Option<bool> {
        Some(self.lowest_true[stretch]? > self.highest_false[stretch]?)
    }
}

impl Default for Calibration {
    fn default() -> Self {
        let variants = (10..20).flat_map(|step| {
            GUARDS.map(|(warm_up, confirm)| Variant {
                threshold: f64::from(step) / 20.0,
                warm_up,
                confirm,
            })
        });
        Self {
            true_runs: 0,
            false_runs: 0,
            unlabelled: 0,
            skipped: Vec::new(),
            questions: IndexMap::new(),
            overall: Peaks::default(),
            fires: variants
                .map(|variant| Fires {
                    variant,
                    true_fires: 0,
                    false_fires: 0,
                    true_unknown: 0,
                    false_unknown: 0,
                })
                .collect(),
            left_the_path: Vec::new(),
        }
    }
}

impl Calibration {
    pub fn add(&mut self, timeline: &Timeline, label: Option<bool>) {
        let Some(label) = label else {
            return self.unlabelled += 1;
        };
        *(if label {
            &mut self.true_runs
        } else {
            &mut self.false_runs
        }) += 1;
        let highest = self.add_peaks(timeline, label);
        let mut quiet_in = 0;
        for fires in &mut self.fires {
            let fire = if highest < fires.variant.threshold {
                Fire::Quiet
            } else {
                replay::fire(timeline, fires.variant)
            };
            quiet_in += usize::from(fire != Fire::Fired);
            match (fire, label) {
                (Fire::Fired, true) => fires.true_fires += 1,
                (Fire::Fired, false) => fires.false_fires += 1,
                (Fire::Unknown, true) => fires.true_unknown += 1,
                (Fire::Unknown, false) => fires.false_unknown += 1,
                (Fire::Quiet, _) => {}
            }
        }
        if let Some((at, action)) = replay::first_intervention(timeline).filter(|_| quiet_in > 0) {
            let replays = text::count(quiet_in, "replay");
            self.left_the_path.push(format!(
                "{}: {action} at {} does not happen in {replays}",
                timeline.start.run,
                text::duration(at)
            ));
        }
    }

    /// Returns the run's highest warning.
    fn add_peaks(&mut self, timeline: &Timeline, label: bool) -> f64 {
        let warm_from = timeline
            .first_work_ms()
            .min(replay::warm_up(timeline).millis());
        let warnings = || {
            timeline
                .start
                .questions
                .iter()
                .filter(|question| question.kind == QuestionKind::Warning)
                .map(|question| &question.id)
        };
        let mut highest_of_all = 0.0f64;
        for (stretch, from) in [0, warm_from].into_iter().enumerate() {
            let peak = |id| {
                timeline
                    .assessments()
                    .filter(|(at, _)| *at >= from)
                    .filter_map(|(_, it)| it.judgement.answers.get(id))
                    .reduce(f64::max)
            };
            let peaks: Vec<_> = warnings().filter_map(|id| Some((id, peak(id)?))).collect();
            let highest = peaks.iter().map(|(_, peak)| *peak).fold(0.0, f64::max);
            for (id, peak) in peaks {
                let question = self.questions.entry(id.clone()).or_default();
                // A true run's warning is its highest one.
                if !label || peak == highest {
                    question.add(label, stretch, peak);
                }
            }
            self.overall.add(label, stretch, highest);
            highest_of_all = highest_of_all.max(highest);
        }
        highest_of_all
    }

    /// A healthy run stopped counts as two warnings missed, and an unknown as the worse case.
    /// Of equals, the one nearest the defaults.
    pub(super) fn best(&self) -> Option<&Fires> {
        let cost = |fires: &&Fires| {
            let Variant {
                threshold,
                warm_up,
                confirm,
            } = fires.variant;
            let errors =
                2 * (fires.false_fires + fires.false_unknown) + self.true_runs - fires.true_fires;
            (
                errors,
                !warm_up,
                !confirm,
                ((threshold - 0.8).abs() * 100.0).round() as u32,
            )
        };
        self.fires
            .iter()
            .filter(|fires| fires.true_fires > 0)
            .min_by_key(cost)
            .filter(|_| self.has_enough_runs())
    }

    pub(super) fn has_enough_runs(&self) -> bool {
        self.true_runs.min(self.false_runs) >= FEWEST_RUNS
    }
}
