//! A calibration as an SVG plot, with a panel for each choice of guards.

use anyhow::Result;
use askama::Template;

use super::tally::{Calibration, GUARDS};

// In pixels. The template has the same figures.
const PANEL_HEIGHT: f64 = 150.0;
const PIXELS_PER_UNIT: f64 = 400.0;
const LOWEST_THRESHOLD: f64 = 0.5;

/// What the plot's template is filled with.
#[derive(Template)]
#[template(path = "calibration.svg", escape = "html")]
struct Plot {
    title: String,
    panels: Vec<Panel>,
}

/// Two lines, as SVG points: the share of runs that fire at each threshold.
#[derive(Default)]
struct Panel {
    name: &'static str,
    true_runs: String,
    false_runs: String,
}

pub fn plot(calibration: &Calibration) -> Result<String> {
    let Calibration {
        true_runs,
        false_runs,
        ..
    } = *calibration;
    let mut panels = GUARDS.map(|guards| Panel {
        name: guards.name,
        ..Panel::default()
    });
    for row in calibration.fires.chunks(GUARDS.len()) {
        for (panel, fires) in panels.iter_mut().zip(row) {
            panel.true_runs += &point(fires.variant.threshold, fires.true_fires, true_runs);
            panel.false_runs += &point(fires.variant.threshold, fires.false_fires, false_runs);
        }
    }
    let title = format!(
        "Runs that fire, by threshold: {true_runs} true (green), {false_runs} false (red, dashed)"
    );
    Ok(Plot {
        title,
        panels: panels.into(),
    }
    .render()?)
}

fn point(threshold: f64, fired: usize, runs: usize) -> String {
    let x = (threshold - LOWEST_THRESHOLD) * PIXELS_PER_UNIT;
    let y = PANEL_HEIGHT - PANEL_HEIGHT * fired as f64 / runs.max(1) as f64;
    format!("{x:.0},{y:.1} ")
}
