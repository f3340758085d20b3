//! The report of a run in Markdown, for a check run, a step summary, an issue or a pull request.
//!
//! It is made from the run's timeline, its record of events. The outcome comes first, then the
//! evidence and what is still open, then the gates (the conditions for FINISH), and last the course
//! of the run. GitHub limits the size of each place, so [`render`] shortens the lists until the
//! report fits.
//!
//! The judge is the model that answers yes/no questions during the run, and the verifier is the
//! agent that reviews the work. A finding is a fault that makes a gate fail, such as a skipped
//! test. Text that Foreman did not write goes in a code span or a block, where it has no effect.

use super::{
    evidence::{self, Row},
    facts::{facts, refused_hosts},
    reviews,
    series::{Series, mermaid_chart, sparkline},
    status::{self, DisplayStatus},
};
use crate::{
    model::{Finding, GateReport, GateState, Requirement, RunSummary},
    text::{
        self,
        escape::{block, markdown_inline, span},
    },
    timeline::Timeline,
};

/// The most points in a chart of one question's answers.
const SPARKLINE_WIDTH: usize = 40;
/// This many of the judge's questions, enough for the built-in ones, are shown however little room
/// there is.
const MIN_QUESTIONS_SHOWN: usize = 10;
/// A row names no more tests than this, however much room there is.
const MAX_NAMES: usize = 10;

/// How the report is fitted to the place where it is shown.
#[derive(Clone, Copy, Default)]
pub struct Page<'a> {
    /// Markdown for under the headline: the next step, and links.
    pub lead: &'a str,
    /// Whether to add a Mermaid chart. GitHub's "Creating diagrams" does not list check runs among
    /// the places that draw one.
    pub chart: bool,
    /// The most bytes that the report may have.
    pub limit: Option<usize>,
}

/// How much of each list and quotation is shown.
#[derive(Clone, Copy)]
struct DetailLimits {
    items: usize,
    quoted_bytes: usize,
}

/// Renders the report, within the page's limit.
///
/// It shows less of each part until the whole fits, so that no part is lost and no code block is
/// cut open. If even the least does not fit, only the heading is left.
pub fn render(timeline: &Timeline, page: Page) -> String {
    let limit = page.limit.unwrap_or(usize::MAX);
    let mut detail = DetailLimits {
        items: 128,
        quoted_bytes: 8192,
    };
    loop {
        let whole = render_in_detail(timeline, page, detail);
        if whole.len() <= limit {
            return whole;
        }
        if detail.items == 0 {
            return text::head(&heading(timeline, page.lead), limit).into_owned();
        }
        detail = DetailLimits {
            items: detail.items / 2,
            quoted_bytes: detail.quoted_bytes / 2,
        };
    }
}

/// `first` and then the whole report, folded away, in at most `limit` bytes.
pub fn with_folded_report(first: &str, timeline: &Timeline, limit: usize) -> String {
    const SUMMARY: &str = "Foreman's full report";
    let first = format!("{}\n\n", first.trim_end());
    let Some(room) = limit.checked_sub(first.len() + folded(SUMMARY, "").len()) else {
        // There is no room even for an empty fold.
        return text::head(&first, limit).into_owned();
    };
    let page = Page {
        limit: Some(room),
        ..Page::default()
    };
    first + &folded(SUMMARY, &render(timeline, page))
}

/// The outcome and its reason, on one line.
pub fn title(timeline: &Timeline) -> String {
    let reason = status::reason(timeline).replace('`', "");
    text::one_line(&format!("{}: {reason}", status::headline(timeline)), 200)
}

fn render_in_detail(timeline: &Timeline, page: Page, detail: DetailLimits) -> String {
    let parts = [
        heading(timeline, page.lead),
        evidence_and_findings(timeline, detail.items),
        gates(timeline),
        refused_hosts(timeline),
        quotes(timeline, detail),
        reviews::markdown(timeline),
        "### Timeline\n\n".into(),
        answers(timeline, page, detail),
        decisions(timeline, detail),
        work(timeline, detail),
        footer(timeline, detail),
    ];
    parts.concat()
}

