//! Decides whether the person behind an event may start a run.
//!
//! A request is a label on an issue, or a `/foreman` command in a comment or a review. Anyone can
//! comment on a public repository, so only writers, the people with write access, can make one.
//! This is the first thing that the action checks, and anybody else gets no response at all.

use anyhow::Result;

use super::{command::CommentCommand, trigger::SkipReason, writers::Writers};
use crate::github::{CommentId, EventKind, GitHubUser, IssueNumber, Reactable, ReviewId};

/// A request from someone with write access.
#[derive(Clone, Debug, PartialEq)]
pub struct RunRequest {
    /// The issue or the pull request that it is on.
    pub issue: IssueNumber,
    /// The person's login.
    pub by: String,
    pub source: RequestSource,
    /// When it was made, for a review or one of its comments. Their ids say nothing of their order
    /// among other comments.
    pub at: Option<jiff::Timestamp>,
    /// What it says. `None` for a label, and for a review that asks for changes without a command.
    pub command: Option<CommentCommand>,
}

/// What the person did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestSource {
    /// They added a label to an issue.
    Label,
    /// They commented on an issue, or on a pull request as a whole.
    Comment(CommentId),
    /// They submitted a review.
    Review(ReviewId),
    /// They commented on a line or a file. `thread` is the first comment of that thread.
    ReviewComment { id: CommentId, thread: CommentId },
}

/// Whether an event may go on.
pub enum Admission {
    /// The event may go on. There is no request if it is of a kind that no person has to ask for,
    /// such as a schedule.
    Admitted(Option<RunRequest>),
    /// The event starts nothing, and nobody is told.
    Skip(SkipReason),
}

impl RequestSource {
    /// The comment on which a reaction can show that the request was seen. A label and a review
    /// have none.
    pub fn reactable(self) -> Option<Reactable> {
        match self {
            Self::Comment(id) => Some(Reactable::Comment(id)),
            Self::ReviewComment { id, .. } => Some(Reactable::ReviewComment(id)),
            Self::Label | Self::Review(_) => None,
        }
    }
}

/// What a person did in an event, before it is known whether they may start a run.
struct PersonsAct<'a> {
    issue: IssueNumber,
    source: RequestSource,
    sender: &'a GitHubUser,
    /// What they wrote. Empty for a label.
    text: &'a str,
    /// The time of a review or of one of its comments.
    at: Option<jiff::Timestamp>,
}

/// Decides whether `event` may go on, and reads the request in it.
pub async fn admit(event: &EventKind, writers: &Writers<'_>) -> Result<Admission> {
    let Some(act) = persons_act(event) else {
        return Ok(Admission::Admitted(None));
    };
    let command = CommentCommand::parse(act.text);
    // A review that asks for changes goes on without a command, so that its author can be told how
    // to give one.
    let needs_no_command = match event {
        EventKind::ReviewSubmitted(event) => event.review.requests_changes(),
        _ => act.source == RequestSource::Label,
    };
    // Most comments are not for Foreman, and are skipped before GitHub is asked anything.
    if command.is_none() && !needs_no_command {
        return Ok(Admission::Skip(SkipReason::NotACommand));
    }
    if act.sender.is_bot() {
        return Ok(Admission::Skip(SkipReason::Bot));
    }
    if !writers.include(act.sender).await? {
        return Ok(Admission::Skip(SkipReason::NoWriteAccess));
    }
    Ok(Admission::Admitted(Some(RunRequest {
        issue: act.issue,
        by: act.sender.login.clone(),
        source: act.source,
        at: act.at,
        command,
    })))
}

/// What a person did in `event`. `None` if it is not a label, a comment or a review.
fn persons_act(event: &EventKind) -> Option<PersonsAct<'_>> {
    Some(match event {
        EventKind::IssueLabeled(event) => PersonsAct {
            issue: event.issue.number,
            source: RequestSource::Label,
            sender: &event.sender,
            text: "",
            at: None,
        },
        EventKind::CommentCreated(event) => PersonsAct {
            issue: event.issue.number,
            source: RequestSource::Comment(event.comment.id),
            sender: &event.comment.user,
            text: &event.comment.body,
            at: None,
        },
        EventKind::ReviewSubmitted(event) => PersonsAct {
            issue: event.pull_request.number.into(),
            source: RequestSource::Review(event.review.id),
            sender: &event.review.user,
            text: &event.review.body,
            at: event.review.submitted_at,
        },
        EventKind::ReviewCommentCreated(event) => PersonsAct {
            issue: event.pull_request.number.into(),
            source: RequestSource::ReviewComment {
                id: event.comment.id,
                thread: event.comment.thread(),
            },
            sender: &event.comment.user,
            text: &event.comment.body,
            at: event.comment.created_at,
        },
        _ => return None,
    })
}
