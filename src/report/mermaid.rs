//! A Mermaid chart of two lines: `ready_to_finish`, and the highest warning.

use super::series::Series;
use crate::model::{QuestionId, QuestionKind};

const INIT: &str = concat!(
    r#"%%{init: {"xyChart": {"height": 240, "xAxis": {"showLabel": false}}, "#,
    r##""themeVariables": {"xyChart": {"plotColorPalette": "#1a7f37, #cf222e"}}}}%%"##,
);

/// A Markdown block with up to `width` points a line. `None` if there are too few to draw.
pub(super) fn chart(all: &[Series], width: usize) -> Option<String> {
    let ready = all
        .iter()
        .filter(|series| series.question.id == QuestionId::ReadyToFinish);
    let warnings = all
        .iter()
        .filter(|series| series.question.kind == QuestionKind::Warning);
    let (ready, warning) = (highest(ready, width)?, highest(warnings, width)?);
    let lines = [
        "```mermaid",
        INIT,
        "xychart-beta",
        "  title \"Ready to finish (green) and the highest warning (red)\"",
        "  y-axis 0 --> 1",
        &format!("  line [{ready}]"),
        &format!("  line [{warning}]"),
        "```\n\n",
    ];
    Some(lines.join("\n"))
}

/// The highest of the `chosen` answers at each point, separated by commas.
fn highest<'a>(chosen: impl Iterator<Item = &'a Series<'a>>, width: usize) -> Option<String> {
    let lines: Vec<_> = chosen.map(|series| series.peaks(width)).collect();
    // The chart has no way to show a gap, and an unknown answer is not a zero, so it is left out.
    let peaks = (0..lines.first()?.len())
        .filter_map(|point| lines.iter().filter_map(|line| line[point]).reduce(f64::max));
    let values: Vec<_> = peaks.map(|peak| format!("{peak:.2}")).collect();
    (values.len() > 1).then(|| values.join(", "))
}