fn heading(timeline: &Timeline, lead: &str) -> String {
    let sign = match DisplayStatus::of(timeline) {
        DisplayStatus::Running => {
            return format!(
                "## ⏳ Running for {}\n{lead}\n\n",
                text::duration(timeline.duration_ms())
            );
        }
        DisplayStatus::Finish => "✅",
        DisplayStatus::Escalate | DisplayStatus::CheckNeutral => "🙋",
        DisplayStatus::Cancelled => "⏹️",
        DisplayStatus::Ended => "⛑",
        DisplayStatus::Error | DisplayStatus::CheckFailed => "❌",
    };
    let mut page = format!("## {sign} {}\n", status::headline(timeline));
    if let Some(question) = timeline
        .ending()
        .and_then(|ending| ending.question.as_deref())
    {
        page += &format!("**{}** ", markdown_inline(question));
    }
    page + &format!(
        "{}\n\n{lead}\n\n",
        markdown_inline(status::reason(timeline))
    )
}

fn gates(timeline: &Timeline) -> String {
    let Some(ending) = timeline.ending().filter(|ending| !ending.gates.is_empty()) else {
        return String::new();
    };
    let mut page = String::from("### Gates\n\n| | Gate | Why |\n| --- | --- | --- |\n");
    page.extend(ending.gates.iter().map(gate_row));
    page + "\n"
}

fn gate_row(report: &GateReport) -> String {
    // A space that does not break keeps this narrow column on one line.
    let mut word = status::gate_word(report.state).replace(' ', "&nbsp;");
    if report.state == GateState::Failed {
        word = format!("**{word}**");
    }
    let (sign, title) = (status::gate_sign(report.state), report.gate.title());
    format!(
        "| {sign}&nbsp;{word} | {title} | {} |\n",
        markdown_inline(&report.detail)
    )
}

/// The texts that the result quotes, such as the agent's last message, each under its label.
fn quotes(timeline: &Timeline, detail: DetailLimits) -> String {
    let mut page = String::new();
    for quote in timeline
        .ending()
        .into_iter()
        .flat_map(|ending| &ending.quotes)
    {
        let quoted = block(&text::truncate_middle(&quote.text, detail.quoted_bytes));
        page += &format!("**{}**\n\n{quoted}\n", markdown_inline(&quote.label));
    }
    page
}

/// A table of the judge's answers over time.
fn answers(timeline: &Timeline, page: Page, detail: DetailLimits) -> String {
    // An assessment is one round of the judge's answers.
    if timeline.assessments().next().is_none() {
        return String::new();
    }
    let all = Series::all(timeline);
    let mut table = String::new();
    if page.chart {
        table.extend(mermaid_chart(&all, SPARKLINE_WIDTH));
    }
    table += "| Question | Over time | Last | Threshold |\n| --- | --- | --- | --- |\n";
    for series in all.iter().take(detail.items.max(MIN_QUESTIONS_SHOWN)) {
        let id = markdown_inline(series.question.id.as_str());
        let line = sparkline(series.peaks(SPARKLINE_WIDTH));
        let threshold = series
            .question
            .threshold
            .map(|threshold| format!("{threshold:.2}"))
            .unwrap_or_default();
        table += &format!("| {id} | `{line}` | {} | {threshold} |\n", series.last());
    }
    table + "\n"
}

/// A table of the decisions that did something. If they do not all fit, the latest are kept.
fn decisions(timeline: &Timeline, detail: DetailLimits) -> String {
    let decisions: Vec<_> = timeline.interventions().collect();
    let mut table = String::new();
    if !decisions.is_empty() {
        table += "| Time | Decision | Why |\n| --- | --- | --- |\n";
    }
    let left_out = decisions.len().saturating_sub(detail.items);
    if left_out > 0 {
        table += &format!(
            "| | | {} left out |\n",
            text::count(left_out, "earlier decision")
        );
    }
    for (at_ms, decision) in &decisions[left_out..] {
        let reason = markdown_inline(&decision.reason);
        table += &format!(
            "| {} | {} | {reason} |\n",
            text::clock(*at_ms),
            decision.action
        );
    }
    table + "\n"
}

