//! The report in Markdown, for a check run, a step summary, an issue or a pull request.

use super::view::{self, DisplayStatus, Series};
use crate::{
    model::{GateState, QuestionId, QuestionKind},
    text::{
        self,
        escape::{block, markdown_inline, span},
    },
    timeline::Timeline,
};

const SPARKLINE_WIDTH: usize = 40;

#[derive(Clone, Copy, Default)]
pub struct Page<'a> {
    /// Markdown for under the verdict: the next step, and links.
    pub lead: &'a str,
    /// Adds a Mermaid chart, which not every place renders.
    pub chart: bool,
    /// Puts the worker's words, which hold its own question, before the gates.
    pub asks: bool,
    /// In bytes.
    pub limit: Option<usize>,
}

/// How much of each list and quotation is shown.
#[derive(Clone, Copy)]
struct Detail {
    items: usize,
    quoted: usize,
}

/// Shows less of each part until the whole fits, so that no part is lost and no block is cut open.
pub fn render(timeline: &Timeline, page: Page) -> String {
    let mut detail = Detail {
        items: 128,
        quoted: 8192,
    };
    loop {
        let mut parts = [
            verdict(timeline, page.lead),
            gates(timeline, detail),
            quotes(timeline, detail),
            probabilities(timeline, page.chart, detail),
            work(timeline, detail),
        ];
        if page.asks {
            parts.swap(1, 2);
        }
        let whole = parts.concat();
        match page.limit {
            Some(limit) if whole.len() > limit && detail.items == 0 => {
                return text::head(&parts[0], limit).into_owned();
            }
            Some(limit) if whole.len() > limit => {
                detail = Detail {
                    items: detail.items / 2,
                    quoted: detail.quoted / 2,
                }
            }
            _ => return whole,
        }
    }
}

/// The verdict and its reason, on one line.
pub fn title(timeline: &Timeline) -> String {
    text::one_line(
        &format!(
            "{}: {}",
            view::headline(timeline),
            view::reason(timeline).replace('`', "")
        ),
        200,
    )
}

fn verdict(timeline: &Timeline, lead: &str) -> String {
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
        DisplayStatus::Error | DisplayStatus::CheckFailed => "❌",
    };
    let question = timeline
        .ending()
        .and_then(|ending| ending.question.as_deref());
    let question = question
        .map(|question| format!("**{}** ", markdown_inline(question)))
        .unwrap_or_default();
    format!(
        "## {sign} {}\n{question}{}\n\n{lead}\n\n",
        view::headline(timeline),
        markdown_inline(view::reason(timeline))
    )
}

fn gates(timeline: &Timeline, detail: Detail) -> String {
    let Some(ending) = timeline.ending().filter(|ending| !ending.gates.is_empty()) else {
        return String::new();
    };
    let mut page = String::from("### Gates\n\n| | Gate | Why |\n| --- | --- | --- |\n");
    for report in &ending.gates {
        let (sign, word) = view::gate_sign(report.state);
        let word = if report.state == GateState::Failed {
            format!("**{word}**")
        } else {
            word.replace(' ', "&nbsp;")
        };
        page += &format!(
            "| {sign}&nbsp;{word} | {} | {} |\n",
            report.gate.title(),
            markdown_inline(&report.detail)
        );
    }
    if !ending.unchecked.is_empty() {
        page += &format!(
            "\n**What nobody checked:** {}\n",
            markdown_inline(&ending.unchecked.join(" "))
        );
    }
    if !ending.findings.is_empty() {
        let findings = ending
            .findings
            .iter()
            .map(|finding| format!("{}: {}", finding.kind, span(&finding.to_string())));
        page += &format!("\n### Findings\n\n{}", list(findings, detail));
    }
    page + "\n"
}

fn quotes(timeline: &Timeline, detail: Detail) -> String {
    let quotes = timeline
        .ending()
        .into_iter()
        .flat_map(|ending| &ending.quotes);
    quotes
        .map(|quote| {
            format!(
                "**{}**\n\n{}\n",
                markdown_inline(&quote.label),
                block(&text::truncate_middle(&quote.text, detail.quoted))
            )
        })
        .collect()
}

