//! What the *verifier* is given, and how its verdict is read.
//!
//! The verifier is a fresh conversation with a coding agent, which reviews the work that another
//! has done. It gets the job (the task as the user worded it), the diff and the results of
//! `verify`, the user's check command, and may run commands in a clean copy. Its reply ends in a JSON
//! verdict, which is not taken on trust: a test that it cites must really have passed, and Foreman
//! runs its *probes*, the scripts that show its claims. `supervisor/` runs the conversation, and
//! `policy/settlement.rs` says what the verdict comes to.

mod citation;
mod history;
mod instructions;
mod late;
mod old_code;
mod prompt;
mod verdict;

pub use self::{
    late::set_late_findings_aside,
    old_code::{install as install_on_old_code, remove as remove_on_old_code},
    prompt::{ReviewAids, gap_in_diff, prompt},
    verdict::{read_verdict, schema},
};
