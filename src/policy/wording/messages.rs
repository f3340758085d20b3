//! What the worker is told when it is sent back.

use super::trouble::advice_on_warning;
use crate::{
    model::{Finding, Gate, Start},
    policy::gates::Facts,
    secrets::Redacted,
};

pub const AFTER_EMPTY_REPLY: &str = ".";
pub const AFTER_OUTAGE: &str = "Your provider was unavailable for a while. Carry on with the job.";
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
        Gate::Changed => format!(
            "Changes inside a submodule cannot be delivered. Do the job without them, or say \
             that it needs a person:{findings}"
        ),
        Gate::Verify => failed_verify(start, facts).unwrap_or_default(),
        Gate::Secrets => format!(
            "The work holds a secret. Take it out of the files and out of your commits:{findings}"
        ),
        Gate::Tests => format!(
            "These changes weaken the tests. Undo them and fix the code instead. If the job \
             itself calls for one, keep it and say why:{findings}"
        ),
        Gate::Verifier => format!("A reviewer found that the job is not done.{verifier_findings}"),
        Gate::ProtectedPaths | Gate::Judge => String::new(),
    }
}

fn failed_verify(start: &Start, facts: &Facts) -> Option<String> {
    let (command, run) = (start.settings.verify.as_ref()?, facts.verify_run()?);
    Some(format!(
        "The job is not done: {run} Fix the cause, and leave the tests as strict as they are.\n\n\
         $ {command}\n{}",
        run.output
    ))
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
