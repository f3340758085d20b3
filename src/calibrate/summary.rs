//! Shows a calibration as text, as JSON and as an SVG plot, for `foreman calibrate`.
//!
//! A calibration counts the runs in which a judge's warning would fire, that is, act on the
//! supervised agent. A true run deserved one, and a false run was healthy. The counts are for each
//! threshold and each choice of guards: the warm-up, which ignores early warnings, and confirmation
//! by a second answer. The judge is usually a small model, which answers yes/no questions about a
//! run with probabilities.

use anyhow::Result;
use askama::Template;
use serde_json::{Value, json};

use super::tally::{
    Calibration, GUARDS, MIN_RUNS,
    Stretch::{AfterWarmUp, WholeRun},
    WarningFires,
};
use crate::text::count;

/// All the figures, with the conclusions that the text draws from them.
pub fn json(calibration: &Calibration) -> Value {
    let mut figures = json!(calibration);
    figures["separable"] = json!(calibration.overall.separable(WholeRun));
    figures["separable_after_warm_up"] = json!(calibration.overall.separable(AfterWarmUp));
    figures["recommendation"] = json!(calibration.best().map(|best| best.variant));
    figures
}

/// The figures as tables, and then the settings to paste.
pub fn text(calibration: &Calibration) -> String {
    let mut paragraphs = vec![counts(calibration)];
    if calibration.true_runs + calibration.false_runs > 0 {
        paragraphs.push(peaks(calibration));
        paragraphs.push(fires(calibration));
        paragraphs.push(left_the_path(calibration));
    }
    paragraphs.push(recommendation(calibration));
    if !calibration.back_to_work.is_empty() {
        // These figures are for runs of a plugin in a person's own agent. What comes before is
        // about all other runs, and is dropped if it would say only that there are none.
        let has_others =
            calibration.true_runs + calibration.false_runs + calibration.skipped.len() > 0;
        if !has_others {
            paragraphs.clear();
        }
        paragraphs.push(calibration.back_to_work.lines());
    }
    paragraphs.retain(|lines| !lines.is_empty());
    let paragraphs: Vec<_> = paragraphs.iter().map(|lines| lines.join("\n")).collect();
    paragraphs.join("\n\n")
}

fn counts(calibration: &Calibration) -> Vec<String> {
    let mut lines = vec![format!(
        "{}, {}, {} unlabelled, {} skipped.",
        count(calibration.true_runs, "true run"),
        count(calibration.false_runs, "false run"),
        calibration.unlabelled,
        calibration.skipped.len()
    )];
    lines.extend(
        calibration
            .skipped
            .iter()
            .map(|why| format!("  skipped: {why}")),
    );
    lines
}

/// The table of how high each warning got, and whether one threshold separates the runs.
fn peaks(calibration: &Calibration) -> Vec<String> {
    let mut lines = vec![
        row(&format!("{:<20}", ""), 30, ["whole run", "after warm-up"]),
        row(
            &format!("{:<20}", "warning"),
            15,
            ["highest false", "lowest true"].repeat(2),
        ),
    ];
    for (id, peaks) in &calibration.questions {
        let figures = [
            peaks.highest_false(WholeRun),
            peaks.lowest_true(WholeRun),
            peaks.highest_false(AfterWarmUp),
            peaks.lowest_true(AfterWarmUp),
        ];
        let cells = figures
            .iter()
            .map(|peak| peak.map_or("-".into(), |peak| format!("{peak:.2}")));
        lines.push(row(&format!("{id:<20}"), 15, cells));
    }
    let overall = &calibration.overall;
    let conclusion = match (overall.separable(WholeRun), overall.separable(AfterWarmUp)) {
        (Some(true), _) => "One threshold separates the true runs from the false ones.",
        (Some(false), Some(true)) => "No single threshold separates them. With warm-up, one does.",
        (Some(false), _) => "No single threshold separates them, with warm-up or without.",
        // Without runs of both labels there is nothing to conclude.
        (None, _) => return lines,
    };
    lines.push(conclusion.into());
    lines
}

/// The table of fires, with a row for each threshold and a column for each choice of guards.
fn fires(calibration: &Calibration) -> Vec<String> {
    let mut lines = vec![
        "Fires, as true/false. +N? is unknown: the confirming answer was never recorded.".into(),
        row(
            &format!("{:<11}", "threshold"),
            16,
            GUARDS.map(|guards| guards.name),
        ),
    ];
    for variants in calibration.fires.chunks(GUARDS.len()) {
        let threshold = format!("{:<11.2}", variants[0].variant.threshold);
        lines.push(row(&threshold, 16, variants.iter().map(fires_cell)));
    }
    lines
}

fn fires_cell(fires: &WarningFires) -> String {
    let in_true_runs = with_unknown(fires.true_fires, fires.true_unknown);
    let in_false_runs = with_unknown(fires.false_fires, fires.false_unknown);
    format!("{in_true_runs}/{in_false_runs}")
}

fn with_unknown(fired: usize, unknown: usize) -> String {
    if unknown == 0 {
        fired.to_string()
    } else {
        format!("{fired}+{unknown}?")
    }
}

/// The runs in which a warning really acted, but would not under some of the settings.
fn left_the_path(calibration: &Calibration) -> Vec<String> {
    if calibration.left_the_path.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![
        "These replays leave the recorded path, so what would have followed is not known:".into(),
    ];
    lines.extend(
        calibration
            .left_the_path
            .iter()
            .map(|run| format!("  {run}")),
    );
    lines
}

fn recommendation(calibration: &Calibration) -> Vec<String> {
    if !calibration.has_enough_runs() {
        return vec![format!(
            "There are too few labelled runs to recommend settings: label at least {MIN_RUNS} of \
             each with `foreman label`."
        )];
    }
    let Some(WarningFires {
        variant,
        true_fires,
        false_fires,
        ..
    }) = calibration.best()
    else {
        return vec![
            "No threshold catches a true run, so none is recommended: try another judge.".into(),
        ];
    };
    let mut lines = vec![
        format!(
            "For .github/foreman.yml. On these runs it fires on {true_fires} true and {false_fires} false:\n"
        ),
        format!("confirm-warnings: {}", variant.confirm),
    ];
    if !variant.warm_up {
        lines.push("warmup-seconds: 0".into());
    }
    lines.push("thresholds:".into());
    lines.extend(
        calibration
            .questions
            .keys()
            .map(|id| format!("  {id}: {:.2}", variant.threshold)),
    );
    lines
}

/// A line of a table: its first column as it is, and then each cell in `width` characters.
fn row(first: &str, width: usize, cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let cells: String = cells
        .into_iter()
        .map(|cell| format!("{:<width$}", cell.as_ref()))
        .collect();
    format!("{first}{cells}").trim_end().to_owned()
}

// These place a point in the plot, in pixels. `templates/calibration.svg` has the same figures. The
// unit is a probability of 1, and the x axis starts at the lowest threshold.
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

/// The plot for one choice of guards. Its two lines are SVG points: the share of the true and of
/// the false runs that fire at each threshold.
#[derive(Default)]
struct Panel {
    name: &'static str,
    true_runs: String,
    false_runs: String,
}

/// The fires as an SVG plot, with a panel for each choice of guards.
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