fn work(timeline: &Timeline, detail: DetailLimits) -> String {
    let Some(saved) = timeline
        .saved()
        .filter(|saved| !saved.changed_files.is_empty())
    else {
        return String::new();
    };
    let count = text::count(saved.changed_files.len(), "file");
    let commits = list(
        saved.commits.iter().map(|commit| span(&commit.subject)),
        detail.items,
    );
    let files = list(
        saved.changed_files.iter().map(|path| span(path)),
        detail.items,
    );
    format!(
        "### Work\n\n{count} changed.\n\n{commits}\n{}",
        folded("Files", &files)
    )
}

fn footer(timeline: &Timeline, detail: DetailLimits) -> String {
    let job = block(&text::truncate_middle(
        &timeline.start.settings.job,
        detail.quoted_bytes,
    ));
    let facts: Vec<_> = facts(timeline)
        .iter()
        .map(|fact| format!("**{}:** {}", fact.name, markdown_inline(&fact.value)))
        .collect();
    format!("{}{}\n", folded("The job", &job), facts.join(" · "))
}

/// Puts `content` in a section that is closed until the reader opens it.
fn folded(summary: &str, content: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{content}\n</details>\n\n")
}

/// The sections on what was checked and what was found. Each list has at most `items` entries.
fn evidence_and_findings(timeline: &Timeline, items: usize) -> String {
    let Some(ending) = timeline.ending() else {
        return String::new();
    };
    let rows = evidence::rows(timeline);
    let mut page = section("Evidence", rows.iter().map(|it| row(it, items)), usize::MAX);
    let requirements = ending.observed.iter().flat_map(|it| &it.requirements);
    page += &section("Requirements", requirements.map(requirement), items);
    let unchecked = ending.unchecked.iter().map(|gap| markdown_inline(gap));
    // What was not checked keeps a few entries even when the other lists are cut to nothing.
    page += &section("What nobody checked", unchecked, items.max(MAX_NAMES));
    page += &section("Findings", ending.findings.iter().map(finding), items);
    page + &remarks(ending, items)
}

/// The sections on what is worth a look, and fails no gate.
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

/// A list entry for one piece of evidence, with at most `items` of the names that go with it.
fn row(row: &Row, items: usize) -> String {
    let mut text = format!("**{}:** {}", row.label, markdown_inline(&row.text));
    // A lone value, such as the test command, goes on the label's line.
    if row.text.is_empty()
        && let [only] = row.items
    {
        return text + &span(only);
    }
    let names = row.items.iter().map(|item| span(item));
    for line in list(names, items.min(MAX_NAMES)).lines() {
        text += &format!("\n  {line}");
    }
    text
}

/// A list entry for one requirement of the job, with what the verifier cites for it.
pub(super) fn requirement(requirement: &Requirement) -> String {
    let sign = evidence::requirement_sign(requirement);
    let text = format!("{sign} {}", span(&requirement.text));
    match evidence::citation(requirement) {
        Some(citation) => format!("{text}\n  - {} {}", citation.lead, span(citation.cited)),
        None => text,
    }
}

/// A list entry for one finding, with the verifier's reason if it was cleared.
pub(super) fn finding(finding: &Finding) -> String {
    let text = format!("{}: {}", finding.label(), span(&finding.to_string()));
    match &finding.cleared {
        Some(reason) => format!("{text}\n  - Cleared by the verifier: {}", span(reason)),
        None => text,
    }
}

/// A heading over a list of at most `limit` entries, or nothing if there is no entry.
pub(super) fn section(title: &str, entries: impl Iterator<Item = String>, limit: usize) -> String {
    match list(entries, limit).as_str() {
        "" => String::new(),
        list => format!("### {title}\n\n{list}\n"),
    }
}

/// A bulleted list of at most `limit` entries, and a last one that counts the rest.
fn list(mut entries: impl Iterator<Item = String>, limit: usize) -> String {
    let shown = entries.by_ref().take(limit);
    let mut list: String = shown.map(|entry| format!("- {entry}\n")).collect();
    let left_out = entries.count();
    if left_out > 0 {
        list += &format!("- and {left_out} more\n");
    }
    list
}
