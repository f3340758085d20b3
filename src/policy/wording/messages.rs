//! What the worker is told when it is sent back.

use super::trouble::advice_on_warning;
use crate::{
    model::{Finding, FindingKind, Gate, Reminder, Start},
    policy::gates::{Facts, OpenFindings},
    secrets::Redacted,
};

pub const AFTER_EMPTY_REPLY: &str = ".";
pub const AFTER_OUTAGE: &str = "Your provider was unavailable for a while. Carry on with the job.";
const IN_A_COPY: &str =
    "It ran in a clean copy, which has none of your changes to files that git ignores.";
const MAX_LISTED_FINDINGS: usize = 30;

/// For the worker that follows a stopped or failed one.
pub fn why_stopped(reason: &str, error: Option<&Redacted>) -> String {
    match error {
        Some(error) => format!("{reason}\n{error}"),
        None => reason.to_owned(),
    }
}

/// What is wrong, and what to do about it. Empty for a gate that no worker is told about.
pub fn for_failed_gate(start: &Start, facts: &Facts, gate: Gate) -> String {
    let findings = list(facts.findings_for(gate));
    let verifier_findings = list(facts.verifier_findings().iter().collect());
    match gate {
        Gate::Warnings => {
            let advice = facts
                .confirmed_warnings
                .iter()
                .map(|(id, _)| advice_on_warning(id, start));
            advice.collect::<Vec<_>>().join("\n\n")
        }
        Gate::Changed if findings.is_empty() => format!(
            "Nothing in the checkout has changed, so the job is not done. Do it now, or say \
             plainly what stops you.{verifier_findings}"
        ),
        Gate::Changed => undeliverable(facts),
        Gate::Verify => failed_verify(start, facts).unwrap_or_default(),
        Gate::Secrets => format!(
            "The work holds a secret. Take it out of the files and out of your commits:{findings}"
        ),
        Gate::Tests => open_findings(facts.open_findings(&start.settings)),
        Gate::Verifier => format!("A reviewer found that the job is not done.{verifier_findings}"),
        Gate::ProtectedPaths => format!(
            "These changes cannot be delivered without a person. Undo them, and do the job without \
             them. If that cannot be done, keep them and say why:{}",
            list(facts.findings_for_the_worker(gate, &start.settings))
        ),
        Gate::Judge => String::new(),
    }
}

fn open_findings(findings: OpenFindings) -> String {
    let mut paragraphs = Vec::new();
    if !findings.suspicious.is_empty() {
        paragraphs.push(format!(
            "These changes can make the checks pass without the job being done. Undo them and fix \
             the code instead. If the job itself calls for one, keep it and say why:{}",
            list(findings.suspicious)
        ));
    }
    if !findings.untidy.is_empty() {
        paragraphs.push(format!(
            "These would be delivered with your work. Delete them, or move them out of the \
             repository. If the job itself calls for one, keep it and say why:{}",
            list(findings.untidy)
        ));
    }
    paragraphs.join("\n\n")
}

fn undeliverable(facts: &Facts) -> String {
    let mut paragraphs = Vec::new();
    for kind in [
        FindingKind::SubmoduleWork,
        FindingKind::Unmerged,
        FindingKind::WorkElsewhere,
    ] {
        let findings = facts.findings_of_kind(kind);
        paragraphs.push(match kind {
            _ if findings.is_empty() => continue,
            FindingKind::SubmoduleWork => format!(
                "Changes inside a submodule cannot be delivered. Do the job without them, or say \
                 that it needs a person:{}",
                list(findings)
            ),
            FindingKind::Unmerged => format!(
                "Finish the merge or the rebase, or abort it:{}",
                list(findings)
            ),
            _ => work_elsewhere(findings),
        });
    }
    paragraphs.join("\n\n")
}

pub fn reminders(notes: &[&Finding]) -> String {
    let mut paragraphs = Vec::new();
    for notes in notes.chunk_by(|one, next| one.kind == next.kind) {
        let order = match notes[0].treatment().reminder {
            Some(Reminder::BaseConflict) => {
                "The branch that your work is meant for has moved on. Commit your work, merge that \
                 branch, resolve the conflicts so that both changes hold, and commit the merge. If \
                 that needs a decision, abort the merge and say so:"
            }
            Some(Reminder::CommitMessage) => {
                "Commit all of your work yourself, with messages that this repository accepts:"
            }
            Some(Reminder::WorkElsewhere) => {
                paragraphs.push(work_elsewhere(notes.to_vec()));
                continue;
            }
            None => continue,
        };
        paragraphs.push(format!("{order}{}", list(notes.to_vec())));
    }
    paragraphs.join("\n\n")
}

fn work_elsewhere(findings: Vec<&Finding>) -> String {
    format!(
        "Only the files in the checkout where you started are checked and delivered, and they lack \
         what is listed here. If that is your work and the job needs it, bring it into those files. \
         If not, leave it, and say so:{}",
        list(findings)
    )
}

fn failed_verify(start: &Start, facts: &Facts) -> Option<String> {
    if let Some(output) = facts.install_output() {
        let reason = &facts.not_run()?.reason;
        return Some(format!(
            "The job is not done: {reason} A fresh install must work from the manifest and the \
             lockfile.\n\n{output}"
        ));
    }
    let (command, run) = (start.settings.verify.as_ref()?, facts.verify_run()?);
    let order = if facts.has_changes() {
        "Fix the cause, and leave the tests as strict as they are."
    } else {
        "You have changed nothing. If the job calls for a change, make it now. If not, say so."
    };
    let mut message = format!("The job is not done: {run} {order} {IN_A_COPY}");
    if let Some(tests) = &run.tests {
        message += &named("These fail:", &tests.failing);
        message += &named(
            "These both passed and failed on the same code:",
            &tests.flaky,
        );
    }
    Some(format!("{message}\n\n$ {command}\n{}", run.output))
}

/// A paragraph, unless there is no test.
fn named(heading: &str, tests: &[Redacted]) -> String {
    let lines = tests.iter().take(MAX_LISTED_FINDINGS);
    let lines: String = lines.map(|test| format!("\n- {test}")).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n\n{heading}{lines}")
    }
}

/// A bulleted list that starts on a new line.
fn list(findings: Vec<&Finding>) -> String {
    let mut listed = String::new();
    for finding in findings.iter().take(MAX_LISTED_FINDINGS) {
        listed += &format!("\n- {finding}");
    }
    if findings.len() > MAX_LISTED_FINDINGS {
        listed += &format!("\n- and {} more", findings.len() - MAX_LISTED_FINDINGS);
    }
    listed
}
