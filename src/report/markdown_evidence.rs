//! The evidence and the findings in Markdown.

use super::evidence::{self, Row};
use crate::{
    model::{Finding, Requirement, RunSummary},
    text::escape::{markdown_inline, span},
    timeline::Timeline,
};

/// A row names no more tests than this, however much room there is.
const MAX_NAMES: usize = 10;

/// Each list has at most `items` entries.
pub(super) fn render(timeline: &Timeline, items: usize) -> String {
    let Some(ending) = timeline.ending() else {
        return String::new();
    };
    let rows = evidence::rows(timeline);
    let mut page = section("Evidence", rows.iter().map(|it| row(it, items)), usize::MAX);
    let requirements = ending.observed.iter().flat_map(|it| &it.requirements);
    page += &section("Requirements", requirements.map(requirement), items);
    let unchecked = ending.unchecked.iter().map(|gap| markdown_inline(gap));
    page += &section("What nobody checked", unchecked, items.max(MAX_NAMES));
    page += &section("Findings", ending.findings.iter().map(finding), items);
    page + &remarks(ending, items)
}

fn remarks(ending: &RunSummary, items: usize) -> String {
    let Some(observed) = &ending.observed else {
        return String::new();
    };
    let unprotected = observed
        .unprotected()
        .iter()
        .map(|it| span(&it.to_string()));
    section("Lines that no test protects", unprotected, items)
        + &section(
            "Notes on changed checks",
            observed.notes.iter().map(finding),
            items,
        )
}

fn row(row: &Row, items: usize) -> String {
    let mut text = format!("**{}:** {}", row.label, markdown_inline(&row.text));
    if let ([only], "") = (row.items, row.text.as_str()) {
        return text + &span(only);
    }
    let names = row.items.iter().map(|item| span(item));
    for line in list(names, items.min(MAX_NAMES)).lines() {
        text += &format!("\n  {line}");
    }
    text
}

pub(super) fn requirement(requirement: &Requirement) -> String {
    let sign = evidence::requirement_sign(requirement);
    let text = format!("{sign} {}", span(&requirement.text));
    match evidence::citation(requirement) {
        Some((lead, cited)) => format!("{text}\n  - {lead} {}", span(cited)),
        None => text,
    }
}

pub(super) fn finding(finding: &Finding) -> String {
    let text = format!("{}: {}", finding.label(), span(&finding.to_string()));
    match &finding.cleared {
        Some(reason) => format!("{text}\n  - Cleared by the verifier: {}", span(reason)),
        None => text,
    }
}

/// Nothing, if there is no entry.
pub(super) fn section(title: &str, entries: impl Iterator<Item = String>, limit: usize) -> String {
    match list(entries, limit).as_str() {
        "" => String::new(),
        list => format!("### {title}\n\n{list}\n"),
    }
}

pub(super) fn list(mut entries: impl Iterator<Item = String>, limit: usize) -> String {
    let shown = entries.by_ref().take(limit);
    let mut list: String = shown.map(|entry| format!("- {entry}\n")).collect();
    let left_out = entries.count();
    if left_out > 0 {
        list += &format!("- and {left_out} more\n");
    }
    list
}
