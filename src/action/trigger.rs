//! Whether the event asks for a run.
//!
//! This comes before the settings are read, so an event that is not for Foreman fetches nothing.

use anyhow::Result;

use super::{
    conversation::{Reader, Reply},
    marker::Marker,
    request::Request,
    skip::SkipReason,
};
use crate::{
    github::{EventKind, LabelEvent, MERGE_QUEUE_PREFIX, MergeGroup, PullEvent, WorkflowRun},
    model::CommitId,
};

/// An event that asks for a run, from a sender who may.
pub enum Trigger {
    Dispatch,
    /// With the branch, unless it is a tag's.
    Push(Option<String>),
    AfterWorkflow(WorkflowRun),
    Schedule,
    Pull(Box<PullEvent>),
    MergeGroup(MergeGroup),
    Label(Box<LabelEvent>),
    Reply(Box<Reply>),
}

impl Trigger {
    /// The commit to read the settings from, where the checkout holds work under review, which must
    /// not choose its own settings.
    pub fn settings_commit(&self) -> Option<&CommitId> {
        match self {
            Self::Pull(event) => Some(&event.pull_request.base.sha),
            Self::MergeGroup(group) => Some(&group.base_sha),
            Self::Reply(reply) => match reply.earlier() {
                Some(marker) => Some(&marker.settings_from),
                None => Some(&reply.pull.as_ref()?.base.sha),
            },
            _ => None,
        }
    }

    /// Whether the job starts from what the workflow checked out, and ends in a new pull request.
    pub fn works_on_a_branch(&self) -> bool {
        !matches!(self, Self::Pull(_) | Self::MergeGroup(_) | Self::Reply(_))
    }

    /// The branch whose new commits led to this event, and to no person's request.
    pub fn moved_branch(&self) -> Option<&str> {
        match self {
            Self::Push(branch) => branch.as_deref(),
            Self::AfterWorkflow(run) => Some(&run.head_branch),
            _ => None,
        }
    }
}

/// `branch` is the one that the workflow runs on.
pub async fn from_event(
    event: EventKind,
    request: Option<&Request>,
    branch: Option<&str>,
    reader: &Reader<'_>,
) -> Result<Result<Trigger, SkipReason>> {
    let trigger = match (event, request) {
        (EventKind::Push, _) => Trigger::Push(branch.map(String::from)),
        (EventKind::Dispatch | EventKind::WorkflowRun(None), _) => Trigger::Dispatch,
        (EventKind::WorkflowRun(Some(run)), _) if !run.is_in(reader.repository) => {
            return Ok(Err(SkipReason::Fork));
        }
        (EventKind::WorkflowRun(Some(run)), _) => Trigger::AfterWorkflow(run),
        (EventKind::Schedule, _) => Trigger::Schedule,
        (EventKind::Pull(event), _) => Trigger::Pull(Box::new(event)),
        (EventKind::MergeGroup(group), _) => Trigger::MergeGroup(group),
        (EventKind::IssueLabeled(event), _) if Marker::is_in(&event.issue.body) => {
            return Ok(Err(SkipReason::LabelOnEscalation));
        }
        (EventKind::IssueLabeled(event), _) => Trigger::Label(Box::new(event)),
        (EventKind::Other(name), _) => return Ok(Err(SkipReason::OtherEvent(name))),
        (event, Some(request)) => {
            let reply = reader.read(&event, request).await?;
            return Ok(reply.map(|reply| Trigger::Reply(Box::new(reply))));
        }
        (_, None) => return Ok(Err(SkipReason::NotACommand)),
    };
    let moved = trigger.moved_branch().unwrap_or_default();
    Ok(if moved.starts_with(MERGE_QUEUE_PREFIX) {
        Err(SkipReason::MergeQueueBranch)
    } else {
        Ok(trigger)
    })
}
