//! A calibration as text, as JSON and as a plot.

use std::fmt;

use anyhow::Result;
use askama::Template;
use serde_json::{Value, json};

use super::tally::{Calibration, FEWEST_RUNS, Fires, GUARDS};
use crate::text;

const GUARD_NAMES: [&str; 4] = ["neither", "warm-up", "confirmation", "both"];

#[derive(Template)]
#[template(path = "calibration.svg", escape = "html")]
struct Plot {
    title: String,
    panels: Vec<Panel>,
}

struct Panel {
    name: &'static str,
    /// The share of true runs, and of false runs, that fire at each threshold.
    lines: [String; 2],
}

impl Calibration {
    pub fn json(&self) -> Value {
        let mut figures = json!(self);
        figures["separable"] = json!(self.overall.separable(0));
        figures["separable_after_warm_up"] = json!(self.overall.separable(1));
        figures["recommendation"] = json!(self.best().map(|best| best.variant));
        figures
    }

    pub fn plot(&self) -> Result<String> {
        let panel = |(column, name)| {
            let line = |count: fn(&Fires) -> usize, runs: usize| {
                let fires = self.fires.iter().skip(column).step_by(GUARDS.len());
                let point = |fires: &Fires| {
                    format!(
                        "{:.0},{:.1} ",
                        (fires.variant.threshold - 0.5) * 400.0,
                        150.0 - 150.0 * count(fires) as f64 / runs.max(1) as f64
                    )
                };
                fires.map(point).collect()
            };
            Panel {
                name,
                lines: [
                    line(|fires| fires.true_fires, self.true_runs),
                    line(|fires| fires.false_fires, self.false_runs),
                ],
            }
        };
        let title = format!(
            "Runs that fire, by threshold: {} true (green), {} false (red, dashed)",
            self.true_runs, self.false_runs
        );
        Ok(Plot {
            title,
            panels: GUARD_NAMES.into_iter().enumerate().map(panel).collect(),
        }
        .render()?)
    }

    fn write_peaks(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "\n{:<20}{:<30}after warm-up", "", "whole run")?;
        writeln!(
            f,
            "{:<20}{:<15}{:<15}{:<15}lowest true",
            "warning", "highest false", "lowest true", "highest false"
        )?;
        for (id, peaks) in &self.questions {
            let cells = [
                peaks.highest_false[0],
                peaks.lowest_true[0],
                peaks.highest_false[1],
                peaks.lowest_true[1],
            ];
            let cells = cells.map(|peak| {
                format!(
                    "{:<15}",
                    peak.map_or("-".into(), |peak| format!("{peak:.2}"))
                )
            });
            writeln!(f, "{id:<20}{}", cells.concat().trim_end())?;
        }
        match (self.overall.separable(0), self.overall.separable(1)) {
            (Some(true), _) => writeln!(
                f,
                "One threshold separates the true runs from the false ones."
            ),
            (Some(false), Some(true)) => writeln!(
                f,
                "No single threshold separates them. With warm-up, one does."
            ),
            (Some(false), _) => writeln!(
                f,
                "No single threshold separates them, with warm-up or without."
            ),
            (None, _) => Ok(()),
        }
    }

    fn write_fires(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "\nFires, as true/false. +N? is unknown: the confirming answer was never recorded."
        )?;
        writeln!(
            f,
            "{:<11}{}",
            "threshold",
            GUARD_NAMES
                .map(|name| format!("{name:<16}"))
                .concat()
                .trim_end()
        )?;
        let count = |fired, unknown| {
            if unknown == 0 {
                format!("{fired}")
            } else {
                format!("{fired}+{unknown}?")
            }
        };
        let cell = |it: &Fires| {
            format!(
                "{:<16}",
                format!(
                    "{}/{}",
                    count(it.true_fires, it.true_unknown),
                    count(it.false_fires, it.false_unknown)
                )
            )
        };
        for row in self.fires.chunks(GUARDS.len()) {
            writeln!(
                f,
                "{:<11.2}{}",
                row[0].variant.threshold,
                row.iter().map(cell).collect::<String>().trim_end()
            )?;
        }
        if !self.left_the_path.is_empty() {
            writeln!(
                f,
                "\nThese replays leave the recorded path, so what would have followed is not known:"
            )?;
        }
        self.left_the_path
            .iter()
            .try_for_each(|run| writeln!(f, "  {run}"))
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (true_runs, false_runs) = (
            text::count(self.true_runs, "true run"),
            text::count(self.false_runs, "false run"),
        );
        writeln!(
            f,
            "{true_runs}, {false_runs}, {} unlabelled, {} skipped.",
            self.unlabelled,
            self.skipped.len()
        )?;
        self.skipped
            .iter()
            .try_for_each(|why| writeln!(f, "  skipped: {why}"))?;
        if self.true_runs + self.false_runs > 0 {
            self.write_peaks(f)?;
            self.write_fires(f)?;
        }
        let Some(best) = self.best() else {
            return match self.has_enough_runs() {
                true => writeln!(
                    f,
                    "\nNo threshold catches a true run, so none is recommended: try another judge."
                ),
                false => writeln!(
                    f,
                    "\nThere are too few labelled runs to recommend settings: label at least {FEWEST_RUNS} of each with `foreman label`."
                ),
            };
        };
        writeln!(
            f,
            "\nFor .github/foreman.yml. On these runs it fires on {} true and {} false:\n",
            best.true_fires, best.false_fires
        )?;
        writeln!(f, "confirm-warnings: {}", best.variant.confirm)?;
        if !best.variant.warm_up {
            writeln!(f, "warmup-seconds: 0")?;
        }
        writeln!(f, "thresholds:")?;
        self.questions
            .keys()
            .try_for_each(|id| writeln!(f, "  {id}: {:.2}", best.variant.threshold))
    }
}
