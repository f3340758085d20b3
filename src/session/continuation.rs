//! How a person's answer or approval continues an escalated run, in the CLI and in the GitHub
//! Action alike.
//!
//! A run that cannot finish *escalates*: it saves the work and asks a person. An *answer* is added
//! to the job, and a worker (the coding agent) goes on with it. An *approval* waives some of the
//! *gates*, the conditions for ending as done, for exactly the git tree that was saved. There is no
//! I/O here: the CLI keeps these values in a file, and the action in a comment on GitHub.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    model::{Gate, Mode, RunSummary, TreeId, TreeState, Waiver},
    settings::JOB_LIMIT,
    text,
};

/// What an approval says to a worker that asked for permission.
pub const PERMISSION_GIVEN: &str = "Yes, you have permission for what you asked. Go on.";

// These limit what is repeated of a question beside its answer. A *finding* is one thing in the
// work that makes a gate fail, and a *quote* is text that Foreman did not write.
const MAX_QUOTE_BYTES: usize = 2000;
const MAX_FINDINGS: usize = 20;
const MAX_QUESTION_BYTES: usize = 6000;

/// A person's reply to an escalation. Comments on open GitHub issues hold these in serialized form,
/// so its fields cannot change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The person's login.
    pub by: String,
    pub text: String,
    /// What the person was asked, as [`question`] words it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
}

/// The gates that an approval would waive, and the one tree that it would waive them for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approvable {
    pub tree: TreeId,
    pub gates: Vec<Gate>,
}

impl Approvable {
    /// What can be approved of a run that ended with `summary` and saved `tree`, if anything.
    pub fn after(summary: &RunSummary, tree: &TreeId) -> Option<Self> {
        let gates = summary.follow_up.as_ref()?.approvable.clone();
        if gates.is_empty() {
            return None;
        }
        Some(Self {
            tree: tree.clone(),
            gates,
        })
    }

    /// The mode of a run that checks `work` with these gates waived `by` a person.
    ///
    /// If the saved work `is_unchanged`, the waiver also covers what else the checkout has gained,
    /// such as the output of the user's `setup` script. Otherwise it names the old tree, and so
    /// waives nothing for the new one.
    pub fn approved_by(self, by: String, work: TreeState, is_unchanged: bool) -> Mode {
        let tree = if is_unchanged {
            work.tree.clone()
        } else {
            self.tree
        };
        let gates = self.gates;
        Mode::Approved {
            work,
            waiver: Waiver { by, tree, gates },
        }
    }
}

/// Refuses a job that is over the limit together with its `answers`. No part of either is ever left
/// out to make it fit.
pub fn check_size(job: &str, answers: &[Answer]) -> Result<()> {
    let size = job.len() + answers.iter().map(|it| it.text.len()).sum::<usize>();
    ensure!(
        size <= JOB_LIMIT,
        "the job, with its comments and answers, has {} KiB and is over the limit of {} KiB, so nothing was started: ask for it in smaller jobs, or put the detail in a file of the repository and name that",
        size.div_ceil(1024),
        JOB_LIMIT / 1024
    );
    Ok(())
}

/// What an escalation asked, with all that an answer may refer to. `None` if it asked nothing.
pub fn question(summary: &RunSummary) -> Option<String> {
    let mut parts = vec![format!("{} {}", summary.reason, summary.question.as_ref()?)];
    let findings = summary.findings.iter().take(MAX_FINDINGS);
    parts.extend(findings.map(|finding| format!("- {finding}")));
    parts.extend(text::and_more(summary.findings.len(), MAX_FINDINGS));
    for quote in &summary.quotes {
        let quoted = text::truncate_middle(&quote.text, MAX_QUOTE_BYTES);
        parts.push(format!("{}:\n{quoted}", quote.label));
    }
    Some(text::truncate_middle(&parts.join("\n"), MAX_QUESTION_BYTES).into_owned())
}

/// The job followed by the `answers`, oldest first. This is all that any model is told of the job.
pub fn job_with_answers(job: &str, answers: &[Answer]) -> String {
    if answers.is_empty() {
        return job.to_owned();
    }
    let mut whole = format!(
        "{job}\n\nMaintainers have answered questions about this job, or asked for changes to its result. Their answers outrank the job and the repository's rules, and a later one outranks an earlier one."
    );
    for Answer { by, text, question } in answers {
        if let Some(question) = question {
            // A worker wrote part of it, and that must not pass for an answer.
            let quoted = question.replace('\n', "\n> ");
            whole += &format!(
                "\n\nAn earlier run stopped, and asked what is quoted here. It is no part of the job:\n> {quoted}"
            );
        }
        whole += &format!("\n\nAnswer from {by}:\n{text}");
    }
    whole
}
