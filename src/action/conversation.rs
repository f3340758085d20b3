//! What Foreman has asked or delivered on the issue or the pull request that a command is on.

use anyhow::{Context, Result};

use super::{
    command::Command,
    escalation::own_marker,
    issues::Purpose,
    marker::Marker,
    request::{Request, Source},
    review::{self, Threads},
    skip::SkipReason,
    writers::Writers,
};
use crate::{
    github::{Client, EventKind, Pull, PullNumber, Pulls},
    session::continuation,
};

/// A `/foreman` command, with all that it may refer to.
pub struct Reply {
    pub request: Request,
    /// An answer has the review's threads after it.
    pub command: Command,
    /// The pull request that it is on.
    pub pull: Option<Pull>,
    /// From that pull request, if Foreman opened it.
    pub delivered: Option<Marker>,
    /// The question that awaits an answer.
    pub question: Option<Marker>,
    /// That question when the command was written. A run may have replaced it since.
    pub question_then: Option<Marker>,
}

impl Reply {
    /// The run that the command continues. `None` if it asks for a new job.
    pub fn earlier(&self) -> Option<&Marker> {
        self.question.as_ref().or(self.delivered.as_ref())
    }
}

/// What a command is made from, apart from its event.
pub struct Reader<'a> {
    pub client: &'a Client,
    pub writers: &'a Writers<'a>,
    /// `owner/name`.
    pub repository: &'a str,
    pub step_id: &'a str,
}

impl Reader<'_> {
    pub async fn read(
        &self,
        event: &EventKind,
        request: &Request,
    ) -> Result<Result<Reply, SkipReason>> {
        let mut reply = Reply {
            request: request.clone(),
            command: request.command.clone().unwrap_or(Command::Empty),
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
        if let Command::Answer(text) = &reply.command {
            continuation::check_answer(text)?;
        }
        Ok(match self.add_threads(&mut reply, event).await? {
            Some(reason) => Err(reason),
            None => Ok(reply),
        })
    }

    /// `body_then` is the issue's description in the event.
    async fn read_issue(&self, reply: &mut Reply, body_then: &str) -> Result<Option<SkipReason>> {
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

    async fn read_pull(&self, reply: &mut Reply) -> Result<Option<SkipReason>> {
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
        if let (Some(SkipReason::ReviewWithoutCommand), Source::Review(id)) =
            (&refusal, reply.request.source)
            && review::has_a_commanding_comment(Pulls(self.client), pull.number, id).await?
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
    async fn read_comments(&self, reply: &mut Reply) -> Result<()> {
        for comment in self.client.list_comments(reply.request.issue).await? {
            if let Some(marker) = own_marker(self.client, &comment.user, &comment.body).await? {
                let is_earlier = match reply.request.source {
                    Source::Comment(id) => comment.id < id,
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
        reply: &mut Reply,
        event: &EventKind,
    ) -> Result<Option<SkipReason>> {
        let Some(pull) = &reply.pull else {
            return Ok((reply.command == Command::Empty).then_some(SkipReason::EmptyCommand));
        };
        let threads = review::threads(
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
            threads = review::place(&event.comment);
        }
        let text = match &reply.command {
            Command::Approve => return Ok(None),
            Command::Empty if threads.is_empty() => return Ok(Some(SkipReason::EmptyCommand)),
            Command::Empty => "Do what these review comments ask.",
            Command::Answer(text) => text,
        };
        reply.command = Command::Answer(format!("{text}\n\n{threads}").trim_end().to_owned());
        Ok(None)
    }
}
