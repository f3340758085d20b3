//! The report in Markdown, for a check run, a step summary, an issue or a pull request.

use super::{
    facts::facts,
    markdown_evidence::{self, list},
    mermaid,
    network::refused_hosts,
    reviews,
    series::{Series, sparkline},
    status::{self, DisplayStatus},
};
use crate::{
    model::{GateReport, GateState},
    text::{
        self,
        escape::{block, markdown_inline, span},
    },
    timeline::Timeline,
};

const SPARKLINE_WIDTH: usize = 40;
/// The built-in questions are shown however little room there is.
const MIN_QUESTIONS_SHOWN: usize = 10;

/// How the report is fitted to the place where it is shown.
#[derive(Clone, Copy, Default)]
pub struct Page<'a> {
    /// Markdown for under the headline: the next step, and links.
    pub lead: &'a str,
    /// Adds a Mermaid chart, which not every place renders.
    pub chart: bool,
    /// In bytes.
    pub limit: Option<usize>,
}

/// How much of each list and quotation is shown.
#[derive(Clone, Copy)]
struct Detail {
    items: usize,
    quoted_bytes: usize,
}

/// Shows less of each part until the whole fits, so that no part is lost and no block is cut open.
pub fn render(timeline: &Timeline, page: Page) -> String {
    let limit = page.limit.unwrap_or(usize::MAX);
    let mut detail = Detail {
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
        detail = Detail {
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

fn render_in_detail(timeline: &Timeline, page: Page, detail: Detail) -> String {
    let parts = [
        heading(timeline, page.lead),
        markdown_evidence::render(timeline, detail.items),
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

fn quotes(timeline: &Timeline, detail: Detail) -> String {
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

fn answers(timeline: &Timeline, page: Page, detail: Detail) -> String {
    if timeline.assessments().next().is_none() {
        return String::new();
    }
    let all = Series::all(timeline);
    let mut table = String::new();
    if page.chart {
        table.extend(mermaid::chart(&all, SPARKLINE_WIDTH));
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

fn decisions(timeline: &Timeline, detail: Detail) -> String {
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

fn work(timeline: &Timeline, detail: Detail) -> String {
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

fn footer(timeline: &Timeline, detail: Detail) -> String {
    let job = block(&text::truncate_middle(
        &timeline.start.settings.job,
        detail.quoted_bytes,
    ));
    let facts: Vec<_> = facts(timeline)
        .iter()
        .map(|(name, value)| format!("**{name}:** {}", markdown_inline(value)))
        .collect();
    format!("{}{}\n", folded("The job", &job), facts.join(" · "))
}

fn folded(summary: &str, content: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{content}\n</details>\n\n")
}
