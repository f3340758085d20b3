//! Reads what a `/foreman` command refers to, on the issue or the pull request where it was
//! written.
//!
//! A command may answer a question that Foreman asked there, ask for a change to a pull request
//! that Foreman opened, or give the coding agent a new job on a person's pull request. The first
//! two are known by a marker: the hidden line in which an earlier run stored what it takes to go
//! on.
//!
//! A command in a review also brings that review's comments, each with its file, its line and its
//! thread. Only the words of writers, the people with write access, reach the coding agent as
//! instructions.

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::{
    command::CommentCommand,
    question_comments::{self, CommentedQuestions},
    request::{RequestSource, RunRequest},
    trigger::SkipReason,
    writers::Writers,
};
use crate::{
    action::{
        marker::{Marker, MarkerFault},
        questions,
        tags::HOW_TO_ASK_FOR_A_CHANGE,
    },
    delivery::is_own_branch,
    github::{EventKind, GitHubClient, Pull, PullNumber, Pulls, ReviewComment, ReviewId},
    settings::Settings,
    text::{self, markdown},
};

/// A `/foreman` command, with all that it may refer to.
pub struct CommandContext {
    /// Who gave the command, where and when.
    pub request: RunRequest,
    /// What the command says. An answer has the text of the review's threads added to it.
    pub command: CommentCommand,
    /// The pull request that the command is on. `None` on an issue.
    pub pull: Option<Pull>,
    /// The marker in that pull request's description, if Foreman opened it.
    pub delivered: Option<Marker>,
    /// The marker of the question that awaits an answer.
    pub question: Option<Marker>,
    /// The marker of the question as it was when the command was written. A run may have replaced
    /// it since.
    pub question_then: Option<Marker>,
}

impl CommandContext {
    /// The marker of the run that the command continues. `None` if it asks for a new job.
    pub fn earlier(&self) -> Option<&Marker> {
        self.question.as_ref().or(self.delivered.as_ref())
    }

    pub fn earlier_mut(&mut self) -> Option<&mut Marker> {
        self.question.as_mut().or(self.delivered.as_mut())
    }
}

/// What it takes to read a command's context, apart from the event.
pub struct CommandReader<'a> {
    pub client: &'a GitHubClient,
    pub writers: &'a Writers<'a>,
    /// This repository, as `owner/name`.
    pub repository: &'a str,
    /// The id of this workflow step, which continues only the runs that it began.
    pub step_id: &'a str,
}

