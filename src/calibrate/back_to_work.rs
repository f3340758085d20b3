//! Counts how often each `back-to-work-threshold` sends the agent back in labelled attached runs.
//!
//! Such a run is labelled true if its agent deserved to be sent back, and false if not.

use serde::Serialize;

use super::label::MIN_RUNS;
use crate::{model::Event, policy::ReplyClass, text::count, timeline::Timeline};

const DEFAULT_THRESHOLD: f64 = 0.5;

/// The figures of the attached runs so far.
#[derive(Serialize)]
pub(super) struct BackToWork {
    true_runs: usize,
    false_runs: usize,
    fires: Vec<Fires>,
}

/// In how many runs one threshold sends the agent back.
#[derive(Serialize)]
struct Fires {
    threshold: f64,
    true_fires: usize,
    false_fires: usize,
}

impl Default for BackToWork {
    fn default() -> Self {
        let fires = (1..10).map(|tenths| Fires {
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
    /// Only the first review counts, since any later one follows from what the real threshold did.
    pub fn add(&mut self, timeline: &Timeline, label: bool) {
        let mut reviews = timeline.each(|event| match event {
            Event::ReplyChecked(check) => Some(&check.judgement.answers),
            _ => None,
        });
        let first = reviews.next().map(|(_, answers)| answers);
        self.true_runs += usize::from(label);
        self.false_runs += usize::from(!label);
        for fires in &mut self.fires {
            let class = first.map(|answers| ReplyClass::of(answers, fires.threshold));
            if class.and_then(ReplyClass::sends_back_for).is_some() {
                fires.true_fires += usize::from(label);
                fires.false_fires += usize::from(!label);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.true_runs + self.false_runs == 0
    }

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

    /// A needless message counts as two that were missed. Of equals, the one nearest the default wins.
    fn best(&self) -> Option<f64> {
        let rank = |fires: &&Fires| {
            let errors = 2 * fires.false_fires + (self.true_runs - fires.true_fires);
            (
                errors,
                ((fires.threshold - DEFAULT_THRESHOLD).abs() * 10.0).round() as u32,
            )
        };
        let has_enough = self.true_runs.min(self.false_runs) >= MIN_RUNS;
        self.fires
            .iter()
            .min_by_key(rank)
            .filter(|_| has_enough)
            .map(|it| it.threshold)
    }
}
