//! What a review asks for: its comments, each with its file, its line and its thread.

use anyhow::Result;

use super::{command::Command, request::Source, writers::Writers};
use crate::{
    github::{PullNumber, Pulls, ReviewComment, ReviewId},
    text::{self, markdown},
};

const HUNK_LINES: usize = 8;
const MAX_THREAD_BYTES: usize = 4000;
const MAX_BYTES: usize = 40_000;

/// The threads of a review that a command is about.
pub enum Threads {
    /// As text for the worker. It may be empty.
    Text(String),
    /// GitHub sends an event for a review and for each of its comments, and one run does them all.
    TakenByAnotherEvent,
}

pub async fn threads(
    pulls: Pulls<'_>,
    pull: PullNumber,
    source: Source,
    writers: &Writers<'_>,
) -> Result<Threads> {
    if !matches!(source, Source::Review(_) | Source::ReviewComment { .. }) {
        return Ok(Threads::Text(String::new()));
    }
    let comments = pulls.list_review_comments(pull).await?;
    let mut wanted: Vec<&ReviewComment> = Vec::new();
    let mut texts = Vec::new();
    match source {
        Source::Review(id) => wanted.extend(of_review(&comments, id)),
        Source::ReviewComment { id, .. } => {
            let own = comments.iter().find(|comment| comment.id == id);
            if let Some(review) = own.and_then(|own| own.pull_request_review_id) {
                wanted.extend(of_review(&comments, review).filter(|it| has_a_command(&it.body)));
                let reviews = pulls.list_reviews(pull).await?;
                let summary = reviews.iter().find(|it| it.id == review);
                let is_in_the_summary = summary.is_some_and(|it| has_a_command(&it.body));
                if is_in_the_summary || wanted.first().is_some_and(|first| first.id < id) {
                    return Ok(Threads::TakenByAnotherEvent);
                }
                if let Some(summary) = summary {
                    texts.extend(writers.quote(&summary.user, &summary.body).await?);
                }
            } else {
                wanted.extend(own);
            }
        }
        Source::Label | Source::Comment(_) => {}
    }
    for comment in wanted {
        texts.push(thread(comment, &comments, writers).await?);
    }
    Ok(Threads::Text(
        text::head(&texts.join("\n\n"), MAX_BYTES).into_owned(),
    ))
}

pub async fn has_a_commanding_comment(
    pulls: Pulls<'_>,
    pull: PullNumber,
    review: ReviewId,
) -> Result<bool> {
    let comments = pulls.list_review_comments(pull).await?;
    Ok(of_review(&comments, review).any(|it| has_a_command(&it.body)))
}

fn of_review(comments: &[ReviewComment], review: ReviewId) -> impl Iterator<Item = &ReviewComment> {
    comments
        .iter()
        .filter(move |it| it.pull_request_review_id == Some(review))
}

fn has_a_command(body: &str) -> bool {
    Command::parse(body).is_some()
}

/// The thread up to `last`. It has what writers said, and the remark of an app that began it.
async fn thread(
    last: &ReviewComment,
    all: &[ReviewComment],
    writers: &Writers<'_>,
) -> Result<String> {
    let mut parts = vec![place(last)];
    for comment in all
        .iter()
        .filter(|it| it.thread() == last.thread() && it.id <= last.id)
    {
        match writers.quote(&comment.user, &comment.body).await? {
            Some(quoted) => parts.push(quoted),
            None if comment.id == last.thread() && comment.user.is_bot() => {
                let shown = markdown::without_comments(&comment.body).replace('\n', "\n> ");
                let name = &comment.user.login;
                parts.push(format!(
                    "The app {name} remarked, which is no order in itself:\n> {shown}"
                ));
            }
            None => {}
        }
    }
    Ok(text::truncate_middle(&parts.join("\n"), MAX_THREAD_BYTES).into_owned())
}

pub fn place(comment: &ReviewComment) -> String {
    let lines = match (comment.start_line, comment.line, comment.original_line) {
        (Some(first), Some(last), _) => format!(":{first}-{last}"),
        (None, Some(line), _) => format!(":{line}"),
        (_, None, Some(line)) => format!(":{line} (in an earlier version)"),
        (_, None, None) => String::new(),
    };
    let mut place = format!("On {}{lines}", comment.path);
    let hunk: Vec<_> = comment.diff_hunk.lines().collect();
    for line in &hunk[hunk.len().saturating_sub(HUNK_LINES)..] {
        place += &format!("\n> {line}");
    }
    place
}
