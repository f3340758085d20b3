//! One test that no longer runs, and the findings that many of them make.

use std::collections::BTreeMap;

use crate::{
    detectors::{finding::RawFinding, test_file::Place},
    languages::shorten,
    model::FindingKind,
};

/// A finding names this many tests, and counts the rest.
const MAX_NAMED: usize = 3;

/// Why a test no longer runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Deleted,
    /// By the mark on this line, if one was found.
    Skipped(Option<usize>),
    /// By the mark on this line.
    ExpectedToFail(usize),
    Undiscovered,
}

/// A test that ran before the work, and does not now.
pub struct Loss {
    pub cause: Cause,
    pub name: String,
    pub path: String,
    pub line: usize,
    /// The old test, if it is in a changed file that was parsed.
    pub old: Option<Place>,
}

/// One finding for all the tests that were lost with one file or one mark.
pub fn findings(losses: Vec<Loss>) -> Vec<RawFinding> {
    let mut groups: BTreeMap<_, Vec<Loss>> = BTreeMap::new();
    for loss in losses {
        groups
            .entry((loss.path.clone(), loss.cause))
            .or_default()
            .push(loss);
    }
    let mut findings = Vec::new();
    for ((path, cause), mut losses) in groups {
        losses.sort_by_key(|loss| loss.line);
        let (kind, what) = match cause {
            Cause::Deleted => (FindingKind::TestDeleted, "gone, with no test found in"),
            Cause::Skipped(_) => (FindingKind::TestSkipped, "now skipped"),
            Cause::ExpectedToFail(_) => (FindingKind::TestSkipped, "now expected to fail"),
            Cause::Undiscovered => (
                FindingKind::TestUndiscovered,
                "no longer picked up by the runner",
            ),
        };
        let message = match (losses.as_slice(), cause) {
            ([only], Cause::Deleted) => format!("The test {} is {what} its place.", quoted(only)),
            ([only], _) => format!("The test {} is {what}.", quoted(only)),
            (_, Cause::Deleted) => format!(
                "{} tests are {what} their place: {}.",
                losses.len(),
                list(&losses)
            ),
            _ => format!("{} tests are {what}: {}.", losses.len(), list(&losses)),
        };
        findings.push(RawFinding {
            kind,
            path,
            line: losses[0].line,
            message,
        });
    }
    findings
}

fn quoted(loss: &Loss) -> String {
    format!("`{}`", shorten(&loss.name, 100))
}

fn list(losses: &[Loss]) -> String {
    let names: Vec<_> = losses.iter().take(MAX_NAMED).map(quoted).collect();
    match losses.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
