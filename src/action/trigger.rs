//! Whether the event asks for a run, and whether its sender may ask for one.
//!
//! This comes before the settings are read, so an event that is not for Foreman fetches nothing.

use anyhow::{Context, Result};

use super::{escalation::own_marker, marker::Marker, skip::SkipReason};
use crate::{
    delivery::BRANCH_PREFIX,
    github::{Client, CommentEvent, EventKind, IssueNumber, LabelEvent, PullEvent, User},
    model::CommitId,
    session::continuation::{self, Approvable},
};

/// An event that asks for a run, from a sender who may.
pub enum Trigger {
    /// A dispatch, a push or another workflow's end.
    Branch,
    Schedule,
    Pull(Box<PullEvent>),
    Label(Box<LabelEvent>),
    Reply(Box<Reply>),
}

/// A `/foreman` comment on an escalation.
pub struct Reply {
    pub issue: IssueNumber,
    /// The sender's login.
    pub by: String,
    pub command: Command,
    /// As the escalation is now.
    pub marker: Marker,
    /// What the escalation offered for approval when the comment was written.
    pub offered: Option<Approvable>,
}

/// What a `/foreman` comment says.
#[derive(Debug, PartialEq)]
pub enum Command {
    Answer(String),
    Approve,
}

/// The result of looking at an event.
pub enum Triggered {
    By(Trigger),
    Skip(SkipReason),
}

/// An escalation's marker now, and at the time of a comment. A run may have replaced it in between.
struct Markers {
    current: Marker,
    when_written: Option<Marker>,
}

impl Trigger {
    /// The commit to read the settings from, where the checkout holds work under review, which must
    /// not choose its own settings.
    pub fn settings_commit(&self) -> Option<&CommitId> {
        match self {
            Self::Pull(event) => Some(&event.pull_request.base.sha),
            Self::Reply(reply) => Some(&reply.marker.settings_from),
            Self::Branch | Self::Schedule | Self::Label(_) => None,
        }
    }
}

impl Command {
    fn parse(comment: &str) -> Option<Self> {
        let comment = comment.replace("\r\n", "\n");
        let (first_word, rest) = comment.trim().split_once(char::is_whitespace)?;
        if !first_word.eq_ignore_ascii_case("/foreman") {
            return None;
        }
        let rest = rest.trim();
        if rest
            .trim_end_matches(['.', '!'])
            .eq_ignore_ascii_case("approve")
        {
            Some(Self::Approve)
        } else {
            Some(Self::Answer(rest.to_owned()))
        }
    }
}

/// `branch` is the one that the workflow runs on.
pub async fn from_event(
    event: EventKind,
    branch: Option<&str>,
    step_id: &str,
    client: &Client,
) -> Result<Triggered> {
    Ok(match event {
        EventKind::Push if branch.is_some_and(|branch| branch.starts_with(BRANCH_PREFIX)) => {
            Triggered::Skip(SkipReason::PushToOwnBranch)
        }
        EventKind::Push | EventKind::Dispatch | EventKind::WorkflowRun => {
            Triggered::By(Trigger::Branch)
        }
        EventKind::Schedule => Triggered::By(Trigger::Schedule),
        EventKind::Pull(event) => Triggered::By(Trigger::Pull(Box::new(event))),
        EventKind::IssueLabeled(event) => from_label(event, client).await?,
        EventKind::CommentCreated(event) => from_comment(event, step_id, client).await?,
        EventKind::Other(name) => Triggered::Skip(SkipReason::OtherEvent(name)),
    })
}

async fn from_label(event: LabelEvent, client: &Client) -> Result<Triggered> {
    if Marker::is_in(&event.issue.body) {
        return Ok(Triggered::Skip(SkipReason::LabelOnEscalation));
    }
    Ok(match objection_to(&event.sender, client).await? {
        Some(reason) => Triggered::Skip(reason),
        None => Triggered::By(Trigger::Label(Box::new(event))),
    })
}

async fn from_comment(event: CommentEvent, step_id: &str, client: &Client) -> Result<Triggered> {
    let Some(command) = Command::parse(&event.comment.body) else {
        return Ok(Triggered::Skip(SkipReason::NotACommand));
    };
    let markers = find_markers(&event, client).await;
    let Some(markers) = markers.context("cannot read the escalation")? else {
        return Ok(Triggered::Skip(SkipReason::NotAnEscalation));
    };
    if markers.current.step != step_id {
        return Ok(Triggered::Skip(SkipReason::OtherStep));
    }
    if let Some(reason) = objection_to(&event.comment.user, client).await? {
        return Ok(Triggered::Skip(reason));
    }
    if let Command::Answer(text) = &command {
        continuation::check_answer(text)?;
    }
    Ok(Triggered::By(Trigger::Reply(Box::new(Reply {
        issue: event.issue.number,
        by: event.comment.user.login,
        command,
        marker: markers.current,
        offered: markers.when_written.and_then(|marker| marker.approvable),
    }))))
}

/// `None` unless the comment is on an open escalation.
async fn find_markers(event: &CommentEvent, client: &Client) -> Result<Option<Markers>> {
    let issue = client.get_issue(event.issue.number).await?;
    if !issue.is_open() {
        return Ok(None);
    }
    if let Some(current) = own_marker(client, &issue.user, &issue.body).await? {
        let when_written = Marker::read(&event.issue.body)?;
        return Ok(Some(Markers {
            current,
            when_written,
        }));
    }
    // On an issue that is the job, each question is a comment.
    let mut current = None;
    let mut when_written = None;
    for comment in client.list_comments(issue.number).await? {
        if let Some(marker) = own_marker(client, &comment.user, &comment.body).await? {
            if comment.id < event.comment.id {
                when_written = Some(marker.clone());
            }
            current = Some(marker);
        }
    }
    Ok(current.map(|current| Markers {
        current,
        when_written,
    }))
}

/// Why `sender` may not start a run, if so.
async fn objection_to(sender: &User, client: &Client) -> Result<Option<SkipReason>> {
    if sender.is_bot() {
        return Ok(Some(SkipReason::Bot));
    }
    let may_write = client.has_write_access(&sender.login).await;
    let may_write = may_write.context("cannot tell whether the sender may write")?;
    Ok((!may_write).then_some(SkipReason::NoWriteAccess))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_starts_the_comment_and_has_something_after_it() {
        for comment in [
            "/foreman",
            "/foreman \r\n",
            "Try /foreman go",
            "/foremanly go",
        ] {
            assert_eq!(Command::parse(comment), None, "{comment}");
        }
        let answer = Command::Answer("Yes.\nAnd more.".into());
        assert_eq!(
            Command::parse(" /Foreman\r\nYes.\r\nAnd more.\r\n"),
            Some(answer)
        );
    }

    #[test]
    fn only_the_word_alone_approves() {
        assert_eq!(Command::parse("/foreman Approve!"), Some(Command::Approve));
        let answer = Command::Answer("approve of nothing".into());
        assert_eq!(Command::parse("/foreman approve of nothing"), Some(answer));
    }
}
