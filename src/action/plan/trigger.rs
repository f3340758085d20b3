//! What the workflow's event asks for, or the reason why it starts no run.
//!
//! This comes after the sender's write access was checked, and before the settings are read, so an
//! event that is not for Foreman fetches nothing. Later stages can still skip it, and
//! [`SkipReason`] has their reasons too, with the sentence that people are shown for each.
//!
//! An escalation is an issue or a comment in which Foreman asked a question. A command is a comment
//! with `/foreman`. A marker is the hidden line in an escalation, or in Foreman's pull request,
//! that holds what a later run needs to go on with the job, the coding agent's task.

use std::fmt;

use anyhow::Result;

use super::{
    conversation::{CommandContext, CommandReader},
    repair::{NoRepair, RepairContext},
    request::RunRequest,
};
use crate::{
    action::{
        marker::{Marker, MarkerFault},
        questions::{self, QuestionPost},
        unposted::Unposted,
    },
    github::{EventKind, LabelEvent, MERGE_QUEUE_PREFIX, MergeGroup, PullEvent, WorkflowRun},
    model::CommitId,
};

/// An event that asks for a run, from a sender who may.
pub enum Trigger {
    /// The workflow was started by hand or through the API.
    Dispatch,
    /// A push to this branch, or of a tag if there is none.
    Push(Option<String>),
    /// Another workflow ran, on a commit of this repository.
    AfterWorkflow(WorkflowRun),
    Schedule,
    /// A pull request was opened or changed.
    Pull(Box<PullEvent>),
    /// The merge queue asks for a check.
    MergeGroup(MergeGroup),
    /// A label was added to an issue.
    Label(Box<LabelEvent>),
    /// A person gave a command.
    Command(Box<CommandContext>),
    /// CI failed on Foreman's own pull request.
    Repair(Box<RepairContext>),
}

impl Trigger {
    /// The commit to read the settings from. `None` if the checkout's own will do.
    ///
    /// There is one wherever the checkout holds work under review, which must not choose its own
    /// settings.
    pub fn settings_commit(&self) -> Option<&CommitId> {
        match self {
            Self::Pull(event) => Some(&event.pull_request.base.sha),
            Self::MergeGroup(group) => Some(&group.base_sha),
            // A command that continues an earlier run keeps that run's settings.
            Self::Command(context) => match context.earlier() {
                Some(marker) => Some(&marker.settings_from),
                None => Some(&context.pull.as_ref()?.base.sha),
            },
            Self::Repair(context) => Some(&context.marker.settings_from),
            _ => None,
        }
    }

    /// The marker of the run that the event itself asks to go on from.
    pub fn earlier_mut(&mut self) -> Option<&mut Marker> {
        match self {
            Self::Command(context) => context.earlier_mut(),
            Self::Repair(context) => Some(&mut context.marker),
            _ => None,
        }
    }

    /// Whether the job starts from what the workflow checked out, and ends in a new pull request.
    pub fn works_on_a_branch(&self) -> bool {
        !matches!(
            self,
            Self::Pull(_) | Self::MergeGroup(_) | Self::Command(_) | Self::Repair(_)
        )
    }

    /// The branch whose new commits led to this event, for a push or another workflow's run.
    pub fn moved_branch(&self) -> Option<&str> {
        match self {
            Self::Push(branch) => branch.as_deref(),
            Self::AfterWorkflow(run) => Some(&run.head_branch),
            _ => None,
        }
    }
}

