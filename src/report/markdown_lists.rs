//! Lays out the sections of a report as Markdown lists, within a limit on their size.
//!
//! Text that Foreman did not write goes in a code span or a block, where it has no effect. An *open
//! point* is what a person should still look at.

use super::{
    outline::{
        OutsideText, ReportEntry, ReportLine, ReportSection, Tone, both_ends, fits_on_a_line,
    },
    sections,
};
use crate::{
    text::{
        self,
        escape::{block, markdown_inline, span},
    },
    timeline::Timeline,
};

/// The open points after this many are folded away.
const MAX_UNFOLDED_POINTS: usize = 12;
/// This many open points, the worst, are shown however little room there is.
const MIN_POINTS: usize = 3;
/// A script of more lines is folded away, so that what it printed stays in sight.
const MAX_UNFOLDED_SCRIPT_LINES: usize = 6;

/// How much of each list and quotation is shown.
#[derive(Clone, Copy)]
pub(super) struct DetailLimits {
    pub items: usize,
    pub quoted_bytes: usize,
}

/// The page that `render` makes with the most detail that fits in `limit` bytes, if any does.
///
/// Less of each part is shown until the whole fits, so that no part is lost and no code block is
/// cut open.
pub(super) fn fit(limit: usize, render: impl Fn(DetailLimits) -> String) -> Option<String> {
    let mut detail = DetailLimits {
        items: 128,
        quoted_bytes: 8192,
    };
    loop {
        let page = render(detail);
        if page.len() <= limit {
            return Some(page);
        }
        if detail.items == 0 {
            return None;
        }
        detail.items /= 2;
        detail.quoted_bytes /= 2;
    }
}

/// The section on the open points, or nothing if there is none.
pub(super) fn open_points(timeline: &Timeline, detail: DetailLimits) -> String {
    let ReportSection { title, entries } = sections::open(timeline);
    if entries.is_empty() {
        return String::new();
    }
    let point = |point: &ReportEntry| match point.tone {
        Tone::Doubtful if entries.len() > 1 => with_a_folded_probe(point, detail),
        _ => entry(point, detail),
    };
    let items = detail.items.max(MIN_POINTS);
    if entries.len().min(items) <= MAX_UNFOLDED_POINTS {
        return format!(
            "### {title}\n\n{}\n",
            list(entries.iter().map(point), items)
        );
    }
    let (worst, rest) = entries.split_at(MAX_UNFOLDED_POINTS);
    let more = list(rest.iter().map(point), items - worst.len());
    format!(
        "### {title}\n\n{}\n{}",
        list(worst.iter().map(point), items),
        folded(&format!("{} more", rest.len()), &more)
    )
}

/// An open point whose probe, the verifier's script for it, is folded away with its output if that
/// is long. It would otherwise push the next points off the first screen.
fn with_a_folded_probe(point: &ReportEntry, detail: DetailLimits) -> String {
    let is_a_long_output = |line: &ReportLine| matches!(&line.quoted, Some(OutsideText::Output(text)) if !fits_on_a_line(text));
    if !point.details.iter().any(is_a_long_output) {
        return entry(point, detail);
    }
    let is_the_script = |line: &ReportLine| matches!(line.quoted, Some(OutsideText::Script(_)));
    let start = point.details.iter().position(is_the_script);
    let (before, probe) = point.details.split_at(start.unwrap_or_default());
    format!(
        "{}\n{}{}",
        first_line(point, detail),
        details(before, detail),
        folded("The probe and its output", &details(probe, detail))
    )
}

/// The sections on the requirements, the checks and the notes.
pub(super) fn after_the_open_points(timeline: &Timeline, detail: DetailLimits) -> String {
    let mut page = String::new();
    for ReportSection { title, entries } in sections::after_the_open_points(timeline) {
        // The entries on what was checked are few, and each matters.
        let items = match title {
            sections::CHECKED => usize::MAX,
            _ => detail.items,
        };
        let list = list(entries.iter().map(|it| entry(it, detail)), items);
        page += &format!("### {title}\n\n{list}\n");
    }
    page
}

fn entry(entry: &ReportEntry, detail: DetailLimits) -> String {
    let first = first_line(entry, detail);
    format!("{first}\n{}", details(&entry.details, detail))
}

fn first_line(entry: &ReportEntry, detail: DetailLimits) -> String {
    let mut lead = entry.sign.to_owned();
    if !entry.label.is_empty() {
        lead += &format!(" **{}**", markdown_inline(&entry.heading()));
    }
    line(&lead, &entry.first, detail)
}

fn details(lines: &[ReportLine], detail: DetailLimits) -> String {
    list(lines.iter().map(|it| line("", it, detail)), usize::MAX)
}

/// `line` after Foreman's own Markdown `lead`.
fn line(lead: &str, line: &ReportLine, detail: DetailLimits) -> String {
    let words = format!("{lead} {}", markdown_inline(&line.words));
    let words = words.trim();
    let quoted = match &line.quoted {
        None => return words.to_owned(),
        Some(OutsideText::Prose(text) | OutsideText::Name(text)) => format!(" {}", span(text)),
        Some(OutsideText::Script(text) | OutsideText::Output(text)) if fits_on_a_line(text) => {
            format!(" {}", span(text))
        }
        Some(OutsideText::Script(text)) => format!("\n{}", script(text, detail)),
        Some(OutsideText::Output(text)) => {
            format!("\n{}", block(&both_ends(text, detail.quoted_bytes / 4)))
        }
    };
    format!("{words}{quoted}").trim().to_owned()
}

fn script(script: &str, detail: DetailLimits) -> String {
    let shown = block(&text::truncate_middle(script, detail.quoted_bytes));
    match script.lines().count() {
        ..=MAX_UNFOLDED_SCRIPT_LINES => shown,
        lines => folded(&format!("{lines} lines"), &shown),
    }
}

/// A bulleted list of at most `limit` entries, and a last one that counts the rest. An entry may
/// have several lines.
pub(super) fn list(mut entries: impl Iterator<Item = String>, limit: usize) -> String {
    let mut list = String::new();
    for entry in entries.by_ref().take(limit) {
        // A line that is not indented would end the item, and with it a code block in the item.
        list += &format!("- {}\n", entry.trim_end().replace('\n', "\n  "));
    }
    let left_out = entries.count();
    if left_out > 0 {
        list += &format!("- and {left_out} more\n");
    }
    list
}

/// Puts `content` in a section that is closed until the reader opens it.
pub(super) fn folded(summary: &str, content: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{content}\n</details>\n\n")
}
