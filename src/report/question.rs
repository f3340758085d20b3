//! The part of an escalation that a person reads first: what is needed, and why.
//!
//! A run that cannot finish by itself ends with a question, which the GitHub Action posts as an
//! issue or a comment. This is the Markdown above the full report there: the question, the words of
//! the worker (the supervised agent) if it asked something, how to answer, and what is still open.

use super::markdown_lists::{self, fit};
use crate::{
    model::{Quote, Rule, RunSummary},
    policy::labels,
    text::{
        self,
        escape::{block, markdown_inline},
        markdown,
    },
    timeline::Timeline,
};

const MAX_MESSAGE_BYTES: usize = 3000;
const MAX_QUOTE_BYTES: usize = 1000;
const MAX_TITLE_BYTES: usize = 120;

/// Renders the question of the run that `timeline` records and `ending` sums up. `how_to_answer` is
/// Foreman's own Markdown. The open points are shortened to keep the whole within `limit` bytes.
pub fn render(
    timeline: &Timeline,
    ending: &RunSummary,
    how_to_answer: &str,
    limit: usize,
) -> String {
    let question = ending.question.as_deref().unwrap_or_default();
    // `ways_on` is the advice on how the run could go on.
    let (asked, ways_on) = question.split_at(first_sentence(question).len());
    let mut page = format!(
        "## 🙋 {}\n\n{} {}\n\n",
        markdown_inline(asked),
        markdown_inline(&ending.reason),
        markdown_inline(ways_on)
    );
    if let Some(message) = workers_question(ending) {
        page += &format!("**The worker says:**\n\n{}\n\n", quotation(&message));
    }
    page += &format!("{how_to_answer}\n\n");
    // The worker's own words are shown above if they matter, and otherwise only in the full report.
    let mut quotes = String::new();
    for quote in &ending.quotes {
        if ![labels::LAST_MESSAGE, labels::QUESTION].contains(&quote.label.as_str()) {
            quotes += &quoted(quote);
        }
    }
    let room = limit.saturating_sub(page.len() + quotes.len());
    let open = fit(room, |detail| markdown_lists::open_points(timeline, detail));
    page + &open.unwrap_or_default() + &quotes
}

/// The title of the issue: the worker's own question if it asked one, and else Foreman's. It is not
/// escaped.
pub fn title(ending: &RunSummary) -> String {
    let message = workers_question(ending).unwrap_or_default();
    let own = message.lines().rev().find_map(last_question_in);
    let foremans = first_sentence(ending.question.as_deref().unwrap_or_default());
    text::one_line(&own.unwrap_or(foremans.into()), MAX_TITLE_BYTES)
}

/// The last sentence of `line` that ends in a question mark, without the markup before it.
fn last_question_in(line: &str) -> Option<String> {
    let (sentences, _) = line.rsplit_once('?')?;
    let last = sentences.rsplit(". ").next()?;
    Some(format!(
        "{}?",
        last.trim_start_matches(['#', '>', '-', '*', ' '])
    ))
}

/// An agent's text as a block quote that is safe to post, to set it apart from Foreman's.
pub fn quotation(text: &str) -> String {
    let safe = markdown::safe(&text::truncate_middle(text, MAX_MESSAGE_BYTES));
    let lines = safe
        .lines()
        .map(|line| format!("> {line}").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

/// Foreman's question, without the advice that follows it.
///
/// It ends at the last question mark, since the name of a test or a file in it may hold another.
fn first_sentence(question: &str) -> &str {
    question
        .rfind('?')
        .map_or(question, |end| &question[..=end])
}

/// What the worker asked through a tool, and its last message if the run escalates because of that.
fn workers_question(ending: &RunSummary) -> Option<String> {
    let asks_permission = ending
        .follow_up
        .as_ref()
        .is_some_and(|it| it.asks_permission);
    // The rule names why the run ended. These two say that the worker needs a person, or stopped
    // with work left.
    let is_its_own = matches!(ending.rule, Rule::NeedsHuman | Rule::WorkerStoppedShort);
    let mut parts = Vec::from_iter(quote_under(ending, labels::QUESTION));
    if is_its_own || asks_permission {
        parts.extend(quote_under(ending, labels::LAST_MESSAGE));
    }
    parts.dedup();
    if parts.is_empty() {
        return None;
    }
    Some(parts.join("\n\n"))
}

fn quote_under<'a>(ending: &'a RunSummary, label: &str) -> Option<&'a str> {
    let quote = ending.quotes.iter().find(|it| it.label == label)?;
    Some(&quote.text)
}

fn quoted(quote: &Quote) -> String {
    let text = block(&text::truncate_middle(&quote.text, MAX_QUOTE_BYTES));
    format!("**{}**\n\n{text}\n", markdown_inline(&quote.label))
}
