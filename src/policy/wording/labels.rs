//! The headings over quoted text in a report.
//!
//! When a run ends, its summary quotes text that Foreman did not write, such as the worker's last
//! message or the output of `verify`. Each quote is stored with one of these headings. Reports also
//! find a quote by its heading, so changing one affects how stored runs are shown.

use crate::model::NoticeKind;

pub const JOB: &str = "The job";
pub const RULES: &str = "The repository's rules";
pub const LAST_MESSAGE: &str = "The worker's last message";
pub const WORKER_ERROR: &str = "The worker's error";
pub const QUESTION: &str = "The worker's question";
pub const PROVIDER_ERROR: &str = "The provider's last error";
pub const JUDGE_ERROR: &str = "The judge's error";
pub const VERIFIER: &str = "The verifier";
pub const VERIFY_OUTPUT: &str = "The end of verify's output";
pub const INSTALL_OUTPUT: &str = "The end of the install's output";
pub const NOT_DELIVERED: &str = "Why the work was not delivered";
pub const OWN_ERROR: &str = "The error";
pub const LOST: &str = "What you had before the run, and how to restore it";
pub const LEFT_OUT: &str = "Not saved as it is";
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
