//! What Foreman has asked or delivered on the issue or the pull request that a command is on.

use anyhow::{Context, Result};

use super::{
    command::CommentCommand,
    request::{RequestSource, RunRequest, Writers},
    trigger::SkipReason,
};
use crate::{
    action::{
        marker::{Marker, own_marker},
        tags::Purpose,
    },
    github::{EventKind, GitHubClient, Pull, PullNumber, Pulls, ReviewComment, ReviewId},
    session::continuation,
    text::{self, markdown},
};

/// A `/foreman` command, with all that it may refer to.
pub struct CommandContext {
    pub request: RunRequest,
    /// An answer has the review's threads after it.
    pub command: CommentCommand,
    /// The pull request that it is on.
    pub pull: Option<Pull>,
    /// From that pull request, if Foreman opened it.
    pub delivered: Option<Marker>,
    /// The question that awaits an answer.
    pub question: Option<Marker>,
    /// That question when the command was written. A run may have replaced it since.
    pub question_then: Option<Marker>,
}

impl CommandContext {
    /// The run that the command continues. `None` if it asks for a new job.
    pub fn earlier(&self) -> Option<&Marker> {
        self.question.as_ref().or(self.delivered.as_ref())
    }
}

/// What a command is made from, apart from its event.
pub struct CommandReader<'a> {
    pub client: &'a GitHubClient,
    pub writers: &'a Writers<'a>,
    /// `owner/name`.
    pub repository: &'a str,
    pub step_id: &'a str,
}

impl CommandReader<'_> {
    pub async fn read(
        &self,
        event: &EventKind,
        request: &RunRequest,
    ) -> Result<Result<CommandContext, SkipReason>> {
        let mut reply = CommandContext {
            request: request.clone(),
            command: request.command.clone().unwrap_or(CommentCommand::Empty),
            pull: None,
            delivered: None,
            question: None,
            question_then: None,
        };
        let refusal = match event {
            EventKind::CommentCreated(event) if !event.issue.is_pull_request() => {
                self.read_issue(&mut reply, &event.issue.body).await
            }
            _ => self.read_pull(&mut reply).await,
        };
        if let Some(reason) = refusal.context("cannot read what the command is on")? {
            return Ok(Err(reason));
        }
        if reply.earlier().is_some_and(|it| it.step != self.step_id) {
            return Ok(Err(SkipReason::OtherStep));
        }
        if let CommentCommand::Answer(text) = &reply.command {
            continuation::check_answer(text)?;
        }
        Ok(match self.add_threads(&mut reply, event).await? {
            Some(reason) => Err(reason),
            None => Ok(reply),
        })
    }

    /// `body_then` is the issue's description in the event.
    async fn read_issue(
        &self,
        reply: &mut CommandContext,
        body_then: &str,
    ) -> Result<Option<SkipReason>> {
        let issue = self.client.get_issue(reply.request.issue).await?;
        if !issue.is_open() {
            return Ok(Some(SkipReason::ClosedIssue));
        }
        reply.question = own_marker(self.client, &issue.user, &issue.body).await?;
        if reply.question.is_some() {
            reply.question_then = Marker::read(body_then)?;
        } else {
            self.read_comments(reply).await?;
        }
        Ok(reply
            .question
            .is_none()
            .then_some(SkipReason::NotAnEscalation))
    }

    async fn read_pull(&self, reply: &mut CommandContext) -> Result<Option<SkipReason>> {
        let pull = Pulls(self.client)
            .get(PullNumber(reply.request.issue.0))
            .await?;
        if let Some(line) = Marker::first_line_in(&pull.body)
            && self.client.is_own_account(&pull.user.login).await?
        {
            reply.delivered = Marker::read(line)?;
        }
        let refusal = match (&reply.request.command, &reply.delivered) {
            (None, Some(_)) if !pull.is_closed() => Some(SkipReason::ReviewWithoutCommand),
            (None, _) => Some(SkipReason::NotACommand),
            _ if !pull.head.is_in(self.repository) => Some(SkipReason::Fork),
            _ if pull.is_closed() => Some(SkipReason::ClosedPull),
            _ => None,
        };
        if let (Some(SkipReason::ReviewWithoutCommand), RequestSource::Review(id)) =
            (&refusal, reply.request.source)
            && has_a_commanding_comment(Pulls(self.client), pull.number, id).await?
        {
            return Ok(Some(SkipReason::PartOfAReview));
        }
        reply.pull = Some(pull);
        if refusal.is_none() {
            self.read_comments(reply).await?;
        }
        Ok(refusal)
    }

    /// On a pull request, and on an issue that is the job, each question is a comment.
    async fn read_comments(&self, reply: &mut CommandContext) -> Result<()> {
        for comment in self.client.list_comments(reply.request.issue).await? {
            if let Some(marker) = own_marker(self.client, &comment.user, &comment.body).await? {
                let is_earlier = match reply.request.source {
                    RequestSource::Comment(id) => comment.id < id,
                    _ => comment.created_at <= reply.request.at,
                };
                if is_earlier {
                    reply.question_then = Some(marker.clone());
                }
                reply.question = Some(marker);
            } else if Purpose::Settled.is_of(&comment.body)
                && comment.user.login == self.client.login().await?
            {
                reply.question = None;
            }
        }
        Ok(())
    }

    async fn add_threads(
        &self,
        reply: &mut CommandContext,
        event: &EventKind,
    ) -> Result<Option<SkipReason>> {
        let Some(pull) = &reply.pull else {
            return Ok((reply.command == CommentCommand::Empty).then_some(SkipReason::EmptyCommand));
        };
        let threads = threads(
            Pulls(self.client),
            pull.number,
            reply.request.source,
            self.writers,
        );
        let Threads::Text(mut threads) = threads.await.context("cannot read the review")? else {
            return Ok(Some(SkipReason::PartOfAReview));
        };
        // The list may lag behind the event.
        if let (EventKind::ReviewCommentCreated(event), "") = (event, threads.as_str()) {
            threads = place(&event.comment);
        }
        let text = match &reply.command {
            CommentCommand::Approve => return Ok(None),
            CommentCommand::Empty if threads.is_empty() => {
                return Ok(Some(SkipReason::EmptyCommand));
            }
            CommentCommand::Empty => "Do what these review comments ask.",
            CommentCommand::Answer(text) => text,
        };
        reply.command =
            CommentCommand::Answer(format!("{text}\n\n{threads}").trim_end().to_owned());
        Ok(None)
    }
}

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
    source: RequestSource,
    writers: &Writers<'_>,
) -> Result<Threads> {
    if !matches!(
        source,
        RequestSource::Review(_) | RequestSource::ReviewComment { .. }
    ) {
        return Ok(Threads::Text(String::new()));
    }
    let comments = pulls.list_review_comments(pull).await?;
    let mut wanted: Vec<&ReviewComment> = Vec::new();
    let mut texts = Vec::new();
    match source {
        RequestSource::Review(id) => wanted.extend(of_review(&comments, id)),
        RequestSource::ReviewComment { id, .. } => {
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
        RequestSource::Label | RequestSource::Comment(_) => {}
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
    CommentCommand::parse(body).is_some()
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
