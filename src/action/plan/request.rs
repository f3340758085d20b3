//! A person's request for a run: a label or a command. Each gets a reaction or a reply.

use std::{cell::RefCell, collections::HashMap};

use anyhow::{Context, Result};

use super::{command::CommentCommand, trigger::SkipReason};
use crate::{
    action::tags::OWN_TAG,
    github::{CommentId, EventKind, GitHubClient, GitHubUser, IssueNumber, Reactable, ReviewId},
    text::markdown,
};

/// A request from someone with write access.
#[derive(Clone, Debug, PartialEq)]
pub struct RunRequest {
    /// The issue or the pull request that it is on.
    pub issue: IssueNumber,
    /// The person's login.
    pub by: String,
    pub source: RequestSource,
    /// For a review or one of its comments, whose ids say nothing of their order among other comments.
    pub at: Option<jiff::Timestamp>,
    /// `None` for a label, and for a review that asks for changes without a command.
    pub command: Option<CommentCommand>,
}

/// What the person did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestSource {
    Label,
    Comment(CommentId),
    Review(ReviewId),
    /// `thread` is the first comment of its thread.
    ReviewComment {
        id: CommentId,
        thread: CommentId,
    },
}

/// Whether an event may go on.
pub enum Admission {
    /// With no request, if the event is of a kind that no person has to ask for.
    Admitted(Option<RunRequest>),
    /// Nobody is told.
    Skip(SkipReason),
}

impl RequestSource {
    pub fn reactable(self) -> Option<Reactable> {
        match self {
            Self::Comment(id) => Some(Reactable::Comment(id)),
            Self::ReviewComment { id, .. } => Some(Reactable::ReviewComment(id)),
            Self::Label | Self::Review(_) => None,
        }
    }
}

pub async fn admit(event: &EventKind, writers: &Writers<'_>) -> Result<Admission> {
    let Some((issue, source, sender, text)) = parts_of(event) else {
        return Ok(Admission::Admitted(None));
    };
    let command = CommentCommand::parse(text);
    let needs_no_command = match event {
        EventKind::ReviewSubmitted(event) => event.review.requests_changes(),
        _ => source == RequestSource::Label,
    };
    Ok(if command.is_none() && !needs_no_command {
        Admission::Skip(SkipReason::NotACommand)
    } else if sender.is_bot() {
        Admission::Skip(SkipReason::Bot)
    } else if !writers.include(sender).await? {
        Admission::Skip(SkipReason::NoWriteAccess)
    } else {
        Admission::Admitted(Some(RunRequest {
            issue,
            by: sender.login.clone(),
            source,
            at: match event {
                EventKind::ReviewSubmitted(event) => event.review.submitted_at,
                EventKind::ReviewCommentCreated(event) => event.comment.created_at,
                _ => None,
            },
            command,
        }))
    })
}

fn parts_of(event: &EventKind) -> Option<(IssueNumber, RequestSource, &GitHubUser, &str)> {
    Some(match event {
        EventKind::IssueLabeled(event) => {
            (event.issue.number, RequestSource::Label, &event.sender, "")
        }
        EventKind::CommentCreated(event) => {
            let comment = &event.comment;
            (
                event.issue.number,
                RequestSource::Comment(comment.id),
                &comment.user,
                &comment.body,
            )
        }
        EventKind::ReviewSubmitted(event) => {
            let (pull, review) = (event.pull_request.number, &event.review);
            (
                pull.into(),
                RequestSource::Review(review.id),
                &review.user,
                &review.body,
            )
        }
        EventKind::ReviewCommentCreated(event) => {
            let (pull, comment) = (event.pull_request.number, &event.comment);
            let (id, thread) = (comment.id, comment.thread());
            (
                pull.into(),
                RequestSource::ReviewComment { id, thread },
                &comment.user,
                &comment.body,
            )
        }
        _ => return None,
    })
}

/// The people with write access. GitHub is asked once about each.
pub struct Writers<'a> {
    client: &'a GitHubClient,
    known: RefCell<HashMap<String, bool>>,
}

impl<'a> Writers<'a> {
    pub fn new(client: &'a GitHubClient) -> Self {
        Self {
            client,
            known: RefCell::default(),
        }
    }

    pub async fn include(&self, user: &GitHubUser) -> Result<bool> {
        if user.is_bot() || user.login.is_empty() {
            return Ok(false);
        }
        if let Some(known) = self.known.borrow().get(&user.login) {
            return Ok(*known);
        }
        let may_write = self.client.has_write_access(&user.login).await;
        let may_write =
            may_write.with_context(|| format!("cannot tell whether {} may write", user.login))?;
        self.known
            .borrow_mut()
            .insert(user.login.clone(), may_write);
        Ok(may_write)
    }

    /// What a writer said, as GitHub shows it, after their name. `None` for anybody else.
    pub async fn quote(&self, user: &GitHubUser, body: &str) -> Result<Option<String>> {
        let shown = markdown::without_comments(body);
        if shown.trim().is_empty() || body.starts_with(OWN_TAG) || !self.include(user).await? {
            return Ok(None);
        }
        Ok(Some(format!("{} wrote:\n{}", user.login, shown.trim())))
    }
}