fn probabilities(timeline: &Timeline, chart: bool, detail: Detail) -> String {
    let series = view::series(timeline);
    let mut page = String::from("### Timeline\n\n");
    if timeline.assessments().next().is_some() {
        if chart {
            page += &mermaid(&series);
        }
        page += "| Question | Over time | Last | Threshold |\n| --- | --- | --- | --- |\n";
        for series in series.iter().take(detail.items.max(10)) {
            let threshold = series
                .question
                .threshold
                .map(|threshold| format!("{threshold:.2}"))
                .unwrap_or_default();
            let line = view::sparkline(series.peaks(SPARKLINE_WIDTH));
            page += &format!(
                "| {} | `{line}` | {} | {threshold} |\n",
                markdown_inline(series.question.id.as_str()),
                series.last()
            );
        }
        page += "\n";
    }
    let decisions: Vec<_> = timeline.interventions().collect();
    let left_out = decisions.len().saturating_sub(detail.items);
    if !decisions.is_empty() {
        page += "| Time | Decision | Why |\n| --- | --- | --- |\n";
    }
    if left_out > 0 {
        page += &format!(
            "| | | {} left out |\n",
            text::count(left_out, "earlier decision")
        );
    }
    for (at, decision) in &decisions[left_out..] {
        page += &format!(
            "| {} | {} | {} |\n",
            view::clock(*at),
            decision.action,
            markdown_inline(&decision.reason)
        );
    }
    page + "\n"
}

fn mermaid(series: &[Series]) -> String {
    let highest = |wanted: &dyn Fn(&Series) -> bool| {
        let lines = series
            .iter()
            .filter(|series| wanted(series))
            .map(|series| series.peaks(SPARKLINE_WIDTH));
        let line = lines.reduce(|a, b| {
            a.into_iter()
                .zip(b)
                .map(|(a, b)| a.into_iter().chain(b).reduce(f64::max))
                .collect()
        })?;
        // The chart has no way to show a gap, and an unknown answer is not a zero.
        let values: Vec<_> = line
            .into_iter()
            .flatten()
            .map(|value| format!("{value:.2}"))
            .collect();
        (values.len() > 1).then(|| values.join(", "))
    };
    let ready = highest(&|series| series.question.id == QuestionId::ReadyToFinish);
    let Some((ready, warning)) = ready.zip(highest(&|series| {
        series.question.kind == QuestionKind::Warning
    })) else {
        return String::new();
    };
    format!(
        "```mermaid\n%%{{init: {{\"xyChart\": {{\"height\": 240, \"xAxis\": {{\"showLabel\": false}}}}, \
         \"themeVariables\": {{\"xyChart\": {{\"plotColorPalette\": \"#1a7f37, #cf222e\"}}}}}}}}%%\n\
         xychart-beta\n  title \"Ready to finish (green) and the highest warning (red)\"\n  y-axis 0 --> 1\n  \
         line [{ready}]\n  line [{warning}]\n```\n\n"
    )
}

fn work(timeline: &Timeline, detail: Detail) -> String {
    let mut page = String::new();
    if let Some(saved) = timeline
        .saved()
        .filter(|saved| !saved.changed_files.is_empty())
    {
        page += &format!(
            "### Work\n\n{} changed.\n\n",
            text::count(saved.changed_files.len(), "file")
        );
        page += &list(
            saved.commits.iter().map(|commit| span(&commit.subject)),
            detail,
        );
        page += &format!(
            "\n<details><summary>Files</summary>\n\n{}\n</details>\n\n",
            list(saved.changed_files.iter().map(|path| span(path)), detail)
        );
    }
    let job = block(&text::truncate_middle(
        &timeline.start.settings.job,
        detail.quoted,
    ));
    let facts: Vec<_> = view::facts(timeline)
        .iter()
        .map(|(name, value)| format!("**{name}:** {}", markdown_inline(value)))
        .collect();
    format!(
        "{page}<details><summary>The job</summary>\n\n{job}\n</details>\n\n{}\n",
        facts.join(" · ")
    )
}

fn list(items: impl ExactSizeIterator<Item = String>, detail: Detail) -> String {
    let more = items
        .len()
        .checked_sub(detail.items)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    items
        .take(detail.items)
        .chain(more)
        .map(|item| format!("- {item}\n"))
        .collect()
}
