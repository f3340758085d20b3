//! What a report has to say about single lines of the work, for a check run or a workflow's log.
//!
//! A *finding* is something suspect in the change. An *open point* is what a person should still look
//! at, which most findings are, and a *remark* is worth knowing and holds nothing up.

use super::open_points::{OpenPoint, OpenPointKind, open_points};
use crate::{model::Finding, timeline::Timeline};

/// A note at one line of a file. Its text is redacted, and not escaped.
pub struct Annotation {
    pub path: String,
    pub line: usize,
    pub title: String,
    pub message: String,
    /// False for what fails no gate.
    pub is_a_finding: bool,
}

impl Annotation {
    /// `None` if `finding` is at no line of a file.
    fn of(finding: &Finding, is_a_finding: bool) -> Option<Self> {
        let location = finding.location()?;
        Some(Self {
            path: location.path.to_string(),
            line: location.line,
            title: finding.kind.to_string(),
            message: finding.message.to_string(),
            is_a_finding,
        })
    }
}

/// The run's findings, its other open points and its remarks, as far as each has a place in a file.
pub fn annotations(timeline: &Timeline) -> Vec<Annotation> {
    let Some(ending) = timeline.ending() else {
        return Vec::new();
    };
    let findings = ending
        .findings
        .iter()
        .filter_map(|it| Annotation::of(it, true));
    let points = open_points(timeline);
    let remarks = ending.remarks().filter_map(|it| Annotation::of(it, false));
    findings
        .chain(points.iter().flat_map(without_a_finding))
        .chain(remarks)
        .collect()
}

/// The annotations of `point`, unless a finding or a remark stands for it.
fn without_a_finding(point: &OpenPoint) -> Vec<Annotation> {
    let (places, message): (Vec<&str>, _) = match (point.kind, &point.requirement) {
        (
            OpenPointKind::RequirementNotRun | OpenPointKind::RequirementNotMet,
            Some(requirement),
        ) => {
            let cited = requirement.line.iter().map(|it| it.as_str());
            (
                cited.collect(),
                format!("{}: {}", point.title, requirement.text),
            )
        }
        (OpenPointKind::SourceNotRun | OpenPointKind::Overlap, _) => (
            point.names.iter().map(String::as_str).collect(),
            format!("{}.", point.title),
        ),
        _ => return Vec::new(),
    };
    let at = |place| {
        let (path, line) = path_and_line(place);
        Annotation {
            path: path.into(),
            line,
            title: point.kind.to_string(),
            message: message.clone(),
            is_a_finding: false,
        }
    };
    places.into_iter().map(at).collect()
}

/// Reads `a.py:3` or `a.py:3-5`. A path alone stands for its first line.
fn path_and_line(place: &str) -> (&str, usize) {
    let with_line = place.rsplit_once(':').and_then(|(path, lines)| {
        let first: usize = lines.split('-').next()?.parse().ok()?;
        Some((path, first.max(1)))
    });
    with_line.unwrap_or((place, 1))
}