impl CommandReader<'_> {
    /// Reads the context of `request`. The inner error is the reason why it starts no run.
    pub async fn read(
        &self,
        event: &EventKind,
        request: &RunRequest,
    ) -> Result<Result<CommandContext, SkipReason>> {
        let mut context = CommandContext {
            request: request.clone(),
            command: request.command.clone().unwrap_or(CommentCommand::Empty),
            pull: None,
            delivered: None,
            question: None,
            question_then: None,
        };
        let refusal = match event {
            EventKind::CommentCreated(event) if !event.issue.is_pull_request() => {
                self.read_issue(&mut context, &event.issue.body).await
            }
            _ => self.read_pull(&mut context).await,
        };
        if let Some(reason) = refusal.context("cannot read what the command is on")? {
            return Ok(Err(reason));
        }
        if context.earlier().is_some_and(|it| it.step != self.step_id) {
            return Ok(Err(SkipReason::OtherStep));
        }
        Ok(match self.add_threads(&mut context, event).await? {
            Some(reason) => Err(reason),
            None => Ok(context),
        })
    }

    /// Finds the open question on an issue. Returns the reason to skip the command, if there is
    /// one.
    ///
    /// `body_then` is the issue's description in the event, which is what the sender saw.
    async fn read_issue(
        &self,
        context: &mut CommandContext,
        body_then: &str,
    ) -> Result<Option<SkipReason>> {
        let issue = self.client.get_issue(context.request.issue).await?;
        if !issue.is_open() {
            return Ok(Some(SkipReason::ClosedIssue));
        }
        // The question is the description of an issue that Foreman opened, or a comment on an issue
        // that a label made the job.
        let is_own = issue.user.login == self.client.login().await?;
        let otherwise = match questions::marker_of(&issue).filter(|_| is_own) {
            Some(Ok(mut marker)) => {
                let comments = question_comments::list_own(self.client, issue.number).await?;
                question_comments::add_kept_answers(&mut marker, &comments);
                let then = Marker::find(body_then, |it| it.is_for_issue(issue.number));
                context.question_then = then.ok().map(|found| found.marker);
                context.question = Some(marker);
                return Ok(None);
            }
            Some(Err(fault)) => Some(SkipReason::UnusableMarker {
                fault,
                url: issue.html_url,
            }),
            None => None,
        };
        let refusal = self.read_comments(context).await?;
        Ok(match context.question {
            Some(_) => None,
            None => otherwise.or(refusal).or(Some(SkipReason::NotAnEscalation)),
        })
    }

    /// Reads a pull request and its open question. Returns the reason to skip the command, if there
    /// is one.
    async fn read_pull(&self, context: &mut CommandContext) -> Result<Option<SkipReason>> {
        let pull = Pulls(self.client)
            .get(PullNumber(context.request.issue.0))
            .await?;
        let mut unusable = None;
        // Anyone can paste a marker into a pull request of their own.
        if let Some(marker) = marker_of_pull(&pull)
            && self.client.is_own_account(&pull.user.login).await?
        {
            let url = pull.html_url.clone();
            match marker {
                Ok(marker) => context.delivered = Some(marker),
                Err(fault) => unusable = Some(SkipReason::UnusableMarker { fault, url }),
            }
        }
        let refusal = match (&context.request.command, &context.delivered) {
            // A request with no command is a review that asks for changes. On Foreman's own pull
            // request its author is told how to give one.
            (None, Some(_)) if !pull.is_closed() => Some(SkipReason::ReviewWithoutCommand),
            (None, _) => Some(SkipReason::NotACommand),
            _ if !pull.head.is_in(self.repository) => Some(SkipReason::Fork),
            _ if pull.is_closed() => Some(SkipReason::ClosedPull),
            _ => unusable,
        };
        // That advice would be wrong if one of the review's comments has a command, whose own event
        // starts the run.
        if let (Some(SkipReason::ReviewWithoutCommand), RequestSource::Review(id)) =
            (&refusal, context.request.source)
            && has_a_commanding_comment(Pulls(self.client), pull.number, id).await?
        {
            return Ok(Some(SkipReason::PartOfAReview));
        }
        context.pull = Some(pull);
        if refusal.is_none() {
            return self.read_comments(context).await;
        }
        Ok(refusal)
    }

    /// Finds the open question among the comments. Returns the reason to skip the command, if there
    /// is one.
    ///
    /// On a pull request, and on an issue that is the job, each question is a comment.
    async fn read_comments(&self, context: &mut CommandContext) -> Result<Option<SkipReason>> {
        let request = &context.request;
        let comments = question_comments::list_own(self.client, request.issue).await?;
        let mut found = CommentedQuestions::read(&comments, request.issue);
        // The id of a review says nothing of its order among these comments, so its time decides.
        let then = found.asked.iter().rfind(|(it, _)| match request.source {
            RequestSource::Comment(id) => it.id < id,
            _ => it.created_at <= request.at,
        });
        context.question_then = then.and_then(|(_, marker)| marker.clone().ok());
        match found.asked.pop().filter(|_| !found.is_settled) {
            Some((_, Ok(marker))) => context.question = Some(marker),
            Some((comment, Err(fault))) => {
                let url = comment.html_url.clone();
                return Ok(Some(SkipReason::UnusableMarker { fault, url }));
            }
            None => {}
        }
        if let Some(marker) = context.earlier_mut() {
            question_comments::add_kept_answers(marker, &comments);
        }
        Ok(None)
    }

    /// Adds the review's threads to the command's text. Returns the reason to skip the command, if
    /// there is one.
    async fn add_threads(
        &self,
        context: &mut CommandContext,
        event: &EventKind,
    ) -> Result<Option<SkipReason>> {
        let Some(pull) = &context.pull else {
            if context.command == CommentCommand::Empty {
                return Ok(Some(SkipReason::EmptyCommand));
            }
            return Ok(None);
        };
        let threads = threads(
            Pulls(self.client),
            pull.number,
            context.request.source,
            event,
            self.writers,
        );
        let Threads::Text(threads) = threads.await.context("cannot read the review")? else {
            return Ok(Some(SkipReason::PartOfAReview));
        };
        let text = match &context.command {
            // An approval has no text to add the threads to.
            CommentCommand::Approve => return Ok(None),
            CommentCommand::Empty if threads.is_empty() => {
                return Ok(Some(SkipReason::EmptyCommand));
            }
            CommentCommand::Empty => "Do what these review comments ask.",
            CommentCommand::Answer(text) => text,
        };
        context.command =
            CommentCommand::Answer(format!("{text}\n\n{threads}").trim_end().to_owned());
        Ok(None)
    }
}

