//! What the judge made of a final reply, for a person.

use crate::policy::reply_class::{ReplyClass, Veto, WorkLeft};

/// One sentence about a reply of this class.
pub fn describe(reply: ReplyClass) -> &'static str {
    if reply.job_is_not_a_command {
        return "The job is not a command to do work, so the reply is not reviewed.";
    }
    match (reply.veto, reply.work_left) {
        (Some(Veto::Blocked), _) => "The worker says that it is blocked.",
        (Some(Veto::Postponed), _) => "The worker put the work off.",
        (Some(Veto::Refused), _) => "The worker refused the work.",
        (Some(Veto::NeedsPermission), _) => "The worker asks for permission or a decision.",
        (None, _) if reply.is_uncertain => {
            "The judge gave no valid answer about the reply, so the gates decide."
        }
        (None, Some(WorkLeft::Reported)) => "The worker stopped with work left.",
        (None, Some(WorkLeft::Announced)) => "The worker announced a next step, and stopped.",
        (None, None) => "The reply promises nothing and admits no work left.",
    }
}
