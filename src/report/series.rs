//! The judge's answers to each question over time, and small charts of them in text.
//!
//! The judge is asked the same yes/no questions at intervals in a run, and answers with
//! probabilities. Each such round is an assessment. A [`Series`] follows one question through them
//! all, for a sparkline, a Mermaid chart or a strip of `timeline.svg`.

use super::outline::Tone;
use crate::{
    model::{Question, QuestionId, QuestionKind},
    timeline::Timeline,
};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// One question's answers, one for each assessment.
pub(super) struct Series<'a> {
    pub question: &'a Question,
    pub points: Vec<Point>,
}

/// One answer, with its time since the start of the run. An `answer` of `None` is unknown.
pub(super) struct Point {
    pub at_ms: u64,
    pub answer: Option<f64>,
}

impl<'a> Series<'a> {
    /// A series for each question of the run whose events `timeline` records.
    pub fn all(timeline: &'a Timeline) -> Vec<Self> {
        timeline
            .start
            .questions
            .iter()
            .map(|question| Self::of(timeline, question))
            .collect()
    }

    fn of(timeline: &Timeline, question: &'a Question) -> Self {
        let points = timeline.assessments().map(|(at_ms, assessment)| Point {
            at_ms,
            answer: assessment.judgement.answers.get(&question.id),
        });
        Self {
            question,
            points: points.collect(),
        }
    }

    /// The latest answer, as text.
    pub fn last(&self) -> String {
        match self.points.last().and_then(|point| point.answer) {
            Some(answer) => format!("{answer:.2}"),
            None => "?".into(),
        }
    }

    /// Whether `answer` is good news: that to a gate (a condition for finishing) has to reach its
    /// threshold, and that to a warning (such as that the agent is stuck) must not.
    pub fn tone(&self, answer: Option<f64>) -> Tone {
        let (Some(answer), Some(threshold)) = (answer, self.question.threshold) else {
            return Tone::Neutral;
        };
        let is_met = answer >= threshold;
        match self.question.kind {
            QuestionKind::Gate => Tone::of(is_met),
            QuestionKind::Warning => Tone::of(!is_met),
            QuestionKind::CallsVerifier | QuestionKind::Progress => Tone::Neutral,
        }
    }

    /// The answers, thinned to at most `width`. Each is the highest of its stretch, so that no
    /// spike is hidden.
    pub fn peaks(&self, width: usize) -> Vec<Option<f64>> {
        let stretch = self.points.len().div_ceil(width).max(1);
        let stretches = self.points.chunks(stretch);
        stretches
            .map(|points| {
                points
                    .iter()
                    .filter_map(|point| point.answer)
                    .reduce(f64::max)
            })
            .collect()
    }
}

/// A bar for each probability, and a dot for each unknown one.
pub(super) fn sparkline(values: impl IntoIterator<Item = Option<f64>>) -> String {
    values
        .into_iter()
        .map(|value| value.map_or('·', bar))
        .collect()
}

fn bar(probability: f64) -> char {
    let height = (probability * BARS.len() as f64) as usize;
    BARS[height.min(BARS.len() - 1)]
}

/// Sets the Mermaid chart's height and its two colours.
const MERMAID_INIT: &str = concat!(
    r#"%%{init: {"xyChart": {"height": 240, "xAxis": {"showLabel": false}}, "#,
    r##""themeVariables": {"xyChart": {"plotColorPalette": "#1a7f37, #cf222e"}}}}%%"##,
);

/// A Mermaid block that charts `ready_to_finish` and the highest warning, with up to `width` points
/// a line. It is `None` if there are too few to draw.
pub(super) fn mermaid_chart(all: &[Series], width: usize) -> Option<String> {
    let ready = all
        .iter()
        .filter(|series| series.question.id == QuestionId::ReadyToFinish);
    let warnings = all
        .iter()
        .filter(|series| series.question.kind == QuestionKind::Warning);
    let ready = highest(ready, width)?;
    let warning = highest(warnings, width)?;
    // `xychart-beta` works in more versions of Mermaid than `xychart` does
    // (open-webui/open-webui#17117). Older ones draw no legend (mermaid-js/mermaid#5292), so the
    // title names the colours.
    let lines = [
        "```mermaid",
        MERMAID_INIT,
        "xychart-beta",
        "  title \"Ready to finish (green) and the highest warning (red)\"",
        "  y-axis 0 --> 1",
        &format!("  line [{ready}]"),
        &format!("  line [{warning}]"),
        "```\n\n",
    ];
    Some(lines.join("\n"))
}

/// The highest of the `chosen` answers at each point, separated by commas. It is `None` if there
/// are fewer than the two that a line needs.
fn highest<'a>(chosen: impl Iterator<Item = &'a Series<'a>>, width: usize) -> Option<String> {
    let lines: Vec<_> = chosen.map(|series| series.peaks(width)).collect();
    // The chart has no way to show a gap, and an unknown answer is not a zero, so it is left out.
    let peaks = (0..lines.first()?.len())
        .filter_map(|point| lines.iter().filter_map(|line| line[point]).reduce(f64::max));
    let values: Vec<_> = peaks.map(|peak| format!("{peak:.2}")).collect();
    if values.len() < 2 {
        return None;
    }
    Some(values.join(", "))
}