/// The marker in the description of `pull`. `None` if nothing shows that Foreman opened it.
pub(super) fn marker_of_pull(pull: &Pull) -> Option<Result<Marker, MarkerFault>> {
    let branch = &pull.head.name;
    match Marker::find(&pull.body, |it| it.is_for_the_pull_from(branch)) {
        Err(MarkerFault::Missing) => {
            // A person may open a pull request from a branch that Foreman saved.
            let is_from_own_branch =
                pull.user.is_bot() && is_own_branch(branch, &Settings::default().branch_prefix);
            let is_own = is_from_own_branch || pull.body.contains(HOW_TO_ASK_FOR_A_CHANGE);
            is_own.then_some(Err(MarkerFault::Missing))
        }
        found => Some(found.map(|found| found.marker)),
    }
}

/// How many lines of the diff are shown above a comment.
const HUNK_LINES: usize = 8;
/// One line of a generated file could be longer than any job may be.
const MAX_HUNK_LINE_BYTES: usize = 500;

/// The threads of a review that a command is about.
enum Threads {
    /// The threads as text for the agent. It may be empty.
    Text(String),
    /// Another event's run deals with them. GitHub sends an event for a review and one for each of
    /// its comments, and only one of those may start a run.
    TakenByAnotherEvent,
}

/// Collects the threads that the command at `source` is about.
///
/// A command in a review's summary takes all of that review's comments. Otherwise the review's
/// first comment with a command takes all that have one.
async fn threads(
    pulls: Pulls<'_>,
    pull: PullNumber,
    source: RequestSource,
    event: &EventKind,
    writers: &Writers<'_>,
) -> Result<Threads> {
    if !matches!(
        source,
        RequestSource::Review(_) | RequestSource::ReviewComment { .. }
    ) {
        return Ok(Threads::Text(String::new()));
    }
    let mut comments = pulls.list_review_comments(pull).await?;
    // GitHub's list may lag behind the event.
    if let EventKind::ReviewCommentCreated(event) = event
        && comments.iter().all(|it| it.id != event.comment.id)
    {
        comments.push(event.comment.clone());
    }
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
                // The summary has no command, but may explain the comments.
                if let Some(summary) = summary {
                    texts.extend(
                        writers
                            .quote(&summary.user, summary.author_association, &summary.body)
                            .await?,
                    );
                }
            } else {
                wanted.extend(own);
            }
        }
        // These have returned above.
        RequestSource::Label | RequestSource::Comment(_) => {}
    }
    // A thread is given once, however many of its comments are wanted.
    let last_of_each: IndexMap<_, _> = wanted.into_iter().map(|it| (it.thread(), it)).collect();
    for comment in last_of_each.into_values() {
        texts.push(thread(comment, &comments, writers).await?);
    }
    Ok(Threads::Text(texts.join("\n\n")))
}

/// Whether any comment of `review` has a command.
async fn has_a_commanding_comment(
    pulls: Pulls<'_>,
    pull: PullNumber,
    review: ReviewId,
) -> Result<bool> {
    let comments = pulls.list_review_comments(pull).await?;
    Ok(of_review(&comments, review).any(|it| has_a_command(&it.body)))
}

/// Those of `comments` that are part of `review`.
fn of_review(comments: &[ReviewComment], review: ReviewId) -> impl Iterator<Item = &ReviewComment> {
    comments
        .iter()
        .filter(move |it| it.pull_request_review_id == Some(review))
}

fn has_a_command(body: &str) -> bool {
    CommentCommand::parse(body).is_some()
}

/// The text of the thread in which `last` is the last comment that the command is about.
///
/// It has what writers said, and the remark of an app that began the thread, such as a linter.
async fn thread(
    last: &ReviewComment,
    all: &[ReviewComment],
    writers: &Writers<'_>,
) -> Result<String> {
    let mut parts = vec![place(last)];
    for comment in all.iter().filter(|it| it.thread() == last.thread()) {
        // A later command starts a run of its own.
        if comment.id > last.id && has_a_command(&comment.body) {
            continue;
        }
        match writers
            .quote(&comment.user, comment.author_association, &comment.body)
            .await?
        {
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
    Ok(parts.join("\n"))
}

/// Where `comment` is: its file and lines, and the end of the diff that leads up to it.
fn place(comment: &ReviewComment) -> String {
    let lines = match (comment.start_line, comment.line, comment.original_line) {
        (Some(first), Some(last), _) => format!(":{first}-{last}"),
        (None, Some(line), _) => format!(":{line}"),
        (_, None, Some(line)) => format!(":{line} (in an earlier version)"),
        (_, None, None) => String::new(),
    };
    let mut place = format!("On {}{lines}", comment.path);
    let hunk: Vec<_> = comment.diff_hunk.lines().collect();
    for line in &hunk[hunk.len().saturating_sub(HUNK_LINES)..] {
        place += &format!("\n> {}", text::head(line, MAX_HUNK_LINE_BYTES));
    }
    place
}
