//! `timeline.svg`: a strip for each question, with its threshold, the warm-up and each decision.

use anyhow::Result;
use askama::Template;

use super::{evidence::Tone, series::Series, status};
use crate::{model::Action, text, timeline::Timeline};

// In pixels. The template has the same figures.
const LEFT: f64 = 190.0;
const WIDTH: f64 = 680.0;
const RIGHT_MARGIN: f64 = 50.0;
const TITLE_HEIGHT: f64 = 30.0;
const STRIP_HEIGHT: f64 = 30.0;
const STRIP_GAP: f64 = 9.0;
const FIRST_LABEL_Y: f64 = 48.0;
const LABEL_ROW_HEIGHT: f64 = 15.0;

const MAX_LABEL_ROWS: usize = 5;
const MAX_DOTS: usize = 80;
const MAX_TICKS: u64 = 8;
const TICK_SECONDS: [u64; 13] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

/// What the chart's template is filled with.
#[derive(Template)]
#[template(path = "timeline.svg", escape = "html")]
struct Chart {
    title: String,
    /// Of the strips together.
    top: f64,
    bottom: f64,
    warm_up_width: f64,
    strips: Vec<Strip>,
    marks: Vec<Mark>,
    /// Each with its position and its label.
    ticks: Vec<(f64, String)>,
}

/// The row of one question.
struct Strip {
    id: String,
    top: f64,
    threshold_y: Option<f64>,
    path: String,
    dots: Vec<((f64, f64), Tone)>,
    last: String,
    last_tone: Tone,
}

/// The vertical line of one decision.
struct Mark {
    x: f64,
    /// `None` when there is no room for its label.
    label_y: Option<f64>,
    label: String,
    anchor: &'static str,
    tone: Tone,
    reason: String,
}

/// Turns a time into a horizontal position.
#[derive(Clone, Copy)]
struct TimeAxis {
    length_ms: u64,
}

impl TimeAxis {
    fn x(self, at_ms: u64) -> f64 {
        round(LEFT + WIDTH * at_ms.min(self.length_ms) as f64 / self.length_ms as f64)
    }

    fn ticks(self) -> Vec<(f64, String)> {
        let mut steps = TICK_SECONDS.into_iter().map(|seconds| seconds * 1000);
        let step = steps
            .find(|step| self.length_ms / step <= MAX_TICKS)
            .unwrap_or(self.length_ms / MAX_TICKS);
        let times = (0..=self.length_ms / step).map(|tick| tick * step);
        times
            .map(|at_ms| (self.x(at_ms), text::clock(at_ms)))
            .collect()
    }
}

pub fn svg(timeline: &Timeline) -> Result<String> {
    let axis = TimeAxis {
        length_ms: timeline.duration_ms().max(1),
    };
    let marks = marks(timeline, axis);
    let top = marks
        .iter()
        .filter_map(|mark| mark.label_y)
        .fold(TITLE_HEIGHT, f64::max)
        + 12.0;
    let mut strips = Vec::new();
    let mut next_top = top;
    for series in Series::all(timeline) {
        strips.push(strip(&series, next_top, axis));
        next_top += STRIP_HEIGHT + STRIP_GAP;
    }
    let settings = &timeline.start.settings;
    let warm_up_ms = timeline
        .first_work_ms()
        .min(timeline.baseline_ended_ms() + settings.warmup_seconds.millis());
    let job = text::one_line(&settings.job.replace('`', ""), 80);
    let chart = Chart {
        title: format!("{}: {job}", status::headline(timeline)),
        top,
        bottom: next_top - STRIP_GAP,
        warm_up_width: round(axis.x(warm_up_ms) - LEFT),
        strips,
        marks,
        ticks: axis.ticks(),
    };
    Ok(chart.render()?)
}

fn strip(series: &Series, top: f64, axis: TimeAxis) -> Strip {
    let points: Vec<_> = series
        .points
        .iter()
        .map(|point| Some((axis.x(point.at_ms), y_in_strip(top, point.answer?))))
        .collect();
    let mut path = String::new();
    // An unknown answer breaks the line.
    for line in points
        .split(Option::is_none)
        .filter(|line| !line.is_empty())
    {
        let corners: Vec<_> = line
            .iter()
            .flatten()
            .map(|(x, y)| format!("{x} {y}"))
            .collect();
        path += &format!("M{}h0", corners.join("L"));
    }
    Strip {
        id: text::one_line(series.question.id.as_str(), 28),
        top,
        threshold_y: series
            .question
            .threshold
            .map(|threshold| y_in_strip(top, threshold)),
        path,
        dots: if points.len() <= MAX_DOTS {
            let tones = series.points.iter().map(|point| series.tone(point.answer));
            let dots = points.into_iter().zip(tones);
            dots.filter_map(|(point, tone)| Some((point?, tone)))
                .collect()
        } else {
            Vec::new()
        },
        last: series.last(),
        last_tone: series.tone(series.points.last().and_then(|point| point.answer)),
    }
}

fn y_in_strip(top: f64, probability: f64) -> f64 {
    round(top + STRIP_HEIGHT * (1.0 - probability))
}

/// Each label goes in the first row that has room for it.
fn marks(timeline: &Timeline, axis: TimeAxis) -> Vec<Mark> {
    let mut row_free_from = [f64::MIN; MAX_LABEL_ROWS];
    let mut marks = Vec::new();
    for (at_ms, decision) in timeline.interventions() {
        let x = axis.x(at_ms);
        let label = decision
            .action
            .to_string()
            .replace("_WORKER", "")
            .replace("START_", "");
        let width = label.len() as f64 * 7.5 + 10.0;
        let fits_on_the_right = x + width <= LEFT + WIDTH + RIGHT_MARGIN;
        let label_left = if fits_on_the_right { x } else { x - width };
        let row = row_free_from
            .iter()
            .position(|free_from| *free_from <= label_left);
        if let Some(row) = row {
            row_free_from[row] = label_left + width;
        }
        marks.push(Mark {
            x,
            label_y: row.map(|row| FIRST_LABEL_Y + row as f64 * LABEL_ROW_HEIGHT),
            label,
            anchor: if fits_on_the_right { "start" } else { "end" },
            tone: match decision.action {
                Action::Finish => Tone::Good,
                Action::Escalate | Action::StopWorker | Action::SteerWorker => Tone::Bad,
                _ => Tone::Neutral,
            },
            reason: text::one_line(&decision.reason, 300),
        });
    }
    marks
}

fn round(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}
