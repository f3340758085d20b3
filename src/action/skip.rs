//! The reasons for doing nothing.

use std::fmt;

use crate::github::IssueNumber;

/// Why an event starts no run. The step ends in `SKIPPED`, which is a success.
#[derive(Clone, Debug, PartialEq)]
pub enum SkipReason {
    /// With the event's name and action.
    OtherEvent(String),
    PushToOwnBranch,
    OwnCommits,
    Fork,
    OtherLabel,
    LabelOnEscalation,
    NotACommand,
    NotAnEscalation,
    OtherStep,
    Bot,
    NoWriteAccess,
    /// The sender is told so on this issue.
    NothingToApprove(IssueNumber),
    AwaitsReview {
        url: String,
    },
    AwaitsAnswer {
        url: String,
    },
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OtherEvent(event) => write!(f, "Foreman does not act on the event `{event}`."),
            Self::PushToOwnBranch => f.write_str("The push is to one of Foreman's own branches."),
            Self::OwnCommits => f.write_str("The new commits are Foreman's own."),
            Self::Fork => f.write_str("The pull request is from a fork, where Foreman does no job."),
            Self::OtherLabel => f.write_str("The label is not one of `labels`."),
            Self::LabelOnEscalation => f.write_str("The issue is an escalation: answer it with `/foreman`."),
            Self::NotACommand => f.write_str("The comment is not `/foreman ANSWER` or `/foreman approve`."),
            Self::NotAnEscalation => f.write_str("The comment is not on an open escalation of Foreman's."),
            Self::OtherStep => f.write_str("The escalation belongs to another step's key."),
            Self::Bot => f.write_str("A bot cannot start a run."),
            Self::NoWriteAccess => f.write_str("Only someone with write access can start a run."),
            Self::NothingToApprove(_) => f.write_str(
                "Nothing was approved: the escalation lists no gate to waive, or its work has changed since. Read it again, and answer with `/foreman` and what to do.",
            ),
            Self::AwaitsReview { url } => write!(f, "Earlier work awaits review: {url}"),
            Self::AwaitsAnswer { url } => write!(f, "A question awaits its answer: {url}"),
        }
    }
}
