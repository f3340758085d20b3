//! `timeline.svg`: a chart of the judge's answers over a run.
//!
//! Each question has a horizontal strip, in which its probability runs from 0 to 1, with its
//! threshold as a dashed line. Each decision of Foreman's that did something, such as to stop the
//! agent, is a vertical line across them all. The warm-up, the start of the run in which warnings
//! (such as that the agent is stuck) are ignored, is shaded. This file computes the positions, and
//! `templates/timeline.svg` draws them. The judge is usually a small model, which answers yes/no
//! questions about a run with probabilities.

use anyhow::Result;
use askama::Template;

use super::{outline::Tone, series::Series, status};
use crate::{model::Action, text, timeline::Timeline};

// These are in pixels, and the template has the same figures. `LEFT` and `WIDTH` are those of the
// strips.
const LEFT: f64 = 190.0;
const WIDTH: f64 = 680.0;
const RIGHT_MARGIN: f64 = 50.0;
const TITLE_HEIGHT: f64 = 30.0;
const STRIP_HEIGHT: f64 = 30.0;
const STRIP_GAP: f64 = 9.0;
const FIRST_LABEL_Y: f64 = 48.0;
const LABEL_ROW_HEIGHT: f64 = 15.0;

const MAX_LABEL_ROWS: usize = 5;
/// A strip with more answers than this has only its line.
const MAX_DOTS: usize = 80;
const MAX_TICKS: u64 = 8;
/// The round intervals that the time axis may be labelled in.
const TICK_SECONDS: [u64; 13] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

/// What the chart's template is filled with.
#[derive(Template)]
#[template(path = "timeline.svg", escape = "html")]
struct Chart {
    title: String,
    /// The top of the first strip.
    top: f64,
    /// The bottom of the last strip.
    bottom: f64,
    warm_up_width: f64,
    strips: Vec<Strip>,
    marks: Vec<DecisionMark>,
    ticks: Vec<Tick>,
}

/// The row of one question.
struct Strip {
    id: String,
    top: f64,
    threshold_y: Option<f64>,
    /// The line through the answers, as SVG path data.
    path: String,
    dots: Vec<Dot>,
    /// The latest answer, which is written to the right of the strip.
    last: String,
    /// Whether that answer is good news, which gives it its colour.
    last_tone: Tone,
}

/// One known answer in a strip.
#[derive(Clone, Copy)]
struct Dot {
    x: f64,
    y: f64,
    tone: Tone,
}

/// A time that is written under the strips.
struct Tick {
    x: f64,
    label: String,
}

/// The vertical line of one decision.
struct DecisionMark {
    x: f64,
    /// Where its label is, or `None` when there is no room for one.
    label_y: Option<f64>,
    label: String,
    /// The label's SVG `text-anchor`: `start` to the right of the line, or `end` to its left.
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

    fn ticks(self) -> Vec<Tick> {
        let mut steps = TICK_SECONDS.into_iter().map(|seconds| seconds * 1000);
        let step = steps
            .find(|step| self.length_ms / step <= MAX_TICKS)
            .unwrap_or(self.length_ms / MAX_TICKS);
        let times = (0..=self.length_ms / step).map(|tick| tick * step);
        times
            .map(|at_ms| Tick {
                x: self.x(at_ms),
                label: text::clock(at_ms),
            })
            .collect()
    }
}

/// Renders the chart of the run whose events `timeline` records.
pub fn svg(timeline: &Timeline) -> Result<String> {
    let axis = TimeAxis {
        length_ms: timeline.duration_ms().max(1),
    };
    let marks = marks(timeline, axis);
    // The strips begin below the lowest row of labels.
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
    // The warm-up ends with the first change or reply, or when its time is up. That time counts
    // from the end of the baseline, the run of the tests on the old code.
    let warm_up_ms = timeline
        .first_work_ms()
        .min(timeline.baseline_ended_ms() + settings.warmup_seconds.millis());
    let job = text::one_line(&settings.job.replace('`', ""), 80);
    let chart = Chart {
        title: format!("{}: {job}", status::outcome(timeline)),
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
        .map(|point| {
            Some(Dot {
                x: axis.x(point.at_ms),
                y: y_in_strip(top, point.answer?),
                tone: series.tone(point.answer),
            })
        })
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
            .map(|dot| format!("{} {}", dot.x, dot.y))
            .collect();
        // With its round cap, the step of no length shows a line that has only one point.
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
            points.into_iter().flatten().collect()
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

/// A mark for each decision that did something. Each label goes in the first row that has room for
/// it.
fn marks(timeline: &Timeline, axis: TimeAxis) -> Vec<DecisionMark> {
    // For each row, this is the x at which its last label ends.
    let mut row_free_from = [f64::MIN; MAX_LABEL_ROWS];
    let mut marks = Vec::new();
    for (at_ms, decision) in timeline.interventions() {
        let x = axis.x(at_ms);
        let label = decision
            .action
            .to_string()
            .replace("_WORKER", "")
            .replace("START_", "");
        // The font is not known, so the width is an estimate: 7.5 pixels a character, and a gap.
        let width = label.len() as f64 * 7.5 + 10.0;
        let fits_on_the_right = x + width <= LEFT + WIDTH + RIGHT_MARGIN;
        let label_left = if fits_on_the_right { x } else { x - width };
        let row = row_free_from
            .iter()
            .position(|free_from| *free_from <= label_left);
        if let Some(row) = row {
            row_free_from[row] = label_left + width;
        }
        marks.push(DecisionMark {
            x,
            label_y: row.map(|row| FIRST_LABEL_Y + row as f64 * LABEL_ROW_HEIGHT),
            label,
            anchor: if fits_on_the_right { "start" } else { "end" },
            tone: match decision.action {
                Action::Finish => Tone::Good,
                Action::Escalate
                | Action::StopWorker
                | Action::SteerWorker
                | Action::StopVerifier
                | Action::SteerVerifier => Tone::Bad,
                _ => Tone::Neutral,
            },
            reason: text::one_line(&decision.reason, 300),
        });
    }
    marks
}

/// Rounds to a tenth of a pixel.
fn round(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}
