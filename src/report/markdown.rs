//! The report of a run in Markdown, for a check run, a step summary, an issue or a pull request.
//!
//! It is made from the run's timeline, its record of events. The outcome comes first, then what is
//! still open and the evidence, then the gates (the conditions for FINISH), and last the course of
//! the run. GitHub limits the size of each place, so [`render`] shortens the lists until the report
//! fits.
//!
//! The judge is the model that answers yes/no questions during the run. Text that Foreman did not
//! write goes in a code span or a block, where it has no effect.

use super::{
    facts::{facts, refused_hosts},
    markdown_lists::{self, DetailLimits, fit, folded, list},
    reviews,
    series::{Series, mermaid_chart, sparkline},
    status::{self, DisplayStatus},
};
use crate::{
    model::{GateReport, GateState, JudgeKind},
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

/// What a post shows above its folded report, which does not repeat that.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum AlreadyShown {
    #[default]
    Nothing,
    OpenPoints,
    /// The open points, the requirements and what Foreman checked.
    AllResults,
}

/// Renders the report, within the page's limit. If even the least does not fit, only the heading is
/// left.
pub fn render(timeline: &Timeline, page: Page) -> String {
    render_without(AlreadyShown::Nothing, timeline, page)
}

fn render_without(shown: AlreadyShown, timeline: &Timeline, page: Page) -> String {
    let limit = page.limit.unwrap_or(usize::MAX);
    fit(limit, |detail| {
        render_in_detail(timeline, page, shown, detail)
    })
    .unwrap_or_else(|| text::head(&heading(timeline, page.lead), limit).into_owned())
}

/// `first` and then the rest of the report, folded away, in at most `limit` bytes.
pub fn with_folded_report(
    first: &str,
    shown: AlreadyShown,
    timeline: &Timeline,
    limit: usize,
) -> String {
    let summary = match shown {
        AlreadyShown::Nothing => "Foreman's full report",
        AlreadyShown::OpenPoints | AlreadyShown::AllResults => "The rest of Foreman's report",
    };
    let first = format!("{}\n\n", first.trim_end());
    let Some(room) = limit.checked_sub(first.len() + folded(summary, "").len()) else {
        // There is no room even for an empty fold.
        return text::head(&first, limit).into_owned();
    };
    let page = Page {
        limit: Some(room),
        ..Page::default()
    };
    first + &folded(summary, &render_without(shown, timeline, page))
}

/// The outcome on one line, with what is open after a FINISH, and otherwise with the reason.
pub fn title(timeline: &Timeline) -> String {
    let mut title = status::headline(timeline);
    if DisplayStatus::of(timeline) != DisplayStatus::Finish {
        title += &format!(": {}", status::reason(timeline).replace('`', ""));
    }
    text::one_line(&title, 200)
}

fn render_in_detail(
    timeline: &Timeline,
    page: Page,
    shown: AlreadyShown,
    detail: DetailLimits,
) -> String {
    let mut parts = vec![heading(timeline, page.lead)];
    if shown == AlreadyShown::Nothing {
        parts.push(markdown_lists::open_points(timeline, detail));
    }
    if shown != AlreadyShown::AllResults {
        parts.push(markdown_lists::after_the_open_points(timeline, detail));
    }
    parts.extend([
        gates(timeline),
        refused_hosts(timeline),
        quotes(timeline, detail),
        reviews::markdown(timeline),
        "### Timeline\n\n".into(),
        answers(timeline, page, detail),
        decisions(timeline, detail),
        work(timeline, detail),
        footer(timeline, detail),
    ]);
    parts.concat()
}

fn heading(timeline: &Timeline, lead: &str) -> String {
    let sign = status::sign(timeline);
    let Some(ending) = timeline.ending() else {
        let so_far = text::duration(timeline.duration_ms());
        return format!("## {sign} Running for {so_far}\n{lead}\n\n");
    };
    let mut page = format!("## {sign} {}\n", status::headline(timeline));
    if let Some(question) = &ending.question {
        page += &format!("**{}** ", markdown_inline(question));
    }
    page += &format!("{}\n\n{lead}", markdown_inline(&ending.reason));
    format!("{}\n\n", page.trim_end())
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
    // Without a model, the judge can only tell how a worker is getting on.
    let start = &timeline.start;
    let has_nothing_to_say = start.judge.kind == JudgeKind::Offline && !start.mode.allows_worker();
    // An assessment is one round of the judge's answers.
    if has_nothing_to_say || timeline.assessments().next().is_none() {
        return String::new();
    }
    let all = Series::all(timeline);
    let mut table = String::new();
    if page.chart {
        table.extend(mermaid_chart(&all, SPARKLINE_WIDTH));
    }
    table += "| Question | Over time | Last | Threshold |\n| --- | --- | --- | --- |\n";
    let shown = detail.items.max(MIN_QUESTIONS_SHOWN);
    for series in all.iter().take(shown) {
        let id = markdown_inline(series.question.id.as_str());
        let line = sparkline(series.peaks(SPARKLINE_WIDTH));
        let threshold = series
            .question
            .threshold
            .map(|threshold| format!("{threshold:.2}"))
            .unwrap_or_default();
        table += &format!("| {id} | `{line}` | {} | {threshold} |\n", series.last());
    }
    table.extend(text::and_more(all.len(), shown).map(|rest| format!("| {rest} | | | |\n")));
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
