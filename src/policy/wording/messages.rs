//! What the worker (the supervised agent) is told when it is sent back for another turn.
//!
//! Most of these follow a failed gate, which is a condition for the job to count as done. Each says
//! what is wrong and what to do about it. Where the job might call for the very change that Foreman
//! objects to, the message lets the worker keep it and say why, and a verifier or a person then
//! decides. The verifier is a second conversation with the agent, which reviews the work.
//!
//! `verify` is the user's test command. A *finding* is one problem in the change, such as a skipped
//! test. The *judge* is a model that answers yes/no questions with probabilities, and a *warning*
//! is its high answer to one such as "is the worker stuck?".

use super::trouble::advice_on_warning;
use crate::{
    model::{Finding, FindingKind, Gate, Reminder, Start},
    policy::gates::{Facts, OpenFindings},
    secrets::Redacted,
};

/// The whole prompt after an empty reply. The agent still has the job in its conversation.
pub const AFTER_EMPTY_REPLY: &str = ".";
pub const AFTER_OUTAGE: &str = "Your provider was unavailable for a while. Carry on with the job.";
/// Says where `verify` ran, since it may pass in the worker's own checkout.
const IN_A_COPY: &str =
    "It ran in a clean copy, which has none of your changes to files that git ignores.";
/// The most findings, or names of tests, in one list.
const MAX_LISTED_FINDINGS: usize = 30;
/// No further probe is added to a message that has this many bytes.
const MAX_PROBE_BYTES: usize = 50_000;

/// Tells a new worker why the one before it was stopped, or failed.
pub fn why_stopped(reason: &str, error: Option<&Redacted>) -> String {
    match error {
        Some(error) => format!("{reason}\n{error}"),
        None => reason.to_owned(),
    }
}

/// Says what is wrong with a failed gate, and what to do about it.
///
/// It is empty for the judge's gate, since a probability names nothing to fix.
pub fn for_failed_gate(start: &Start, facts: &Facts, gate: Gate) -> String {
    let findings = list(facts.findings_for(gate));
    match gate {
        Gate::Warnings => {
            let advice = facts
                .confirmed_warnings
                .iter()
                .map(|(id, _)| advice_on_warning(id, start));
            advice.collect::<Vec<_>>().join("\n\n")
        }
        // This gate fails if nothing changed, or on a finding that the change cannot be delivered.
        Gate::Changed if findings.is_empty() => {
            let order = "Nothing in the checkout has changed, so the job is not done. Do it now, or \
                         say plainly what stops you.";
            // With a failing probe, the verifier's gate fails too, and has the findings.
            if facts.has_a_probe_for_the_worker() {
                order.into()
            } else {
                format!(
                    "{order}{}",
                    list(facts.verifier_findings().iter().collect())
                )
            }
        }
        Gate::Changed => undeliverable(facts),
        Gate::Verify => failed_verify(start, facts).unwrap_or_default(),
        Gate::Secrets => format!(
            "The work holds a secret. Take it out of the files and out of your commits:{findings}"
        ),
        Gate::Tests => open_findings(facts.open_findings(&start.settings)),
        Gate::Verifier => rejection(facts),
        Gate::ProtectedPaths => format!(
            "These changes cannot be delivered without a person. Undo them, and do the job without \
             them. If that cannot be done, keep them and say why:{}",
            list(facts.findings_for_the_worker(gate, &start.settings))
        ),
        Gate::Judge => String::new(),
    }
}

/// The verifier's findings, and then each probe that fails, with its script and its output.
fn rejection(facts: &Facts) -> String {
    let (heading, findings) = match facts.verdict {
        Some(verdict) => (
            "A reviewer found that the job is not done.",
            verdict.findings.clone(),
        ),
        None => (
            "The job is not done: the work fails the probes of an earlier review.",
            facts.probes.failing_for_the_worker(),
        ),
    };
    let mut message = format!("{heading}{}", list(findings.iter().collect()));
    let probes = findings.iter().filter_map(|it| it.probe.as_deref());
    let failing: Vec<_> = probes.filter(|it| it.fails()).collect();
    if failing.is_empty() {
        return message;
    }
    message += "\n\nA probe is a bash script that exits with 0 when the behaviour is right. These ran at the \
                root of a clean copy, and will run again after your turn. Mend the cause, and not only the \
                probe's own case.";
    if failing.iter().any(|it| facts.probes.can_be_disputed(it.id)) {
        message += " If a probe is wrong, or demands what the job does not, leave the code as it is. Put a \
                    line in your reply that begins with DISPUTE, and has the probe's name and your reason. \
                    A reviewer then decides.";
    }
    for probe in failing {
        if message.len() > MAX_PROBE_BYTES {
            return message + "\n\nThe other probes will be shown once these pass.";
        }
        message += &format!("\n\nAbout: {}\n{}", probe.claim, probe.transcript());
        if !facts.probes.can_be_disputed(probe.id) {
            message += "\nA reviewer has read your dispute, and upholds this probe.";
        }
    }
    message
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

/// A paragraph for each kind of finding that keeps the work from being delivered.
fn undeliverable(facts: &Facts) -> String {
    let mut paragraphs = Vec::new();
    let in_submodules = facts.findings_of_kind(FindingKind::SubmoduleWork);
    if !in_submodules.is_empty() {
        paragraphs.push(format!(
            "Changes inside a submodule cannot be delivered. Do the job without them, or say \
             that it needs a person:{}",
            list(in_submodules)
        ));
    }
    let unmerged = facts.findings_of_kind(FindingKind::Unmerged);
    if !unmerged.is_empty() {
        paragraphs.push(format!(
            "Finish the merge or the rebase, or abort it:{}",
            list(unmerged)
        ));
    }
    let elsewhere = facts.findings_of_kind(FindingKind::WorkElsewhere);
    if !elsewhere.is_empty() {
        paragraphs.push(work_elsewhere(elsewhere));
    }
    paragraphs.join("\n\n")
}

/// The message for `notes`, which are findings that fail no gate. Neighbours of one kind share a
/// paragraph.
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

/// The message for a failed `verify` or a failed step before it, which ends with the output.
fn failed_verify(start: &Start, facts: &Facts) -> Option<String> {
    if let Some(not_run) = facts.broken_preparation() {
        let (reason, output) = (&not_run.reason, not_run.output.as_ref()?);
        return Some(format!(
            "The job is not done: {reason} It must work in a fresh clone, from the files that you \
             deliver, such as the manifest and the lockfile.\n\n{output}"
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
    // The cause may be something that the copy lacks, such as a build of the work.
    message += &named("Foreman also noted:", &facts.inspection?.unchecked);
    // Without a prompt of its own, a second line of the command would look like output.
    let command = command.trim().replace('\n', "\n$ ");
    Some(format!("{message}\n\n$ {command}\n{}", run.output))
}

/// A paragraph that lists `items` under `heading`, or nothing if there are none.
fn named(heading: &str, items: &[Redacted]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let lines = items.iter().take(MAX_LISTED_FINDINGS);
    let mut lines: String = lines.map(|item| format!("\n- {item}")).collect();
    // The timeline may have kept only the start of the list, so the rest cannot be counted.
    if items.len() > MAX_LISTED_FINDINGS {
        lines += "\n- and more";
    }
    format!("\n\n{heading}{lines}")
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
