//! A calibration as text and as JSON.

use serde_json::{Value, json};

use super::{
    label::MIN_RUNS,
    peaks::Stretch::{AfterWarmUp, WholeRun},
    tally::{Calibration, Fires, GUARDS},
};
use crate::text::count;

pub fn json(calibration: &Calibration) -> Value {
    let mut figures = json!(calibration);
    figures["separable"] = json!(calibration.overall.separable(WholeRun));
    figures["separable_after_warm_up"] = json!(calibration.overall.separable(AfterWarmUp));
    figures["recommendation"] = json!(calibration.best().map(|best| best.variant));
    figures
}

pub fn text(calibration: &Calibration) -> String {
    let mut paragraphs = vec![counts(calibration)];
    if calibration.true_runs + calibration.false_runs > 0 {
        paragraphs.push(peaks(calibration));
        paragraphs.push(fires(calibration));
        paragraphs.push(left_the_path(calibration));
    }
    paragraphs.push(recommendation(calibration));
    if !calibration.back_to_work.is_empty() {
        // What comes before is about supervised runs, and may say only that there are none.
        let has_others =
            calibration.true_runs + calibration.false_runs + calibration.skipped.len() > 0;
        paragraphs.retain(|_| has_others);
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
        let figures = [WholeRun, AfterWarmUp]
            .map(|stretch| [peaks.highest_false(stretch), peaks.lowest_true(stretch)]);
        let cells = figures
            .as_flattened()
            .iter()
            .map(|peak| peak.map_or("-".into(), |peak| format!("{peak:.2}")));
        lines.push(row(&format!("{id:<20}"), 15, cells));
    }
    let overall = &calibration.overall;
    let conclusion = match (overall.separable(WholeRun), overall.separable(AfterWarmUp)) {
        (Some(true), _) => "One threshold separates the true runs from the false ones.",
        (Some(false), Some(true)) => "No single threshold separates them. With warm-up, one does.",
        (Some(false), _) => "No single threshold separates them, with warm-up or without.",
        (None, _) => return lines,
    };
    lines.push(conclusion.into());
    lines
}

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

fn fires_cell(fires: &Fires) -> String {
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
    let Some(Fires {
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
