//! `timeline.svg`: a strip for each question, with its threshold, the warm-up and each decision.

use anyhow::Result;
use askama::Template;

use super::view::{self, Series};
use crate::{
    model::{Action, QuestionKind},
    text,
    timeline::Timeline,
};

const LEFT: f64 = 190.0;
const WIDTH: f64 = 680.0;
const STRIP: f64 = 30.0;
const GAP: f64 = 9.0;
const LABEL_ROW: f64 = 15.0;
const MAX_LABEL_ROWS: usize = 5;
const MAX_DOTS: usize = 80;

#[derive(Template)]
#[template(path = "timeline.svg", escape = "html")]
struct Chart {
    title: String,
    top: f64,
    bottom: f64,
    warm_up_width: f64,
    strips: Vec<Strip>,
    marks: Vec<Mark>,
    ticks: Vec<(f64, String)>,
}

struct Strip {
    id: String,
    class: &'static str,
    top: f64,
    threshold_y: Option<f64>,
    path: String,
    dots: Vec<(f64, f64)>,
    last: String,
}

struct Mark {
    x: f64,
    /// `None` when there is no room for its label.
    label_y: Option<f64>,
    label: String,
    anchor: &'static str,
    class: &'static str,
    reason: String,
}

pub fn svg(timeline: &Timeline) -> Result<String> {
    let length = timeline.duration_ms().max(1);
    let x = |at_ms: u64| round(LEFT + WIDTH * at_ms.min(length) as f64 / length as f64);
    let marks = marks(timeline, &x);
    let top = marks
        .iter()
        .filter_map(|mark| mark.label_y)
        .fold(30.0, f64::max)
        + 12.0;
    let series = view::series(timeline);
    let strips: Vec<_> = series
        .iter()
        .enumerate()
        .map(|(row, series)| strip(series, top + row as f64 * (STRIP + GAP), &x))
        .collect();
    let steps =
        [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600].map(|seconds| seconds * 1000);
    let step = steps
        .into_iter()
        .find(|step| length / step <= 8)
        .unwrap_or(length / 8);
    let chart = Chart {
        title: format!(
            "{}: {}",
            view::headline(timeline),
            text::one_line(&timeline.start.settings.job.replace('`', ""), 80)
        ),
        top,
        bottom: top + strips.len() as f64 * (STRIP + GAP) - GAP,
        warm_up_width: round(
            x(timeline
                .first_work_ms()
                .min(timeline.start.settings.warmup_seconds.millis()))
                - LEFT,
        ),
        strips,
        marks,
        ticks: (0..=length / step)
            .map(|tick| (x(tick * step), view::clock(tick * step)))
            .collect(),
    };
    Ok(chart.render()?)
}

fn strip(series: &Series, top: f64, x: &dyn Fn(u64) -> f64) -> Strip {
    let y = |probability: f64| round(top + STRIP * (1.0 - probability));
    let points: Vec<_> = series
        .points
        .iter()
        .map(|(at, answer)| answer.map(|answer| (x(*at), y(answer))))
        .collect();
    // An unknown answer breaks the line.
    let lines = points
        .split(Option::is_none)
        .filter(|line| !line.is_empty());
    let path = lines.map(|line| {
        format!(
            "M{}h0",
            line.iter()
                .flatten()
                .map(|(x, y)| format!("{x} {y}"))
                .collect::<Vec<_>>()
                .join("L")
        )
    });
    Strip {
        id: text::one_line(series.question.id.as_str(), 28),
        class: match series.question.kind {
            QuestionKind::Gate => "gate",
            QuestionKind::Warning => "warning",
            QuestionKind::CallsVerifier | QuestionKind::Progress => "progress",
        },
        top,
        threshold_y: series.question.threshold.map(y),
        path: path.collect(),
        dots: if points.len() <= MAX_DOTS {
            points.iter().flatten().copied().collect()
        } else {
            Vec::new()
        },
        last: series.last(),
    }
}

/// Each label goes in the first row that has room for it.
fn marks(timeline: &Timeline, x: &dyn Fn(u64) -> f64) -> Vec<Mark> {
    let mut free_from = [f64::MIN; MAX_LABEL_ROWS];
    let place = |(at, decision): (u64, &crate::model::Decision)| {
        let (x, label) = (
            x(at),
            decision
                .action
                .to_string()
                .replace("_WORKER", "")
                .replace("START_", ""),
        );
        let width = label.len() as f64 * 7.5 + 10.0;
        let (anchor, from) = if x + width > LEFT + WIDTH + 50.0 {
            ("end", x - width)
        } else {
            ("start", x)
        };
        let row = free_from.iter().position(|free| *free <= from);
        if let Some(row) = row {
            free_from[row] = from + width;
        }
        let class = match decision.action {
            Action::Finish => "gate",
            Action::Escalate | Action::StopWorker | Action::SteerWorker => "warning",
            _ => "action",
        };
        let reason = text::one_line(&decision.reason, 300);
        Mark {
            x,
            label_y: row.map(|row| 48.0 + row as f64 * LABEL_ROW),
            label,
            anchor,
            class,
            reason,
        }
    };
    timeline.interventions().map(place).collect()
}

fn round(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}