/// Says what `event` asks for. The inner error is the reason why it starts no run.
///
/// `request` is set if a person made the event, and `branch` is the one that the workflow runs on.
pub async fn from_event(
    event: EventKind,
    request: Option<&RunRequest>,
    branch: Option<&str>,
    reader: &CommandReader<'_>,
) -> Result<Result<Trigger, SkipReason>> {
    let trigger = match (event, request) {
        (EventKind::Push, _) => Trigger::Push(branch.map(String::from)),
        // A `workflow_run` event that describes no run gives no commit to follow.
        (EventKind::Dispatch | EventKind::WorkflowRun(None), _) => Trigger::Dispatch,
        // The other workflow may have run a fork's code, and this one has the secrets.
        (EventKind::WorkflowRun(Some(run)), _) if !run.is_in(reader.repository) => {
            return Ok(Err(SkipReason::Fork));
        }
        (EventKind::WorkflowRun(Some(run)), _) => Trigger::AfterWorkflow(run),
        (EventKind::Schedule, _) => Trigger::Schedule,
        (EventKind::Pull(event), _) => Trigger::Pull(Box::new(event)),
        (EventKind::MergeGroup(group), _) => Trigger::MergeGroup(group),
        // Foreman labels its own escalations, which must not become jobs.
        (EventKind::IssueLabeled(event), _)
            if questions::marker_of(&event.issue)
                .is_some_and(|it| !matches!(it, Err(MarkerFault::Copied { .. })))
                && event.issue.user.login == reader.client.login().await? =>
        {
            return Ok(Err(SkipReason::LabelOnEscalation));
        }
        (EventKind::IssueLabeled(event), _) => Trigger::Label(Box::new(event)),
        (EventKind::Other(name), _) => return Ok(Err(SkipReason::OtherEvent(name))),
        // The events that are left are comments and reviews.
        (event, Some(request)) => {
            let context = reader.read(&event, request).await?;
            return Ok(context.map(|context| Trigger::Command(Box::new(context))));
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

/// Why an event starts no run. The step ends in `SKIPPED`, which is a success.
#[derive(Clone, Debug, PartialEq)]
pub enum SkipReason {
    /// Foreman does not act on this event, given by its name and action.
    OtherEvent(String),
    OwnBranch,
    /// A workflow has ended on one of Foreman's branches, and calls for no repair.
    NoRepair(NoRepair),
    MergeQueueBranch,
    DeletedBranch,
    OwnCommits,
    Fork,
    OtherLabel,
    LabelOnEscalation,
    /// The labelled issue has the marker of another post.
    LabelOnACopy,
    NotACommand,
    EmptyCommand,
    ReviewWithoutCommand,
    PartOfAReview,
    NotAnEscalation,
    ClosedIssue,
    ClosedPull,
    /// The command continues a run that another workflow step began.
    OtherStep,
    /// The command gives a new job, and another workflow step reacted to it first.
    TakenByAnotherStep,
    Bot,
    NoWriteAccess,
    NoQuestion,
    NothingToApprove,
    AwaitsReview {
        url: String,
    },
    /// The question's job has opened the pull request on this page since it was asked.
    Overtaken {
        url: String,
    },
    AwaitsAnswer {
        url: String,
    },
    /// The post on this page is one of Foreman's, or a copy of one, and cannot be continued.
    UnusableMarker {
        fault: MarkerFault,
        url: String,
    },
    /// An earlier run could not post this, and a schedule waits for it.
    Unposted(Unposted),
    /// The tests still fail on the base, as they did when the question on this page was asked.
    AwaitsGreenBase {
        url: String,
    },
}

/// What a person who asked for a run gets in its place.
#[derive(Clone, Copy, PartialEq)]
pub enum SkipResponse {
    Nothing,
    /// Only a reaction, since another run answers them.
    Reaction,
    /// A reply from the first step to react. Several workflow steps may run Foreman on one event,
    /// and all come to this same reason.
    ReplyFromFirstStep,
    /// A reply from this step.
    Reply,
}

impl SkipReason {
    /// Whether a person may have closed a question since the last run, with no run to follow.
    pub fn may_follow_a_closing(&self) -> bool {
        matches!(
            self,
            Self::ClosedIssue | Self::AwaitsReview { .. } | Self::AwaitsAnswer { .. }
        )
    }

    /// How the person who asked is told of this reason.
    pub fn response(&self) -> SkipResponse {
        match self {
            Self::OtherStep | Self::PartOfAReview => SkipResponse::Reaction,
            Self::Fork
            | Self::ReviewWithoutCommand
            | Self::NotAnEscalation
            | Self::ClosedIssue
            | Self::ClosedPull
            | Self::UnusableMarker { .. }
            | Self::NoQuestion => SkipResponse::ReplyFromFirstStep,
            Self::EmptyCommand
            | Self::LabelOnACopy
            | Self::NothingToApprove
            | Self::Overtaken { .. }
            | Self::AwaitsReview { .. } => SkipResponse::Reply,
            _ => SkipResponse::Nothing,
        }
    }
}

impl From<NoRepair> for SkipReason {
    fn from(why: NoRepair) -> Self {
        Self::NoRepair(why)
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::OtherEvent(event) => {
                return write!(f, "Foreman does not act on the event `{event}`.");
            }
            Self::NoRepair(why) => return write!(f, "No repair of CI was started, because {why}."),
            Self::AwaitsReview { url } => return write!(f, "Earlier work awaits review: {url}"),
            Self::Overtaken { url } => {
                return write!(f, "Nothing was started, as this job has opened a pull request since it asked. Comment there, or close it and answer here again: {url}");
            }
            Self::AwaitsAnswer { url } => return write!(f, "A question awaits its answer: {url}"),
            Self::AwaitsGreenBase { url } => {
                return write!(f, "`verify` still does not pass on the base, and a question awaits its answer: {url}");
            }
            Self::UnusableMarker { fault, url } => {
                let advice = match fault {
                    MarkerFault::NewerFormat(_) => "Upgrade Foreman.",
                    MarkerFault::Copied { .. } => "Write on the original. If this is the original, restore its text from the history of its edits.",
                    MarkerFault::Missing | MarkerFault::Damaged => "Restore the text from the history of its edits. Or close it, or delete it if it is a comment, and run the job again.",
                };
                return write!(f, "Nothing was started, because Foreman's hidden marker in {url} {fault}. {advice}");
            }
            Self::Unposted(Unposted::Pull(post)) => {
                let (url, branch) = (&post.compare_url, &post.pull.head);
                return write!(f, "Earlier work awaits review, and its pull request cannot be opened: {url} Open it there, or mend the cause: each scheduled run tries to open it. The schedule goes on once the branch `{branch}` is merged or deleted.");
            }
            Self::Unposted(Unposted::Question(question)) => {
                let QuestionPost { marker, run_url, .. } = question.as_ref();
                let delete = marker.branch.as_ref().map(|it| format!("delete the branch `{it}`, or "));
                let delete = delete.unwrap_or_default();
                return write!(f, "Nothing was started, because the question of an earlier run cannot be posted. Read it at {run_url} and mend the cause: each scheduled run tries to post it. To start afresh instead, {delete}run the workflow by hand.");
            }
            Self::LabelOnACopy => "Nothing was started, because this issue has a hidden marker that was copied from one of Foreman's posts. Answer on the original. To make this issue a job, remove the marker and add the label again.",
            Self::OwnBranch => "The event is about one of Foreman's own branches.",
            Self::MergeQueueBranch => "The branch is the merge queue's, where Foreman does no job.",
            Self::DeletedBranch => "The branch that the workflow ran on has been deleted.",
            Self::OwnCommits => "The new commits are Foreman's own.",
            Self::Fork => "The commits are from a fork, where Foreman does no job.",
            Self::OtherLabel => "The label is not one of `labels`.",
            Self::LabelOnEscalation => "The issue is an escalation: answer it with `/foreman`.",
            Self::NotACommand => "No line of the comment begins with `/foreman`.",
            Self::EmptyCommand => "Nothing was started. Write what to do after `/foreman`.",
            Self::ReviewWithoutCommand => "To have Foreman make these changes, comment `/foreman` and what to do. A review that has `/foreman` on a line of its own hands over all of its comments.",
            Self::PartOfAReview => "Another run does all that this review asks for.",
            Self::NotAnEscalation => "Foreman has no open question here, so nothing was started. Commands work on its questions and on pull requests, and a label makes an issue a job.",
            Self::ClosedIssue => "This issue is closed, so nothing was started. Reopen it, and comment again.",
            Self::ClosedPull => "This pull request is closed, so nothing was started. Comment on an open one, or start a new job.",
            Self::OtherStep => "The work belongs to another step's key.",
            Self::TakenByAnotherStep => "Another step has taken this command.",
            Self::Bot => "A bot cannot start a run.",
            Self::NoWriteAccess => "Only someone with write access can start a run.",
            Self::NoQuestion => "Nothing was approved, as Foreman has no open question here. To ask for a change, comment `/foreman` and what to do.",
            Self::NothingToApprove => "Nothing was approved: the escalation lists no gate to waive, or its work has changed since. Read it again, and answer with `/foreman` and what to do.",
        })
    }
}
