//! The judge's answers to each question over time.

use super::evidence::Tone;
use crate::{
    model::{Question, QuestionKind},
    timeline::Timeline,
};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// One question's answers, one for each assessment.
pub(super) struct Series<'a> {
    pub question: &'a Question,
    pub points: Vec<Point>,
}

/// One answer. `None` is unknown.
pub(super) struct Point {
    pub at_ms: u64,
    pub answer: Option<f64>,
}

impl<'a> Series<'a> {
    /// For each question of the run.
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

    /// Whether `answer` is good news: a gate's has to reach its threshold, and a warning's must not.
    pub fn tone(&self, answer: Option<f64>) -> Tone {
        let is_met = answer
            .zip(self.question.threshold)
            .map(|(answer, threshold)| answer >= threshold);
        match (self.question.kind, is_met) {
            (QuestionKind::Gate, Some(is_met)) => Tone::of(is_met),
            (QuestionKind::Warning, Some(is_met)) => Tone::of(!is_met),
            _ => Tone::Neutral,
        }
    }

    /// At most `width` values. Each is the highest of its stretch, so that no spike is hidden.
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
