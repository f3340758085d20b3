//! The headings over quoted text in a report.
//!
//! When a run ends, its summary quotes text that Foreman did not write, such as the last message of
//! the worker (the agent that does the job) or the output of `verify` (the user's test command).
//! Each quote is stored with one of these headings. Reports also find a quote by its heading, so
//! changing one affects how stored runs are shown.

use crate::model::NoticeKind;

pub const JOB: &str = "The job";
pub const RULES: &str = "The repository's rules";
pub const LAST_MESSAGE: &str = "The worker's last message";
pub const WORKER_ERROR: &str = "The worker's error";
pub const QUESTION: &str = "The worker's question";
pub const PROVIDER_ERROR: &str = "The provider's last error";
/// The judge is the model that answers yes/no questions about a run.
pub const JUDGE_ERROR: &str = "The judge's error";
/// Heads the error of the verifier, the agent that reviews the work, when it gave no verdict.
pub const VERIFIER: &str = "The verifier";
pub const VERIFY_OUTPUT: &str = "The end of verify's output";
/// Heads the output of what kept `verify` from running, such as an install.
pub const OBSTACLE_OUTPUT: &str = "The end of the failed command's output";
pub const NOT_DELIVERED: &str = "Why the work was not delivered";
/// Heads a failure of Foreman itself.
pub const OWN_ERROR: &str = "The error";
/// Heads the things of the user's that the worker removed or changed.
pub const LOST: &str = "What you had before the run, and how to restore it";
/// Heads the parts of the work that could not be saved unchanged.
pub const LEFT_OUT: &str = "Not saved as it is";
/// Heads the patches of work that was outside the checkout, such as in a stash.
pub const ELSEWHERE: &str = "Also saved, in the run directory";

/// The heading over something that the agent reported in a turn, such as a denied tool call.
pub fn of_notice(kind: NoticeKind) -> &'static str {
    match kind {
        NoticeKind::Question => QUESTION,
        NoticeKind::DeniedTool => "The last call that was denied",
        NoticeKind::Hook => "What the hook said",
        NoticeKind::MaxTurns => "The agent's limit",
    }
}
