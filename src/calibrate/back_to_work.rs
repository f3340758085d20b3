//! Counts how often each `back-to-work-threshold` sends the agent back in labelled attached runs.
//!
//! An attached run is Foreman as a plugin in a person's own agent. There, Back to Work has the
//! judge read each reply, and sends the agent back if it promised more work or left some undone. A
//! person labels the run true if its agent deserved that, and false if not. `foreman calibrate`
//! applies each threshold to the recorded answers, and recommends the one with the fewest errors.
//! The judge is usually a small model, which answers yes/no questions about a run with
//! probabilities.

use serde::Serialize;

use super::tally::MIN_RUNS;
use crate::{model::Event, policy::ReplyClass, text::count, timeline::Timeline};

const DEFAULT_THRESHOLD: f64 = 0.5;

/// The figures of the attached runs so far.
#[derive(Serialize)]
pub(super) struct BackToWork {
    true_runs: usize,
    false_runs: usize,
    fires: Vec<SendBackFires>,
}

/// In how many runs one threshold sends the agent back.
#[derive(Serialize)]
struct SendBackFires {
    threshold: f64,
    true_fires: usize,
    false_fires: usize,
}

impl SendBackFires {
    /// A key for choosing the best threshold, in which lower is better.
    ///
    /// Sending an agent back needlessly counts as two misses. Of equals, the one nearest the
    /// default wins.
    fn rank(&self, true_runs: usize) -> impl Ord + use<> {
        let errors = 2 * self.false_fires + (true_runs - self.true_fires);
        // The distance is in tenths, because a float has no `Ord`.
        let distance = ((self.threshold - DEFAULT_THRESHOLD).abs() * 10.0).round() as u32;
        (errors, distance)
    }
}

impl Default for BackToWork {
    fn default() -> Self {
        let fires = (1..10).map(|tenths| SendBackFires {
            threshold: f64::from(tenths) / 10.0,
            true_fires: 0,
            false_fires: 0,
        });
        Self {
            true_runs: 0,
            false_runs: 0,
            fires: fires.collect(),
        }
    }
}

impl BackToWork {
    /// Adds one run to the figures, from its timeline (its record of events).
    ///
    /// Only the judge's reading of its first reply counts, since any later one follows from what
    /// the real threshold did.
    pub fn add(&mut self, timeline: &Timeline, label: bool) {
        let mut reviews = timeline.each(|event| match event {
            Event::ReplyChecked(check) => Some(&check.judgement.answers),
            _ => None,
        });
        if label {
            self.true_runs += 1;
        } else {
            self.false_runs += 1;
        }
        let Some((_, answers)) = reviews.next() else {
            return;
        };
        for fires in &mut self.fires {
            if ReplyClass::of(answers, fires.threshold)
                .sends_back_for()
                .is_none()
            {
                continue;
            }
            if label {
                fires.true_fires += 1;
            } else {
                fires.false_fires += 1;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.true_runs + self.false_runs == 0
    }

    /// The figures as a table of text, and the recommendation.
    pub fn lines(&self) -> Vec<String> {
        let (true_runs, false_runs) = (
            count(self.true_runs, "true run"),
            count(self.false_runs, "false run"),
        );
        let mut lines = vec![
            format!("Back to Work in your own agent: {true_runs}, {false_runs}."),
            "threshold  sent back, as true/false".into(),
        ];
        let rows = self.fires.iter();
        lines.extend(
            rows.map(|it| format!("{:<11.2}{}/{}", it.threshold, it.true_fires, it.false_fires)),
        );
        lines.push(match self.best() {
            Some(threshold) => {
                format!("For your foreman/config.yml:\n\nback-to-work-threshold: {threshold:.2}")
            }
            None => format!(
                "To get a recommendation, label at least {MIN_RUNS} of each with `foreman label`."
            ),
        });
        lines
    }

    /// The threshold to recommend, or `None` if there are too few runs.
    fn best(&self) -> Option<f64> {
        if self.true_runs.min(self.false_runs) < MIN_RUNS {
            return None;
        }
        let best = self
            .fires
            .iter()
            .min_by_key(|fires| fires.rank(self.true_runs))?;
        Some(best.threshold)
    }
}
